"""Finds the groups that did the harm, coarse to fine, within a budget of positions.

The likeliest suspects are split one by one, and the rest in blocks. Then the block that removes
the most drift is halved until one group is left, and so on while the budget lasts.
"""

import math

from wordfold.compare.explaining.splitting import Split, Splitter
from wordfold.engine.jobs import Routine

UNSPLIT: Split = frozenset()
_FOR_SUSPECTS = 0.4  # of the budget
_FIRST_BLOCKS = 2


class BlameSearch:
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
