"""Entropies and divergences, all in bits."""

import math
from collections.abc import Sequence
from itertools import zip_longest

import torch
from torch import Tensor

from wordfold.base.errors import WordfoldError

_BITS = 1 / math.log(2)


class Distribution:
    """The model's own next-token distribution, before any temperature or penalty."""

    def __init__(self, logits: Tensor) -> None:
        low, high = map(float, logits.aminmax())
        if not math.isfinite(high - low):
            raise WordfoldError(
                "The model's logits are not finite (NaN or infinity), so no token can be chosen. "
                "Its weights may be damaged; if they are sound, try --precision float32."
            )
        mean = float(logits.mean())
        spread = float((logits - mean).norm()) / math.sqrt(len(logits))
        self.logits = logits
        self.summary = {"min": low, "max": high, "mean": mean, "std": spread}
        self.log_p = logits.log_softmax(-1)
        self.p = self.log_p.exp()
        self.entropy = abs(float((self.p * self.log_p).sum())) * _BITS
        self.top: list[int] = top_indexes(logits, 5)

    def kl_to(self, other: "Distribution") -> float:
        return max(0.0, float((self.p * (self.log_p - other.log_p)).sum()) * _BITS)


def top_indexes(scores: Tensor, count: int) -> list[int]:
    """Best first; on a tie the lower index, as argmax has it."""
    values, indexes = scores.topk(min(count, len(scores)))
    return [index for _, index in sorted(zip((-values).tolist(), indexes.tolist(), strict=True))]


def _entropy(weights: Tensor) -> Tensor:
    return torch.special.entr(weights).sum(-1) * _BITS


def attention_entropy_diff(scores: Tensor) -> float:
    """What a token's own position adds to the entropy of its attention; scores is [heads, keys]."""
    return float((_entropy(scores.softmax(-1)) - _entropy(scores[:, :-1].softmax(-1))).mean())


def original_entropy_value(scores: Tensor) -> float:
    """The measure as first described: softmax twice, and no renormalising."""
    twice = scores.double().softmax(-1).softmax(-1)
    difference = _entropy(twice) - _entropy(twice[:, :-1])
    sample_variance = difference.square() / 2
    return float((difference / (sample_variance + 1e-6)).mean())


def original_score(chosen_values: Sequence[float], length: int, max_new_tokens: int) -> float:
    mean = sum(chosen_values) / len(chosen_values)
    return float(round((100 / mean * length / max_new_tokens) ** 0.33, 4))


def first_divergence(one: Sequence[int], other: Sequence[int]) -> int | None:
    return next((i for i, (a, b) in enumerate(zip_longest(one, other)) if a != b), None)
