"""What a forward pass may be asked for, a chunk of a prompt or steps, and how a chunk is read."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from wordfold.model.cache import Cache
from wordfold.model.inputs import Corrections
from wordfold.model.kernels import fused_attention

# Is shown each layer, and a function that works out its attention scores: [heads, queries, keys].
SeeScores = Callable[[int, Callable[[], Tensor]], None]


@dataclass
class Chunk:
    """Prompt positions to append to caches. Those of several caches share each matrix product."""

    caches: dict[Cache, int]  # how many of the positions go to each, in order
    vectors: Tensor  # [positions, width]
    positions: Tensor  # [positions]
    corrections: Corrections | None = None
    depth: int | None = None  # stop after this many layers
    see_scores: SeeScores | None = None
    see_states: Callable[[int, Tensor], None] | None = None  # a depth's [positions, width]


@dataclass(frozen=True, eq=False)
class Step:
    """Tokens of an answer, to be read after a cache's first `start` positions. The rest is lost.

    A trial leaves the cache as it was, so several may share it.
    """

    cache: Cache
    start: int
    position: int  # the first token's number, which groups put ahead of `start`
    tokens: Sequence[int]
    chances: Sequence[float] = ()  # the last tokens are drafts: each one's chance of being kept
    trial: bool = False

    @property
    def end(self) -> int:
        return self.start + len(self.tokens)

    @property
    def known(self) -> int:
        return len(self.tokens) - len(self.chances)

    @property
    def expected_tokens(self) -> float:
        return self.known + sum(self.chances)


@dataclass
class Output:
    hidden: Tensor  # [width], of a chunk's last position
    seconds: float


def attention_scores(q: Tensor, keys: Tensor, causal: bool = True) -> Tensor:
    """[heads, queries, keys] from q [queries, heads, d] and keys [kv_heads, keys, d].

    The queries are those of the last keys.
    """
    count, heads, head_dim = q.shape
    scaled = (q.float() * head_dim**-0.5).transpose(0, 1)  # [heads, queries, d]
    by_key_head = scaled.reshape(len(keys), -1, head_dim)  # [kv_heads, its heads' queries, d]
    scores = (by_key_head @ keys.float().mT).view(heads, count, -1)
    if causal and count > 1:
        future = torch.ones(count, count, dtype=torch.bool, device=q.device).triu(1)
        scores[:, :, -count:].masked_fill_(future, -torch.inf)
    return scores


def attend_causally(q: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Fused attention, with shapes as in `attention_scores`; returns [queries, heads * d]."""
    count, total = len(q), keys.shape[1]
    seen = torch.ones(count, total, dtype=torch.bool, device=q.device).tril(total - count)
    queries = q.to(keys.dtype).transpose(0, 1)  # [heads, queries, d]
    out = fused_attention(queries[None], keys[None], values[None], attn_mask=seen, enable_gqa=True)
    return out[0].transpose(0, 1).reshape(count, -1)


def read_chunk(chunk: Chunk, in_each_layer: Callable[[], None] = lambda: None) -> Output:
    start = time.perf_counter()
    counts = list(chunk.caches.values())

    def attend_in(cache: Cache, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        begin = cache.length
        keys, values = cache.store[layer, :, :, : begin + len(q)]  # [kv_heads, keys, head_dim]
        keys[:, begin:], values[:, begin:] = k.transpose(0, 1), v.transpose(0, 1)
        if chunk.see_scores:
            chunk.see_scores(layer, lambda: attention_scores(q, keys).cpu())
        return attend_causally(q, keys, values)

    def attend(layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        in_each_layer()
        parts = zip(chunk.caches, q.split(counts), k.split(counts), v.split(counts), strict=True)
        return torch.cat([attend_in(cache, layer, *own) for cache, *own in parts])

    keep = slice(None) if chunk.see_states else slice(-1, None)
    hidden = next(iter(chunk.caches)).network.forward(
        chunk.vectors,
        chunk.positions,
        attend,
        chunk.corrections,
        chunk.depth,
        keep,
        chunk.see_states,
    )
    hidden = hidden[-1].cpu().clone()  # waits for a GPU, so that the time is true
    for cache, count in chunk.caches.items():
        cache.length += count
    return Output(hidden, time.perf_counter() - start)
