"""The two kinds of forward pass: a chunk of one prompt, or one step of many unequal rows."""

import time
from collections.abc import Callable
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


@dataclass(eq=False)
class Step:
    """One token for one row. A trial leaves the cache as it was, so several may share it."""

    cache: Cache
    token: int
    position: int
    trial: bool = False


@dataclass
class Output:
    hidden: Tensor  # [width], of the last position
    logits: Tensor | None  # [vocabulary]; a step's only: most chunks need none
    scores: Tensor | None  # a step's attention before softmax, [heads, 1, keys]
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
    return Output(hidden, None, None, time.perf_counter() - start)


def take_steps(steps: list[Step], in_each_layer: Callable[[], None] = lambda: None) -> list[Output]:
    """Rows share every matrix product; each attends to its own cache, so none is padded."""
    start = time.perf_counter()
    network = steps[0].cache.network
    arch, dtype = network.arch, network.kernel.cache_dtype
    rows = [_views(step.cache) for step in steps]
    measured_layer = arch.layers // 2  # attention entropy is the middle layer's
    scores: list[Tensor] = []  # each [heads, 1, keys]

    def attend(layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        in_each_layer()
        # The heads that share a key head pass as that many queries, which reads the cache once.
        # So each row's are [1, kv_heads, heads / kv_heads, head_dim].
        queries = q.to(dtype).reshape(len(q), 1, arch.kv_heads, -1, arch.head_dim).unbind()
        fresh = torch.stack([k, v], 1).unbind()  # each [2, kv_heads, head_dim]
        out = []
        for query, new, (slots, keys, values) in zip(queries, fresh, rows, strict=True):
            slots[layer].copy_(new)
            out.append(fused_attention(query, keys[layer], values[layer]))
            if layer == measured_layer:
                scores.append(attention_scores(query.reshape(1, arch.heads, -1), keys[layer][0]))
        return torch.cat(out).reshape(len(q), -1)

    positions = torch.tensor([step.position for step in steps])
    vectors = network.embed([step.token for step in steps])
    hidden = network.forward(vectors, positions, attend, _step_corrections(steps))
    logits = network.logits(hidden).cpu()  # [rows, vocabulary]
    for step in steps:
        if not step.trial:
            step.cache.length += 1
    seconds = time.perf_counter() - start
    parts = zip(hidden.cpu(), logits, scores, strict=True)
    # Cloned, so that a kept answer doesn't keep the whole batch's states alive.
    return [Output(h.clone(), row, seen.cpu(), seconds) for h, row, seen in parts]


def _step_corrections(steps: list[Step]) -> Corrections | None:
    """Rows with merged groups behind them are corrected; the others in the batch are untouched."""
    correctors = [step.cache.step_corrector for step in steps]
    if not any(correctors):
        return None
    [corrector] = set(filter(None, correctors))  # a loaded network has one adapter
    reading = [corrector is not None for corrector in correctors]
    return corrector(torch.tensor(reading, device=steps[0].cache.network.device))


def _views(cache: Cache) -> tuple[tuple[Tensor, ...], ...]:
    """Each layer's free slot, keys and values. Slicing once a step beats slicing in every layer."""
    seen = cache.store[:, :, :, : cache.length + 1]
    slots = seen[:, :, :, -1]  # [layers, 2, kv_heads, head_dim]
    keys, values = seen[:, :1], seen[:, 1:]  # each [layers, 1, kv_heads, length + 1, head_dim]
    return slots.unbind(), keys.unbind(), values.unbind()
