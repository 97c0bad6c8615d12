"""A comparison, followed by the search for what made its answers differ."""

from dataclasses import replace

from wordfold.base import limits
from wordfold.base.errors import Refusal
from wordfold.compare.comparison import Comparison
from wordfold.compare.explaining.blame import UNSPLIT, BlameSearch
from wordfold.compare.explaining.insides import Inspector, lens_depths
from wordfold.compare.explaining.mending import find_mend, reliefs
from wordfold.compare.explaining.splitting import Split, Splitter, trials_at_once
from wordfold.compare.folding import Folding, Request
from wordfold.compare.reuse import Reuse
from wordfold.engine.jobs import Job, Routine
from wordfold.model.cache import bytes_per_position
from wordfold.schema.result import Blame, ComparisonResult, Explanation, SoFar

# The search's budget is counted in positions, not seconds, so that a request always gets the same
# explanation. With the comparison itself and the run that checks the mend, it stays under five.
_COMPARISONS_FOR_THE_SEARCH = 2.2
_POSITIONS_PER_STEP = 10  # that a CPU reads in the time of a comparison's step
_LEAST_BUDGET = 1200  # a few seconds, in which a short prompt has every group tried
_FOR_BLAME = 0.5  # of the budget; it also gets what mending leaves


class Explaining(Job[ComparisonResult]):
    def __init__(self, folding: Folding, request: Request, reuse: Reuse) -> None:
        if folding.checkpoint:
            raise Refusal("A checkpoint takes only its own groups, so none can be split.")
        self._folding, self._request, self._reuse = folding, request, reuse
        self._comparison = Comparison(folding, request, reuse, lens_depths(folding.model))
        capacity = self._comparison.capacity
        rows = max(2, trials_at_once(capacity))  # the mend's check takes two
        trial_bytes = rows * capacity * bytes_per_position(folding.model.network)
        self.cache_bytes = self._comparison.cache_bytes + trial_bytes
        self.positions = 2 * self._comparison.positions  # so that plain comparisons go first
        self._search: tuple[ComparisonResult, Splitter, BlameSearch] | None = None
        self._mend: Split | None = None

    def run(self) -> Routine[ComparisonResult]:
        comparison = self._comparison
        result = yield from comparison.run()
        cache = comparison.readings[-1].row.cache
        splitter = Splitter(
            self._folding, self._request, comparison.groups, cache, comparison.standard
        )
        search = BlameSearch(splitter, [])
        if splitter.merged:
            inspector = Inspector(
                self._folding, self._request, comparison.groups, comparison.readings
            )
            yield from inspector.follow(comparison.standard.ids)
            suspects = inspector.by_attention(result["agreement"]["kl_steps"])
            search = BlameSearch(splitter, suspects)
            self._search = result, splitter, search
            yield from self._look(result, splitter, search, suspects)
            blamed = [each["group"] for each in _blames(result, splitter, search)]
            result["insides"] = yield from inspector.insides(blamed)
            if len(blamed) > limits.GROUPS_LOOKED_INTO:
                note = f"Only the {limits.GROUPS_LOOKED_INTO} most harmful groups were looked into."
                result["notes"] = [*result["notes"], note]
        result["explanation"] = self._so_far(result, splitter, search) | {"complete": True}
        return result

    def snapshot(self) -> SoFar | None:
        so_far = self._comparison.snapshot()
        if so_far and self._search:
            return so_far._replace(explanation=self._so_far(*self._search))
        return so_far

    def _look(
        self, result: ComparisonResult, splitter: Splitter, search: BlameSearch, suspects: list[int]
    ) -> Routine[None]:
        budget = _budget(result)
        yield from search.start(_FOR_BLAME * budget)
        yield from search.refine(_FOR_BLAME * budget)
        if result["agreement"]["first_divergence"] is not None:
            ranked = reliefs(splitter, search.blocks, suspects)
            mend = yield from find_mend(splitter, ranked, budget)
            # A real run rounds differently from a trial, which can tip a very close step.
            while len(mend) < len(ranked) and not (yield from self._mends(splitter.sizes(mend))):
                mend |= set([place for place in ranked if place not in mend][: len(mend)])
            self._mend = mend
        yield from search.refine(budget)

    def _mends(self, sizes: list[int]) -> Routine[bool]:
        settings = replace(self._request.settings, groups=tuple(sizes))
        request = replace(self._request, settings=settings)
        result = yield from Comparison(self._folding, request, self._reuse).run()
        return result["grouped"]["token_ids"] == self._comparison.standard.ids

    def _so_far(
        self, result: ComparisonResult, splitter: Splitter, search: BlameSearch
    ) -> Explanation:
        mend = self._mend
        return {
            "groups": _blames(result, splitter, search),
            "mend": splitter.sizes(mend) if mend else None,
            "splits": sorted(mend or UNSPLIT),
            "extra_positions": splitter.extra_positions(mend or UNSPLIT),
            "trials": len(splitter.tried) - (UNSPLIT in splitter.tried),
            "complete": False,
        }


def _budget(result: ComparisonResult) -> float:
    lanes = result["standard"], result["grouped"]
    read = sum(lane["prefill_positions"] for lane in lanes)
    stepped = _POSITIONS_PER_STEP * max(len(lane["steps"]) for lane in lanes)
    return max(_LEAST_BUDGET, _COMPARISONS_FOR_THE_SEARCH * (read + stepped))


def _blames(result: ComparisonResult, splitter: Splitter, search: BlameSearch) -> list[Blame]:
    blames: list[Blame] = [
        {
            "group": place,
            "text": result["groups"][place]["text"],
            "removes": search.removes(block),
            "together": len(block),
        }
        for block in search.blocks
        if block in splitter.tried
        for place in sorted(block)
    ]
    return sorted(blames, key=lambda blame: -blame["removes"] / blame["together"])
