"""Passes over many prompts packed end to end, with no padding: for training and evaluation.

They run the same layers as a visitor's request does. Only the attention is arranged otherwise.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wordfold.base import limits
from wordfold.model.hardware import send
from wordfold.model.inputs import Correction, Corrections, Input
from wordfold.model.kernels import fused_attention
from wordfold.model.layer import Layer, rotation_at
from wordfold.model.network import Attend, Network
from wordfold.model.openings import Openings, shared_openings
from wordfold.model.rowwise import Rotation

T = TypeVar("T")
Ids = list[int] | NDArray[np.int64]
Watch = Callable[[int, Tensor, Tensor, Tensor], None]  # a layer's queries, keys and values
_FEWEST_COMPILED_ROWS = 16  # a single row would be compiled anew
_MOST_UNFUSED_ROWS = 768  # the scores that a gradient keeps grow with the square


class PackedNetwork:
    def __init__(self, network: Network, compiled: bool = False) -> None:
        self.network, self.device, self.compiled = network, network.device, compiled
        self.dtype = network.kernel.cache_dtype
        self._embeddings = network.inputs.to(self.device)
        learned = network.learned_positions
        self._learned_positions = None if learned is None else learned.to(self.device)
        positions = torch.arange(limits.PROMPT_TOKENS + limits.NEW_TOKENS)
        self._cos, self._sin = rotation_at(network.arch, positions, self.device)
        self._fused: dict[Callable[..., Any], Callable[..., Any]] = {}
        self.has_flash = (
            self.device.startswith("cuda")
            and self.dtype != torch.float32
            and torch.cuda.get_device_capability(self.device) >= (8, 0)
        )

    def embed(self, ids: Tensor) -> Tensor:
        return self._embeddings[ids].float()

    def rotation(self, positions: Tensor) -> Rotation:
        return self._cos[positions], self._sin[positions]

    def placed(self, x: Tensor, positions: Tensor) -> Tensor:
        """What the first layer reads."""
        return x if self._learned_positions is None else x + self._learned_positions[positions]

    def tokens(self, texts: Sequence[Ids], prompts: Sequence[Ids] | None = None) -> Input:
        """`prompts` are the beginnings of the `texts`, where those go on into an answer."""
        lengths = [len(ids) for ids in texts]
        positions = np.concatenate([np.arange(length) for length in lengths])
        ids = send(np.concatenate(texts), self.device)
        given = Input(self.embed(ids), send(positions, self.device))
        return self.with_retrieved(given, lengths, prompts or texts)

    def with_retrieved(self, given: Input, lengths: Sequence[int], prompts: Sequence[Ids]) -> Input:
        """With what a memory retrieves for each prompt. `lengths` are those of their rows."""
        network, memory = self.network, self.network.memory
        if not (memory and network.retrieves):
            return given
        place = len(memory.persistent)
        found = [network.tokens(list(ids)).vectors[place] for ids in prompts]
        rows = send(np.cumsum([place, *lengths[:-1]]), self.device)
        vectors = given.vectors.index_copy(0, rows, torch.stack(found).to(self.device))
        return replace(given, vectors=vectors)

    def read(self, given: Input, lengths: Sequence[int], watch: Watch | None = None) -> Tensor:
        """The last hidden states, [rows, width]."""
        edges = [0, *accumulate(lengths)]
        sent, longest = send(np.array(edges, np.int32), self.device), max(lengths)

        def attend(layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
            if watch:
                watch(layer, q, k, v)
            if self.has_flash:
                return flash_attention(q, k, v, sent, sent, longest, longest, causal=True)
            parts = zip(*(x.split(list(lengths)) for x in (q, k, v)), strict=True)
            return torch.cat([plain_attention(q, k, v, causal=True) for q, k, v in parts])

        corrections = given.corrections(slice(0, edges[-1]))
        # Looking for them would make a GPU wait.
        openings = shared_openings(given, lengths) if self.device == "cpu" else None
        return self.forward(given.vectors, given.positions, attend, corrections, openings)

    def forward(
        self,
        x: Tensor,
        positions: Tensor,
        attend: Attend,
        corrections: Corrections | None,
        openings: Openings | None = None,
    ) -> Tensor:
        x, (cos, sin) = self.placed(x, positions), self.rotation(positions)
        for index, layer in enumerate(self.network.layers):
            correction = corrections[index] if corrections else None
            x, q, k, v = self.fused(_enter, x, cos, sin, layer, correction, self.dtype)
            attended = attend(index, q, k, v).flatten(1)
            if openings:
                x, attended = (rows.index_select(0, openings.distinct) for rows in (x, attended))
            x = self.fused(_leave, x, attended, layer)
            if openings:
                x = x.index_select(0, openings.sources)
        return x

    def fused(self, function: Callable[..., T], first: Tensor, *rest: Any) -> T:
        """Call `function`, compiled once for any number of rows if compiling is on."""
        if not self.compiled or len(first) < _FEWEST_COMPILED_ROWS:
            return function(first, *rest)
        if function not in self._fused:
            self._fused[function] = torch.compile(function)
        for argument in (first, *rest):
            for tensor in getattr(argument, "by_row", [argument]):
                if isinstance(tensor, Tensor):
                    torch._dynamo.maybe_mark_dynamic(tensor, 0)
        return self._fused[function](first, *rest)


def _enter(
    x: Tensor,
    cos: Tensor,
    sin: Tensor,
    layer: Layer,
    correction: Correction | None,
    dtype: torch.dtype,
) -> tuple[Tensor, ...]:
    x, adjust = correction(x) if correction else (x, None)
    return x, *(part.to(dtype).contiguous() for part in layer.project(x, (cos, sin), adjust))


def _leave(x: Tensor, attended: Tensor, layer: Layer) -> Tensor:
    return layer.finish(x, attended)


def plain_attention(q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Tensor:
    """One prompt's; all are [rows, heads, head_dim]."""
    is_cpu_training = q.requires_grad and q.is_cpu and q.dtype == torch.bfloat16
    if causal and is_cpu_training and len(q) <= _MOST_UNFUSED_ROWS:
        return _attention_by_products(q, k, v)
    q, k, v = (part.transpose(0, 1)[None] for part in (q, k, v))
    out = fused_attention(q, k, v, is_causal=causal, enable_gqa=True)
    return out[0].transpose(0, 1)


def _attention_by_products(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Causal. On a CPU, the fused form's gradient takes over twice as long in bfloat16."""
    rows, heads, head_dim = q.shape
    kv_heads = k.shape[1]
    later = q.new_full((rows, rows), -torch.inf).triu_(1).repeat(heads // kv_heads, 1)
    queries = q.transpose(0, 1).reshape(kv_heads, -1, head_dim)
    scores = torch.baddbmm(later, queries, k.permute(1, 2, 0), alpha=head_dim**-0.5)
    return (scores.softmax(-1) @ v.transpose(0, 1)).view(heads, rows, head_dim).transpose(0, 1)


def flash_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    query_edges: Tensor,
    key_edges: Tensor,
    most_queries: int,
    most_keys: int,
    causal: bool,
    keys_used: Tensor | None = None,
) -> Tensor:
    """All prompts' in one call. torch's public form of it differs from release to release."""
    return torch.ops.aten._flash_attention_forward(
        q,
        k,
        v,
        query_edges,
        key_edges,
        most_queries,
        most_keys,
        0.0,
        causal,
        False,
        seqused_k=keys_used,
    )[0]
