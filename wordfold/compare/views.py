"""The jobs that write no answer: the groups alone, one layer's attention, and every head's."""

import math
from base64 import b64encode
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from wordfold.compare.fold import Fold
from wordfold.engine.job import Job, Routine, prefill
from wordfold.fold.input import relations
from wordfold.fold.input.relations import heatmap
from wordfold.model.attention import attention_scores, causal_mask
from wordfold.model.cache import KVCache
from wordfold.schema.errors import Refusal
from wordfold.schema.result import (
    GroupsResult,
    LayerAttention,
    Overview,
    WholeAttention,
    WindowAttention,
)
from wordfold.schema.settings import check_number

_WEAKEST_LISTED = 0.01
_MOST_LISTED = 30_000
_OVERVIEW_CELLS = 16  # a side
_TOKENS_GROUPED_PER_POSITION = 16  # in the time that it takes to read one: an estimate
_ROWS_AT_ONCE = 128

# Is given a layer, a first row, and attention weights: [heads, some rows, tokens so far].
Watch = Callable[[int, int, Tensor], None]


class Window(NamedTuple):
    """A square of the attention: its first row and column, and its side, in tokens."""

    top: int
    left: int
    side: int

    @classmethod
    def parse(cls, given: object, tokens: int) -> "Window":
        if not isinstance(given, dict):
            raise Refusal("window must be an object with top, left and side.")
        side = check_number("side", given.get("side"), 1, tokens, whole=True)
        top = check_number("top", given.get("top"), 0, tokens - side, whole=True)
        return cls(top, check_number("left", given.get("left"), 0, tokens - side, whole=True), side)


def _map_bytes(tokens: int) -> int:
    return tokens**2 * torch.float32.itemsize


class Grouping(Job[GroupsResult]):
    """Chooses the groups alone."""

    def __init__(self, fold: Fold) -> None:
        self._fold = fold
        self.cache_bytes, self.positions = fold.grouping_cost()
        tokens = len(fold.ids)
        if tokens > relations.LONGEST_AT_ONCE:
            self.positions += tokens // _TOKENS_GROUPED_PER_POSITION
            self.cache_bytes += _map_bytes(tokens)
            self.is_bulk = True

    @property
    def news(self) -> str:
        return self._fold.news

    def run(self) -> Routine[GroupsResult]:
        yield from self._fold.prepare()
        return (yield from self._fold.groups())


def _watch_attention(fold: Fold, layers: range, tokens: int, watch: Watch) -> Routine[None]:
    """Shows `watch` the attention among the first `tokens`, in each of `layers`.

    Kept keys and queries give it at once. The model reads whatever they don't cover.
    """

    def show(layer: int, scores: Tensor) -> None:
        # Query heads that share a key-value head are averaged, if the fold draws those.
        weights = scores.softmax(-1).unflatten(0, (fold.heads_per_layer, -1)).mean(1)
        watch(layer, weights.shape[2] - weights.shape[1], weights)

    def on_scores(layer: int, scores: Callable[[], Tensor]) -> None:
        if layer in layers:
            show(layer, scores())

    kept = fold.kept_attention()
    known = min(tokens, len(kept.prefilled.given)) if kept else 0
    if kept:
        all_keys = kept.prefilled.prompt_cache.keys
        for layer in layers:
            all_queries = torch.cat([part[layer] for part in kept.queries])[:known]
            for start in range(0, known, _ROWS_AT_ONCE):
                queries = all_queries[start : start + _ROWS_AT_ONCE]
                keys = all_keys[layer][:, : start + len(queries)]
                show(layer, attention_scores(queries, keys, causal_mask(queries, keys)).cpu())
            yield None

    if known < tokens:
        given = fold.network.tokens(fold.ids)[known:tokens]
        cache = kept.prefilled.cache.fork(tokens, known) if kept else KVCache(fold.network, tokens)
        yield from prefill(given, cache, on_scores=on_scores, stop_at=layers.stop)


class AttentionMap(Job[LayerAttention]):
    """Draws any layer's attention over the prompt's tokens, for one head or their mean.

    The whole map comes with its relations. A `window` of tokens comes in finer cells instead.
    """

    def __init__(self, fold: Fold, layer: Any, head: Any, window: Any) -> None:
        tokens = len(fold.ids)
        last_head = fold.heads_per_layer - 1
        self._fold = fold
        self.layer = check_number("layer", layer, 0, fold.network.arch.layers - 1, whole=True)
        self.head = None if head is None else check_number("head", head, 0, last_head, whole=True)
        self.window = None if window is None else Window.parse(window, tokens)
        self.is_the_results_own = layer == 0 and head is None
        self.masked = fold.request.is_masked or not self.is_the_results_own
        self.positions = tokens
        self.cache_bytes = fold.bytes_of(tokens) + _map_bytes(tokens)

    def run(self) -> Routine[LayerAttention]:
        if self.is_the_results_own:
            attention = yield from self._fold.folding.first_attention(self._fold.request)
        else:
            attention = yield from self._layers_attention()
        if self.window:
            return self._close_up(attention, self.window)
        return self._whole(attention)

    def _whole(self, attention: Tensor) -> WholeAttention:
        listed = relations.list_relations(attention, _WEAKEST_LISTED, _MOST_LISTED)
        was_cut = len(listed) == _MOST_LISTED
        return {
            **heatmap(attention, self.masked),
            "layer": self.layer,
            "head": self.head,
            "relations": listed,
            "listed_above": min(each["weight"] for each in listed) if was_cut else _WEAKEST_LISTED,
        }

    def _layers_attention(self) -> Routine[Tensor]:
        tokens = len(self._fold.ids)
        attention = torch.zeros(tokens, tokens)

        def note(_: int, first_row: int, weights: Tensor) -> None:
            rows = weights.mean(0) if self.head is None else weights[self.head]
            so_far = rows.shape[1]
            attention[first_row:so_far, :so_far] = rows

        needed = self.window.top + self.window.side if self.window else tokens
        yield from _watch_attention(self._fold, range(self.layer, self.layer + 1), needed, note)
        return attention

    def _close_up(self, attention: Tensor, window: Window) -> WindowAttention:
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


class HeadsOverview(Job[Overview]):
    """Draws a small picture of every head's attention."""

    def __init__(self, fold: Fold) -> None:
        self._fold = fold
        self.positions = len(fold.ids)
        self.cache_bytes = fold.bytes_of(len(fold.ids))

    def run(self) -> Routine[Overview]:
        tokens = len(self._fold.ids)
        layers = self._fold.network.arch.layers
        block = math.ceil(tokens / _OVERVIEW_CELLS)
        side = math.ceil(tokens / block)
        maps = torch.zeros(layers, self._fold.heads_per_layer, side, side)

        def note(layer: int, first_row: int, weights: Tensor) -> None:
            weights[..., 0] = 0  # the sink would outshine all else
            aligned = F.pad(weights, (0, 0, first_row % block, 0))
            cells = F.max_pool2d(aligned, block, ceil_mode=True)
            own = maps[layer, :, first_row // block : cells.shape[2], : cells.shape[2]]
            own.copy_(own.maximum(cells))

        yield from _watch_attention(self._fold, range(layers), tokens, note)
        rows, columns = torch.tril_indices(side, side)
        levels = (255 * maps[..., rows, columns].sqrt()).round().byte().numpy()
        packed = [[b64encode(head.tobytes()).decode() for head in layer] for layer in levels]
        return {"block": block, "maps": packed}
