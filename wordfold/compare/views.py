"""The two jobs that write no answer: the groups alone, and any layer's attention."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import torch

from wordfold.compare.evidence import is_masked
from wordfold.compare.folding import Folding, Request
from wordfold.compare.reading import LONGEST_FOLDED_AT_ONCE, first_attention
from wordfold.compare.reuse import Reuse
from wordfold.compare.surprise import fold
from wordfold.engine.jobs import Job, Routine, chunks
from wordfold.grouping import relations
from wordfold.grouping.heatmap import heatmap
from wordfold.model.cache import Cache, bytes_per_position
from wordfold.schema.result import GroupsResult, LayerAttention, WholeAttention, WindowAttention

_WEAKEST_LISTED = 0.01
_MOST_LISTED = 30_000
_TOKENS_GROUPED_PER_POSITION = 16  # in the time that it takes to read one: an estimate


class Window(NamedTuple):
    """A square of the attention: its first row and column, and its side, in tokens."""

    top: int
    left: int
    side: int


def _map_bytes(tokens: int) -> int:
    return tokens**2 * torch.float32.itemsize


class Grouping(Job[GroupsResult]):
    def __init__(self, folding: Folding, request: Request, reuse: Reuse) -> None:
        self.folding, self.request, self.reuse = folding, request, reuse
        tokens = len(request.prompt.ids)
        if request.needs_surprisals:
            self.positions = tokens
            self.cache_bytes = tokens * bytes_per_position(folding.model.network)
        if tokens > LONGEST_FOLDED_AT_ONCE:
            self.positions += tokens // _TOKENS_GROUPED_PER_POSITION
            self.cache_bytes += _map_bytes(tokens)
            self.is_bulk = True

    def run(self) -> Routine[GroupsResult]:
        _, folded = yield from fold(self.folding, self.request, self.reuse)
        return folded


class AttentionMap(Job[LayerAttention]):
    """Any layer's attention over the prompt's tokens, for one head or their mean.

    The whole map comes with its relations. A `window` of tokens comes in finer cells instead.
    """

    def __init__(
        self,
        folding: Folding,
        request: Request,
        layer: int,
        head: int | None,
        window: Window | None,
    ) -> None:
        self.model, self.ids = folding.model, request.prompt.ids
        self.layer, self.head, self.window = layer, head, window
        self.is_the_results_own = layer == 0 and head is None
        self.masked = is_masked(request.settings) or not self.is_the_results_own
        self.positions = len(self.ids)
        map_bytes = _map_bytes(self.positions)
        self.cache_bytes = self.positions * bytes_per_position(self.model.network) + map_bytes

    def run(self) -> Routine[LayerAttention]:
        if self.is_the_results_own:
            attention = yield from first_attention(self.model, self.ids, self.masked)
        else:
            attention = yield from self._read()
        if self.window:
            return self._close_up(attention, self.window)
        return self._whole(attention)

    def _whole(self, attention: torch.Tensor) -> WholeAttention:
        listed = relations.list_relations(attention, _WEAKEST_LISTED, _MOST_LISTED)
        was_cut = len(listed) == _MOST_LISTED
        return {
            **heatmap(attention, self.masked),
            "layer": self.layer,
            "head": self.head,
            "relations": listed,
            "listed_above": min(each["weight"] for each in listed) if was_cut else _WEAKEST_LISTED,
        }

    def _read(self) -> Routine[torch.Tensor]:
        network = self.model.network
        needed = self.window.top + self.window.side if self.window else len(self.ids)
        cache = Cache(network, needed)
        attention = torch.zeros(len(self.ids), len(self.ids))

        def note(layer: int, scores: Callable[[], torch.Tensor]) -> None:
            if layer == self.layer:
                weights = scores().softmax(-1)  # [heads, the chunk's tokens, tokens so far]
                rows = weights.mean(0) if self.head is None else weights[self.head]
                attention[cache.length : rows.shape[1], : rows.shape[1]] = rows

        for chunk in chunks(cache, network.tokens(self.ids).first(needed)):
            yield replace(chunk, depth=self.layer + 1, see_scores=note)
        return attention

    def _close_up(self, attention: torch.Tensor, window: Window) -> WindowAttention:
        top, left, side = window
        cells = heatmap(attention[top : top + side, left : left + side], masked=False)
        if self.masked:
            block = cells["block"]
            for number, row in enumerate(cells["weights"]):
                last_looking = top + (number + 1) * block - 1
                seen = max(0, (last_looking - left) // block + 1)
                row[seen:] = [None] * len(row[seen:])
        cells["masked"] = self.masked
        return {**cells, "layer": self.layer, "head": self.head, "top": top, "left": left}
