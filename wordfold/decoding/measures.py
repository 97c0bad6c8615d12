"""What is measured of whole answers, and the order of a step's tokens. It doesn't load torch."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor


def top_indexes(scores: "Tensor", count: int) -> list[int]:
    """Best first; on a tie the lower index, as argmax has it."""
    values, indexes = scores.topk(min(count, len(scores)))
    return [index for _, index in sorted(zip((-values).tolist(), indexes.tolist(), strict=True))]


def first_divergence(one: Sequence[int], other: Sequence[int]) -> int | None:
    return next((i for i, (a, b) in enumerate(zip_longest(one, other)) if a != b), None)
