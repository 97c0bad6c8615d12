"""Entropies and divergences, all in bits. Decoders import this, so it doesn't load torch."""

import math
from collections.abc import Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING

from wordfold.base.errors import WordfoldError
from wordfold.schema.result import TOP_TOKENS, LogitSummary

if TYPE_CHECKING:
    from torch import Tensor

BITS_PER_NAT = 1 / math.log(2)


class Distribution:
    """The model's own next-token distribution, before any temperature or penalty."""

    def __init__(self, logits: "Tensor") -> None:
        """`logits` is [vocabulary]."""
        low, high = map(float, logits.aminmax())
        if not math.isfinite(high - low):
            raise WordfoldError(
                "The model's logits are not finite (NaN or infinity), so no token can be chosen. "
                "Its weights may be damaged; if they are sound, try --precision float32."
            )
        mean = float(logits.mean())
        spread = float((logits - mean).norm()) / math.sqrt(len(logits))
        self.logits = logits
        self.summary: LogitSummary = {"min": low, "max": high, "mean": mean, "std": spread}
        self.log_p = logits.log_softmax(-1)
        self.p = self.log_p.exp()
        self.entropy = abs(float((self.p * self.log_p).sum())) * BITS_PER_NAT
        self.top: list[int] = top_indexes(logits, TOP_TOKENS)

    def kl_to(self, other: "Distribution") -> float:
        """Never below zero, where rounding could take it."""
        return max(0.0, float((self.p * (self.log_p - other.log_p)).sum()) * BITS_PER_NAT)


def top_indexes(scores: "Tensor", count: int) -> list[int]:
    """Best first; on a tie the lower index, as argmax has it."""
    values, indexes = scores.topk(min(count, len(scores)))
    return [index for _, index in sorted(zip((-values).tolist(), indexes.tolist(), strict=True))]


def entropy_bits(weights: "Tensor") -> "Tensor":
    """Over the last axis. A weight of zero adds nothing."""
    return -weights.xlogy(weights).sum(-1) * BITS_PER_NAT


def attention_entropy_diff(scores: "Tensor") -> float:
    """What a token's own position adds to the entropy of its attention; scores is [heads, keys]."""
    with_own, without_own = scores.softmax(-1), scores[:, :-1].softmax(-1)
    return float((entropy_bits(with_own) - entropy_bits(without_own)).mean())


def first_divergence(one: Sequence[int], other: Sequence[int]) -> int | None:
    return next((i for i, (a, b) in enumerate(zip_longest(one, other)) if a != b), None)
