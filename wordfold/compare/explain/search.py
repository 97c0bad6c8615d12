"""Searches for the groups that did the harm, and for a mend, within a budget of positions."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate

from wordfold.compare.explain.mend import find_mend, prune
from wordfold.compare.explain.trials import Split, Splitter
from wordfold.engine.job import Routine
from wordfold.schema.result import Blame, ComparisonResult, Explanation

# The budget is counted in positions, not seconds, so that a busy server explains as well as an idle
# one. With the comparison itself and the run that checks the mend, it comes to about four.
_COMPARISONS_FOR_THE_SEARCH = 2.2
_POSITIONS_PER_STEP = 10  # that a CPU reads in the time of a comparison's step
_LEAST_BUDGET = 1200  # a few seconds, in which a short prompt has every group tried
_FOR_BLAME = 0.5  # of the budget; it also gets what mending leaves

UNSPLIT: Split = frozenset()
_FOR_SUSPECTS = 0.4  # of the budget
_FIRST_BLOCKS = 2

_WORTH_TRYING = 0.7  # of the lag must be expected to go, or a set of splits is passed over
LARGEST_TRIED = 0.75  # of the groups; past it, all are split


class Inquiry:
    """Both searches for one result, and what they have found so far."""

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
            mend = yield from smallest_split(splitter, relief, budget)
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
        """Returns what has been found so far. It is safe to call from any thread."""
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


class BlameSearch:
    """Coarse to fine. The likeliest suspects are split one by one, and the rest in blocks.

    The block that removes the most drift is then halved down to one group, while the budget lasts.
    """

    def __init__(self, splitter: Splitter, suspects: list[int]) -> None:
        """`suspects` are all the merged groups, the likeliest first."""
        self._splitter, self._suspects = splitter, suspects
        self.blocks: list[Split] = []  # a partition of them; always replaced whole

    def removes(self, block: Split) -> float:
        return self._splitter.tried[UNSPLIT].kl - self._splitter.tried[block].kl

    def start(self, budget: float) -> Routine[None]:
        singles = [frozenset([place]) for place in self._suspects]
        costs = list(map(self._splitter.cost, singles))
        count = len(singles)
        if sum(costs) > budget:
            count = max(1, int(_FOR_SUSPECTS * budget * len(costs) / sum(costs)))
        rest = sorted(self._suspects[count:])
        size = math.ceil(len(rest) / _FIRST_BLOCKS) or 1
        coarse = [frozenset(rest[i : i + size]) for i in range(0, len(rest), size)]
        self.blocks = singles[:count] + coarse
        yield from self._splitter.measure(UNSPLIT, *self.blocks)

    def refine(self, budget: float) -> Routine[None]:
        while wide := [block for block in self.blocks if len(block) > 1]:
            block = max(wide, key=lambda block: abs(self.removes(block)))
            if not self._can_halve(block, budget):
                return
            parts = yield from self._narrow(block, budget)
            self.blocks = [other for other in self.blocks if other != block] + parts

    def _narrow(self, block: Split, budget: float) -> Routine[list[Split]]:
        """Only later halves, the cheaper ones, are tried on the way; the rest is inferred.

        That only steers: every part that is returned has been split and measured itself.
        """
        parts, passed_over, expected = [], UNSPLIT, self.removes(block)
        while len(block) > 1 and self._can_halve(block, budget - self._cost_of(passed_over)):
            late = frozenset(sorted(block)[len(block) // 2 :])
            yield from self._splitter.measure(late)
            in_late, in_early = self.removes(late), expected - self.removes(late)
            if abs(in_late) >= abs(in_early):
                passed_over, block, expected = passed_over | (block - late), late, in_late
            else:
                parts.append(late)
                block, expected = block - late, in_early
        parts += filter(None, [block, passed_over])
        yield from self._splitter.measure(*parts)
        return parts

    def _can_halve(self, block: Split, budget: float) -> bool:
        return self._splitter.spent + 2 * self._splitter.cost(block) <= budget

    def _cost_of(self, block: Split) -> int:
        return self._splitter.cost(block) if block else 0


def reliefs(splitter: Splitter, blocks: list[Split], suspects: list[int]) -> dict[int, float]:
    """Gives the share of the answer's lag that each group's split removes, the largest first."""
    lag = splitter.tried[UNSPLIT].lag
    relief = {
        place: (lag - splitter.tried[block].lag) / len(block) / (lag or 1)
        for block in blocks
        for place in block
    }
    return {place: relief[place] for place in sorted(suspects, key=lambda place: -relief[place])}


@dataclass(frozen=True)
class SplitTrials:
    """The input fold's trials for a mend. Each reads the prompt again, so they have a budget."""

    splitter: Splitter
    ranked: list[int]
    budget: float

    def holds(self, groups: list[int]) -> Routine[bool]:
        [outcome] = yield from self.splitter.measure(frozenset(groups))
        return outcome.holds

    def can_afford(self, groups: list[int]) -> bool:
        split = frozenset(groups)
        within_budget = self.splitter.spent + self.splitter.cost(split) <= self.budget
        return within_budget or split in self.splitter.tried

    def smallest_known(self) -> list[int] | None:
        tried = self.splitter.tried

        def size(split: Split) -> tuple[int, int, float]:
            return len(split), self.splitter.extra_positions(split), tried[split].kl

        holding = [split for split, outcome in tried.items() if split and outcome.holds]
        if not holding:
            return None
        best = min(holding, key=size)
        return [place for place in self.ranked if place in best]


def smallest_split(splitter: Splitter, relief: dict[int, float], budget: float) -> Routine[Split]:
    """Splits ever more groups until the answer holds, then puts back all that it can afford to."""
    trials = SplitTrials(splitter, list(relief), budget)
    found = yield from find_mend(trials, trials.ranked, _counts(relief))
    # With nothing merged, the answer must hold.
    return frozenset((yield from prune(trials, found or trials.ranked)))


def _counts(relief: dict[int, float]) -> list[int]:
    """Lists how many groups to split in turn, doubling from the fewest that might do."""
    most = math.ceil(LARGEST_TRIED * len(relief))
    expected = enumerate(accumulate(relief.values()), 1)
    count = next((count for count, part in expected if part >= _WORTH_TRYING), most // 2 + 1)
    counts = []
    while count < most:
        counts.append(count)
        count *= 2
    return [*counts, most]
