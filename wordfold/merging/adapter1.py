"""Adapter format 1: a vector for each group, and low-rank corrections at merged positions only."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from wordfold.merging.adapter import (
    LEAK,
    STREAM_STEP,
    Adapter,
    random_weights,
    size_of,
    unit,
    zero_weights,
)
from wordfold.merging.pair_features import describe_pairs
from wordfold.merging.risk import RiskModel
from wordfold.model.architecture import Architecture
from wordfold.model.inputs import Corrections
from wordfold.model.network import Network
from wordfold.model.tokenizer import Prompt, Tokenizer

_SLOTS = 3  # a group's last token, the one before it, and all earlier ones together


class Adapter1(Adapter):
    format = 1

    def __init__(self, arch: Architecture, rank: int) -> None:
        super().__init__()
        self.arch, self.rank = arch, rank
        width, layers, summary = arch.width, arch.layers, 6 * rank
        self.summarise = random_weights(_SLOTS * width, summary, inputs=_SLOTS * width)
        self.vector = zero_weights(summary, width)
        self.slot_weight = zero_weights(summary, _SLOTS)
        self.slot_bias = zero_weights(_SLOTS)
        self.slot_gain = zero_weights(_SLOTS, width)
        self.from_hidden = random_weights(layers, width, rank, inputs=width)
        self.from_summary = random_weights(layers, summary, rank, inputs=summary)
        self.to_hidden = zero_weights(layers, rank, width)
        self.to_cache = zero_weights(layers, rank, 2 * arch.kv_heads * arch.head_dim)
        self.risk = RiskModel(width)

    def sizes(self) -> dict[str, int]:
        return {"rank": self.rank}

    def fold(self, embeddings: Tensor, log_weights: Tensor) -> tuple[Tensor, Tensor]:
        slots = torch.cat([embeddings[:, :2], embeddings[:, 2:].sum(1, keepdim=True)], 1)
        summaries = unit(slots).flatten(1) @ self.summarise
        slot_of = torch.arange(embeddings.shape[1], device=slots.device).clamp_max(_SLOTS - 1)
        learned = 0.1 * summaries @ self.slot_weight + 5 * self.slot_bias
        mean = ((log_weights + learned[:, slot_of]).softmax(1)[..., None] * embeddings).sum(1)
        extra = (slots * self.slot_gain).sum(1) + size_of(mean) * (F.gelu(summaries) @ self.vector)
        return mean + extra, summaries

    def corrections(self, rows: Tensor, summaries: Tensor, reading: Tensor) -> Corrections:
        stacks = (summaries @ self.from_summary, self.from_hidden, self.to_hidden, self.to_cache)
        layers = zip(*(stack.unbind() for stack in stacks), strict=True)
        return [_Correction(self.arch.heads, rows, *weights) for weights in layers]

    def log_risks(
        self, prompt: Prompt, network: Network, tokenizer: Tokenizer, shares: Tensor | None
    ) -> Tensor:
        assert shares is not None
        ids, features = describe_pairs(prompt, shares)
        risks = self.risk.risks(ids, network.embed(ids), features)
        return risks[prompt.user.start : prompt.user.stop].log()


@dataclass
class _Correction:
    heads: int
    rows: Tensor  # [groups]
    hint: Tensor  # [groups, rank]
    from_hidden: Tensor  # [width, rank]
    to_hidden: Tensor  # [rank, width]
    to_cache: Tensor  # [rank, keys and values]

    @property
    def by_row(self) -> list[Tensor]:
        return [self.rows, self.hint]

    def __call__(self, x: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        rows, merged = self.rows, x[self.rows]
        code = F.leaky_relu(unit(merged) @ self.from_hidden + self.hint, LEAK)

        def adjust(qkv: Tensor) -> Tensor:
            cached = qkv[rows, self.heads :]  # [groups, key and value heads, head_dim]
            change = (code @ self.to_cache).view_as(cached) * size_of(cached)
            return qkv.index_add(0, rows, F.pad(change, (0, 0, self.heads, 0)))

        return x.index_add(0, rows, STREAM_STEP * size_of(merged) * (code @ self.to_hidden)), adjust
