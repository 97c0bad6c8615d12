"""The four ways of choosing the next token."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from wordfold.decoding import measures
from wordfold.schema.settings import Settings

_PROBABILITY_FLOOR = 0.1  # of the likeliest token's


@dataclass(frozen=True)
class Candidate:
    id: int
    value: float  # the decoder keeps the lowest
    attention_entropy_diff: float
    eligible: bool


def penalised(logits: Tensor, seen: Collection[int], penalty: float) -> Tensor:
    if penalty == 1:
        return logits
    ids = torch.tensor(list(seen))
    repeated = logits[ids]
    changed = torch.where(repeated < 0, repeated * penalty, repeated / penalty)
    return logits.index_put([ids], changed)


def sampling_probabilities(logits: Tensor, settings: Settings) -> tuple[Tensor, Tensor]:
    """Token ids and their chances after temperature, top-k and top-p, in that order."""
    best, ids = logits.topk(min(settings.top_k or len(logits), len(logits)))
    chances = ((best - best[0]).double() / settings.temperature).softmax(-1)
    chances[chances.cumsum(-1) - chances >= settings.top_p] = 0
    return ids, chances / chances.sum()


def sample(logits: Tensor, settings: Settings, generator: torch.Generator) -> int:
    ids, chances = sampling_probabilities(logits, settings)
    # One draw a step, so that two lanes with one seed keep drawing the same numbers.
    draw = torch.rand((), generator=generator, dtype=torch.float64)
    return int(ids[min(int((chances.cumsum(-1) <= draw).sum()), int(chances.count_nonzero()) - 1)])


def branches(decoder: str, previous: str | None) -> bool:
    """Whether an entropy decoder tries candidates after the token `previous`."""
    if decoder == "entropy":
        return previous is None or "\n" in previous
    return decoder == "entropy-original" and previous in (None, "\n")


def weigh(
    decoder: str, logits: Tensor, ids: Sequence[int], scores: Sequence[Tensor]
) -> list[Candidate]:
    """`ids` are likeliest first, and `scores` are their attention scores."""
    candidates = []
    for id_, seen in zip(ids, scores, strict=True):
        diff = measures.attention_entropy_diff(seen)
        if decoder == "entropy":
            likely = float((logits[id_] - logits[ids[0]]).exp()) >= _PROBABILITY_FLOOR
            candidates.append(Candidate(id_, diff, diff, likely))
        else:
            candidates.append(Candidate(id_, measures.original_entropy_value(seen), diff, True))
    return candidates


def winner(candidates: Sequence[Candidate]) -> Candidate:
    return min((c for c in candidates if c.eligible), key=lambda c: c.value)
