"""Looks for a few splits that bring the standard answer back."""

import math
from itertools import accumulate

from wordfold.compare.explaining.blame import UNSPLIT
from wordfold.compare.explaining.splitting import Split, Splitter
from wordfold.engine.jobs import Routine

_WORTH_TRYING = 0.7  # of the lag must be expected to go, or a set of splits is passed over
LARGEST_TRIED = 0.75  # of the groups; past it, all are split


def reliefs(splitter: Splitter, blocks: list[Split], suspects: list[int]) -> dict[int, float]:
    """The part of the answer's lag that goes with each group's split, the largest first."""
    lag = splitter.tried[UNSPLIT].lag
    relief = {
        place: (lag - splitter.tried[block].lag) / len(block) / (lag or 1)
        for block in blocks
        for place in block
    }
    return {place: relief[place] for place in sorted(suspects, key=lambda place: -relief[place])}


def find_mend(splitter: Splitter, relief: dict[int, float], budget: float) -> Routine[Split]:
    """Splits ever more groups until the answer holds, then puts back all that it can afford to."""
    ranked = list(relief)
    for count in _counts(relief):
        if (best := _smallest_holding(splitter)) and len(best) <= count:
            break
        yield from splitter.measure(frozenset(ranked[:count]))
    best = _smallest_holding(splitter) or frozenset(ranked)  # with nothing merged, it must hold
    return (yield from _pruned(splitter, [place for place in ranked if place in best], budget))


def _counts(relief: dict[int, float]) -> list[int]:
    """How many splits to try: doubling, from the fewest that might do."""
    most = math.ceil(LARGEST_TRIED * len(relief))
    expected = enumerate(accumulate(relief.values()), 1)
    count = next((count for count, part in expected if part >= _WORTH_TRYING), most // 2 + 1)
    counts = []
    while count < most:
        counts.append(count)
        count *= 2
    return [*counts, most]


def _pruned(splitter: Splitter, kept: list[int], budget: float) -> Routine[Split]:
    """Tries to do without ever smaller runs of them, the least promising first."""
    size = max(1, len(kept) // 4)
    while size:
        for end in range(len(kept), 0, -size):
            rest = kept[: max(0, end - size)] + kept[end:]
            fewer = frozenset(rest)
            if fewer in splitter.tried or splitter.spent + splitter.cost(fewer) <= budget:
                [outcome] = yield from splitter.measure(fewer)
                kept = rest if rest and outcome.holds else kept
        size //= 2
    return frozenset(kept)


def _smallest_holding(splitter: Splitter) -> Split | None:
    holding = [split for split, outcome in splitter.tried.items() if split and outcome.holds]

    def cost(split: Split) -> tuple[int, int, float]:
        return len(split), splitter.extra_positions(split), splitter.tried[split].kl

    return min(holding, key=cost, default=None)
