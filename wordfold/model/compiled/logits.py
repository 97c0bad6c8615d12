"""Every measure of a batch of logits, without the temporaries that torch would make for each."""

import math

import numpy as np
from numpy.typing import NDArray

from wordfold.model.compiled.arithmetic import Floats, Integers, compiled, compiled_for, exp

_BLOCK = 512  # float32 sums of more numbers than this would lose digits


@compiled
def _rank(values: Floats, top: Integers) -> np.float32:
    """Fills `top`, best first and on a tie the lower index. Returns the lowest value."""
    low, to_beat = values[0], values[0]
    for i in range(len(values)):
        low = min(low, values[i])
        if i < len(top) or values[i] > to_beat:
            place = min(i, len(top) - 1)
            while place and values[i] > values[top[place - 1]]:
                top[place] = top[place - 1]
                place -= 1
            top[place] = i
            to_beat = values[top[min(i, len(top) - 1)]]
    return low


@compiled
def _sums(values: Floats, high: np.float32) -> tuple[np.float32, ...]:
    gaps = squares = weights = weighted_gaps = np.float32(0)
    for i in range(len(values)):
        gap = values[i] - high
        weight = exp(gap)
        gaps += gap
        squares += gap * gap
        weights += weight
        weighted_gaps += weight * gap
    return gaps, squares, weights, weighted_gaps


@compiled_for("float32[:, ::1], int64[:, ::1], float64[:, ::1]")
def describe(logits: Floats, top: Integers, facts: NDArray[np.float64]) -> None:
    """Fills in each row's `top` ids, and its `facts`.

    Those are the minimum, maximum, mean, deviation, the log of softmax's divisor, and the
    entropy in nats. The mean is finite only if every logit is.
    """
    for row in range(len(logits)):
        values, count = logits[row], logits.shape[1]
        low = _rank(values, top[row])
        high = values[top[row, 0]]
        gaps = squares = weights = weighted_gaps = np.float64(0)
        for start in range(0, count, _BLOCK):
            sums = _sums(values[start : start + _BLOCK], high)
            gaps, squares = gaps + sums[0], squares + sums[1]
            weights, weighted_gaps = weights + sums[2], weighted_gaps + sums[3]
        deviation = math.sqrt(max(0.0, squares / count - (gaps / count) ** 2))
        entropy = math.log(weights) - weighted_gaps / weights
        facts[row, 0], facts[row, 1], facts[row, 2] = low, high, high + gaps / count
        facts[row, 3], facts[row, 4], facts[row, 5] = deviation, high + math.log(weights), entropy


@compiled_for("float32[::1], float32[::1], float32")
def expected_difference(logits: Floats, other: Floats, highest: np.float32) -> float:
    """The mean of `logits` - `other`, under the softmax of `logits`."""
    weights = differences = np.float64(0)
    for start in range(0, len(logits), _BLOCK):
        ours, theirs = logits[start : start + _BLOCK], other[start : start + _BLOCK]
        block_weights = block_differences = np.float32(0)
        for i in range(len(ours)):
            weight = exp(ours[i] - highest)
            block_weights += weight
            block_differences += weight * (ours[i] - theirs[i])
        weights, differences = weights + block_weights, differences + block_differences
    return float(differences / weights)
