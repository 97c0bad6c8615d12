"""The greedy search that every scoring rule shares. Index i stands for the pair (i - 1, i)."""

import heapq
import math
from collections.abc import Iterable, Sequence


def joins_needed(tokens: int, compression: float) -> int:
    rounding = 1e-9  # 11 / 1.1 must make 10 groups
    return tokens - max(1, int(tokens / compression + rounding))


def best_joins(
    scores: Sequence[float], allowed: Iterable[int], count: int, largest: int, crowding: float
) -> tuple[list[int], list[int]]:
    """Up to `count` pairs, best first and leftmost on a tie; and those refused for their size.

    A join that makes a group of n tokens scores (n - 1) ** crowding times less.
    """
    joined, too_large = [], []
    size_at_edge = [1] * len(scores)  # right at each group's first and last token
    queue = [(-scores[i], i, 2) for i in allowed]
    heapq.heapify(queue)
    while queue and count:
        _, i, size_when_queued = heapq.heappop(queue)
        left, right = size_at_edge[i - 1], size_at_edge[i]
        size = left + right
        if size > largest:
            too_large.append(i)
        elif size != size_when_queued:
            heapq.heappush(queue, (-scores[i] / (size - 1) ** crowding, i, size))
        else:
            joined.append(i)
            size_at_edge[i - left] = size_at_edge[i + right - 1] = size
            count -= 1
    return joined, too_large


def exact_joins(
    scores: Sequence[float], allowed: Sequence[int], count: int, largest: int
) -> tuple[list[int], list[int]]:
    """As `best_joins`, but where the best pairs would box the search in, it settles for others."""
    joined, too_large = best_joins(scores, allowed, count, largest, crowding=0)
    if len(joined) == count:
        return joined, too_large
    # Filling groups from the left fits the most joins.
    tight = set(best_joins([0] * len(scores), allowed, len(scores), largest, crowding=0)[0])
    last_resort = [score if i in tight else -math.inf for i, score in enumerate(scores)]
    return best_joins(last_resort, allowed, count, largest, crowding=0)
