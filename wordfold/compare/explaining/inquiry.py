"""One result's search for blame and for a mend, within a budget, and what it has found so far."""

from collections.abc import Callable

from wordfold.compare.explaining.blame import UNSPLIT, BlameSearch
from wordfold.compare.explaining.mending import LARGEST_TRIED, find_mend, reliefs
from wordfold.compare.explaining.splitting import Splitter
from wordfold.engine.jobs import Routine
from wordfold.schema.result import Blame, ComparisonResult, Explanation

# The budget is counted in positions, not seconds, so that a busy server explains as well as an idle
# one. With the comparison itself and the run that checks the mend, it comes to about four.
_COMPARISONS_FOR_THE_SEARCH = 2.2
_POSITIONS_PER_STEP = 10  # that a CPU reads in the time of a comparison's step
_LEAST_BUDGET = 1200  # a few seconds, in which a short prompt has every group tried
_FOR_BLAME = 0.5  # of the budget; it also gets what mending leaves


class Inquiry:
    def __init__(self, result: ComparisonResult, splitter: Splitter, suspects: list[int]) -> None:
        """`suspects` are all the merged groups, the likeliest first."""
        self._result, self._splitter, self._suspects = result, splitter, suspects
        self._search = BlameSearch(splitter, suspects)
        self._mend = UNSPLIT
        self._complete = not suspects

    def run(self, mends: Callable[[list[int]], Routine[bool]]) -> Routine[None]:
        """`mends` runs some group sizes, and says whether the standard answer comes back."""
        splitter, search, budget = self._splitter, self._search, self._budget()
        yield from search.start(_FOR_BLAME * budget)
        yield from search.refine(_FOR_BLAME * budget)
        if self._result["agreement"]["first_divergence"] is not None:
            relief = reliefs(splitter, search.blocks, self._suspects)
            mend = yield from find_mend(splitter, relief, budget)
            # A real run rounds differently from a trial, which can tip a very close step. There is
            # time for one more, with most groups split; with all of them split, it must hold.
            wider = mend.union(list(relief)[: int(LARGEST_TRIED * len(relief))])
            for candidate in dict.fromkeys([mend, wider, frozenset(relief)]):
                if len(candidate) == len(relief) or (yield from mends(splitter.sizes(candidate))):
                    self._mend = candidate
                    break
                budget = 0
        yield from search.refine(budget)
        self._complete = True

    def findings(self) -> Explanation:
        """Safe to call from any thread."""
        splitter, mend = self._splitter, self._mend
        return {
            "groups": self._blames(),
            "mend": splitter.sizes(mend) if mend else None,
            "splits": sorted(mend),
            "extra_positions": splitter.extra_positions(mend),
            "trials": len(splitter.tried) - (UNSPLIT in splitter.tried),
            "complete": self._complete,
        }

    def _budget(self) -> float:
        lanes = self._result["standard"], self._result["grouped"]
        read = sum(lane["prefill_positions"] for lane in lanes)
        stepped = _POSITIONS_PER_STEP * max(len(lane["steps"]) for lane in lanes)
        return max(_LEAST_BUDGET, _COMPARISONS_FOR_THE_SEARCH * (read + stepped))

    def _blames(self) -> list[Blame]:
        blames: list[Blame] = [
            {
                "group": place,
                "text": self._result["groups"][place]["text"],
                "removes": self._search.removes(block),
                "together": len(block),
            }
            for block in self._search.blocks
            if block in self._splitter.tried
            for place in sorted(block)
        ]
        return sorted(blames, key=lambda blame: -blame["removes"] / blame["together"])
