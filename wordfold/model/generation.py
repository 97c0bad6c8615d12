"""Continues thousands of prompts at once, on one ragged cache: for lessons and evaluation."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wordfold.model.hardware import send
from wordfold.model.inputs import Corrections, Input
from wordfold.model.network import Attend
from wordfold.model.packed import PackedNetwork, Watch, flash_attention, plain_attention

_STEPS_BETWEEN_SWEEPS = 4  # looking for finished rows makes the CPU wait for the GPU


def runs_within(sizes: Sequence[int], budget: int) -> Iterator[slice]:
    """Consecutive runs whose sizes fit the budget. One that is too large goes alone."""
    start = total = 0
    for i, size in enumerate(sizes):
        if i > start and total + size > budget:
            yield slice(start, i)
            start, total = i, 0
        total += size
    if start < len(sizes):
        yield slice(start, len(sizes))


class Generation:
    """`read` each part of the prompts in order, then `write`."""

    def __init__(self, packed: PackedNetwork, lengths: Sequence[int], steps: int) -> None:
        self.packed, self.steps, self.lengths = packed, steps, np.array(lengths)
        arch, room = packed.network.arch, self.lengths + steps
        self.starts = np.cumsum(room) - room  # of each prompt's stretch of the cache
        shape = (2, int(room.sum()), arch.kv_heads, arch.head_dim)
        self._cache = [
            torch.empty(shape, dtype=packed.dtype, device=packed.device).unbind()
            for _ in range(arch.layers)
        ]
        self._hidden: list[Tensor] = []
        self._positions: list[Tensor] = []

    @torch.no_grad()
    def read(self, given: Input, part: slice) -> None:
        lengths, device = self.lengths[part], self.packed.device
        ends = np.cumsum(lengths)
        slots = np.arange(ends[-1]) + np.repeat(self.starts[part] - (ends - lengths), lengths)
        hidden = self.packed.read(given, lengths.tolist(), self._keeper(send(slots, device)))
        last = send(ends - 1, device)
        self._hidden.append(hidden[last])
        self._positions.append(given.positions[last] + 1)

    @torch.no_grad()
    def write(
        self,
        end_ids: frozenset[int],
        choose: Callable[[Tensor, Tensor], Tensor] = lambda logits, prompts: logits.argmax(-1),
        corrector: Callable[[Tensor], Corrections] | None = None,
    ) -> list[list[int]]:
        """Each prompt's continuation, with its end token if it has one.

        `choose` and `corrector` are told which prompts are still being written.
        """
        packed, device = self.packed, self.packed.device
        hidden, positions = torch.cat(self._hidden), torch.cat(self._positions)
        live, ends = np.arange(len(hidden)), send(np.array(sorted(end_ids), np.int64), device)
        written = torch.full((len(live), self.steps), -1, device=device)
        for step in range(self.steps):
            rows = send(live, device)
            written[rows, step] = choose(packed.network.logits(hidden), rows)
            if step % _STEPS_BETWEEN_SWEEPS == _STEPS_BETWEEN_SWEEPS - 1:
                live = live[~torch.isin(written[rows], ends).any(1).cpu().numpy()]
                rows = send(live, device)
            if not len(live) or step == self.steps - 1:
                break
            corrections = corrector(rows) if corrector else None
            vectors, attend = packed.embed(written[rows, step]), self._attend(live, step)
            hidden = packed.forward(vectors, positions[rows] + step, attend, corrections)
        return [_through_end(row, end_ids) for row in written.tolist()]

    def _keeper(self, slots: Tensor) -> Watch:
        def keep(layer: int, q: Tensor, k: Tensor, v: Tensor) -> None:
            keys, values = self._cache[layer]
            keys.index_copy_(0, slots, k)
            values.index_copy_(0, slots, v)

        return keep

    def _attend(self, live: NDArray[np.int64], step: int) -> Attend:
        packed, arch = self.packed, self.packed.network.arch
        starts, used = self.starts[live], self.lengths[live] + step + 1
        keep = self._keeper(send(starts + used - 1, packed.device))
        sharing = arch.heads // arch.kv_heads
        query_edges, key_edges, keys_used = (
            send(numbers.astype(np.int32), packed.device)
            for numbers in (
                np.arange(len(live) + 1) * sharing,
                np.append(starts, starts[-1] + used[-1]),
                used,
            )
        )
        most_keys = int(used.max())

        def attend(layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
            keep(layer, q, k, v)
            keys, values = self._cache[layer]
            # The heads that share a key head pass as that many queries: the cache is read once.
            q = q.view(len(live), arch.kv_heads, sharing, -1).transpose(1, 2).contiguous()
            if packed.has_flash:
                edges = (query_edges, key_edges, sharing, most_keys)
                out = flash_attention(q.flatten(0, 1), keys, values, *edges, False, keys_used)
            else:
                spans = map(slice, starts.tolist(), (starts + used).tolist())
                rows = zip(q, spans, strict=True)
                out = torch.cat(
                    [plain_attention(one, keys[s], values[s], False) for one, s in rows]
                )
            return out.view_as(q).transpose(1, 2)

        return attend


def _through_end(row: list[int], end_ids: frozenset[int]) -> list[int]:
    return next((row[: i + 1] for i, id_ in enumerate(row) if id_ in end_ids), row)
