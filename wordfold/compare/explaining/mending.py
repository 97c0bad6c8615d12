"""Looks for a few splits that bring the standard answer back."""

from wordfold.compare.explaining.blame import UNSPLIT
from wordfold.compare.explaining.splitting import Split, Splitter
from wordfold.engine.jobs import Routine


def by_promise(splitter: Splitter, blocks: list[Split], suspects: list[int]) -> list[int]:
    """The merged groups, first those whose split did most for the standard answer's tokens."""
    unsplit = sum(splitter.tried[UNSPLIT].lags)
    relief = {
        place: (unsplit - sum(splitter.tried[block].lags)) / len(block)
        for block in blocks
        for place in block
    }
    return sorted(suspects, key=lambda place: -relief[place])


def find_mend(splitter: Splitter, ranked: list[int], budget: float) -> Routine[Split]:
    """Splits ever more groups until the answer holds, then puts back all that it can afford to."""
    count = 1
    while not (best := _smallest_holding(splitter)) or len(best) > 2 * count:
        if count >= len(ranked):
            best = frozenset(ranked)  # with nothing merged, the answers are the same
            break
        yield from splitter.measure(frozenset(ranked[:count]))
        count *= 2
    kept = [place for place in ranked if place in best]
    size = len(kept) // 2
    while size:
        for start in reversed(range(0, len(kept), size)):
            fewer = frozenset(kept[:start] + kept[start + size :])
            is_affordable = splitter.spent + splitter.cost(fewer) <= budget
            if fewer in splitter.tried or is_affordable:
                [outcome] = yield from splitter.measure(fewer)
                if fewer and outcome.holds:
                    del kept[start : start + size]
        size //= 2
    return frozenset(kept)


def _smallest_holding(splitter: Splitter) -> Split | None:
    holding = [split for split, outcome in splitter.tried.items() if split and outcome.holds]

    def cost(split: Split) -> tuple[int, int, float]:
        return len(split), splitter.extra_positions(split), splitter.tried[split].kl

    return min(holding, key=cost, default=None)
