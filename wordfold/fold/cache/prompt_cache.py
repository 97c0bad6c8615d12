"""A prompt's unfolded KV cache, with its last queries. Here a head is a key-value head."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from wordfold.model.cache import KVCache

WINDOW = 24  # the prompt's last queries, whose attention tells what the answer is after
NEGLIGIBLE = 1e-12  # a weight's floor, since some CPUs multiply the tiniest numbers slowly


@dataclass(frozen=True)
class PromptCache:
    """Each field has one tensor for each layer, so that a whole cache is never copied at once."""

    keys: Sequence[Tensor]  # [kv_heads, tokens, head_dim], already rotated
    values: Sequence[Tensor]
    queries: Sequence[Tensor]  # [kv_heads, the query heads that share one, last tokens, head_dim]
    repetition: Tensor | None = None  # [heads, tokens], for a rule that asks for the second pass

    @classmethod
    def of(cls, cache: KVCache, tokens: int, queries: Tensor) -> "PromptCache":
        """Views an unfolded cache. `queries` are [layers, last tokens, query heads, head_dim]."""
        arch = cache.network.arch
        store = cache.store.unflatten(1, (arch.layers, arch.kv_heads, cache.capacity))
        keys, values = store[:, :, :, :tokens]
        by_head = queries.transpose(1, 2).unflatten(1, (arch.kv_heads, -1))
        return cls(keys.unbind(), values.unbind(), by_head.unbind())

    @property
    def kv_heads(self) -> int:
        """The number of heads in one layer."""
        return len(self.keys[0])

    @property
    def heads(self) -> int:
        """The number of heads in all layers."""
        return len(self.keys) * self.kv_heads

    @property
    def tokens(self) -> int:
        return self.keys[0].shape[1]

    @property
    def window(self) -> int:
        """The number of last tokens whose queries are kept."""
        return self.queries[0].shape[2]

    @property
    def slot_bytes(self) -> int:
        return self.keys[0][0, 0].nbytes + self.values[0][0, 0].nbytes

    def attention(self) -> Iterator[Tensor]:
        """Yields each layer's attention weights: [kv_heads, sharing, last tokens, tokens]."""
        _, sharing, window, head_dim = self.queries[0].shape
        future = torch.full((window, window), -torch.inf, device=self.keys[0].device).triu(1)
        for queries, keys in zip(self.queries, self.keys, strict=True):
            scaled = queries.flatten(1, 2).float() * head_dim**-0.5
            scores = (scaled @ keys.float().mT).unflatten(1, (sharing, window))
            scores[..., -window:] += future
            yield scores.softmax(-1).clamp_min_(NEGLIGIBLE)
