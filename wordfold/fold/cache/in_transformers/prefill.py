"""Folds a prompt as the model reads it: after its one pass, or after each of its chunks."""

from typing import Any

import torch
from torch import Tensor

from wordfold.fold.cache.forecaster import Forecaster
from wordfold.fold.cache.groups import merge
from wordfold.fold.cache.heads import choose_groups
from wordfold.fold.cache.in_transformers.attention import AttentionCall, CantFold
from wordfold.fold.cache.in_transformers.layer import FoldedLayer, FoldedPrompt, Layout
from wordfold.fold.cache.in_transformers.saving import PromptSaving
from wordfold.fold.cache.prompt_cache import WINDOW, PromptCache
from wordfold.schema.settings import Settings

CHUNK = 384  # tokens. Shorter chunks share out the slots less well, and longer ones raise the peak.
_Groups = list[tuple[Tensor, Tensor | None]]  # each layer's `ends` and `weights`
_NOTHING = PromptSaving(0, 0, 0)


class Prefill:
    """The state of one prompt, or one long turn, while it is read."""

    def __init__(
        self, settings: Settings, forecaster: Forecaster | None, passes: int, is_first: bool
    ) -> None:
        """`is_first` is false if the cache already holds earlier turns."""
        self._settings = settings
        self._forecaster = forecaster
        self._passes_left = passes
        self._queries: list[Tensor] = []  # each layer's last, in the pass under way
        self.is_first = is_first
        self._savings: dict[int, PromptSaving] = {}  # by row

    @property
    def is_last_pass(self) -> bool:
        return self._passes_left == 1

    @property
    def is_done(self) -> bool:
        return not self._passes_left

    @property
    def savings(self) -> list[PromptSaving]:
        return [self._savings[row] for row in sorted(self._savings)]

    def leave_whole(self, layers: list[Any], is_real: Tensor) -> None:
        """Ends a pass whose settings merge nothing."""
        self._passes_left -= 1
        for row, tokens in enumerate(is_real.sum(1).tolist()):
            whole_bytes = tokens * _token_bytes(layers)
            self._savings[row] = PromptSaving(tokens, whole_bytes, whole_bytes)

    def note_queries(self, call: AttentionCall) -> None:
        self._queries.append(call.scaled_queries(last=WINDOW).detach().clone())

    @torch.no_grad()
    def fold(self, layers: list[FoldedLayer], is_real: Tensor) -> None:
        """Ends a pass, and folds the rows that are ready. `is_real` is false at their padding."""
        if len({layer.keys.shape for layer in layers}) > 1:
            raise CantFold("the caches of the model's layers differ in shape")
        in_slots, kept = layers[0].layout.up_to(is_real.shape[1])
        unfolded = is_real & ~in_slots
        is_ready = unfolded.sum(1) >= CHUNK  # a few tokens would get too small a budget
        if self.is_last_pass:
            is_ready |= ~in_slots.any(1)
        is_ready &= is_real[:, -1]

        rows = is_ready.nonzero()[:, 0].tolist()
        columns = {row: _columns(unfolded[row, kept]) for row in rows}
        groups = {row: self._choose(layers, row, columns[row], is_real[row]) for row in rows}
        self._queries = []
        self._passes_left -= 1

        folding = unfolded & is_ready[:, None]
        layout = Layout(in_slots | folding, (unfolded & ~folding).any(0))
        positions = {row: folding[row].nonzero()[:, 0] for row in rows}
        before = {row: _slot_bytes(layers, row) for row in rows}
        # Each layer is freed as soon as it is merged, so the whole and the slots never add up.
        for index, layer in enumerate(layers):
            new = {
                row: _merged(layer, row, columns[row], positions[row], *groups[row][index])
                for row in rows
            }
            layer.add_slots(new, layout, layout.kept[kept])
        for row in rows:
            tokens, _, folded_bytes = self._savings.get(row, _NOTHING)
            tokens += len(positions[row])
            folded_bytes += _slot_bytes(layers, row) - before[row]
            self._savings[row] = PromptSaving(tokens, tokens * _token_bytes(layers), folded_bytes)

    def _choose(
        self, layers: list[FoldedLayer], row: int, columns: Tensor | slice, is_real: Tensor
    ) -> _Groups:
        """Chooses the groups of one row's unfolded tokens."""
        keys = [layer.keys[row, :, columns] for layer in layers]
        values = [layer.values[row, :, columns] for layer in layers]
        kv_heads, tokens, _ = keys[0].shape
        window = min(tokens, int(is_real.flip(0).cumprod(0).sum()))  # the queries after all padding
        queries = [own[row, :, -window:].unflatten(0, (kv_heads, -1)) for own in self._queries]

        # Every rule takes its first token for the attention sink, so a later chunk is lent that.
        lent = 1 if _slot_bytes(layers, row) else 0
        if lent:
            for index, layer in enumerate(layers):
                sink_keys, sink_values = layer.prompts[row].first_slots()
                keys[index] = torch.cat([sink_keys, keys[index]], 1)
                values[index] = torch.cat([sink_values, values[index]], 1)

        settings = self._settings
        if self.is_last_pass:  # a question may end it, and the cache fold's forecast heeds that
            settings = settings.model_copy(update={"fold": "cache"})
        if lent:
            token_bytes = _token_bytes(layers)
            _, whole_bytes, spent = self._savings.get(row, _NOTHING)
            # What earlier chunks left of their budgets, such as the lent slots, goes to this one.
            left = max(0.0, whole_bytes / settings.compression - spent)
            budget = tokens * token_bytes / settings.compression + left
            compression = max(1.0, (lent + tokens) * token_bytes / budget)
            settings = settings.model_copy(update={"compression": compression})
        groups = choose_groups(PromptCache(keys, values, queries), self._forecaster, settings)
        return [
            (ends[:, lent:], None if weights is None else weights[..., lent:])
            for ends, weights in groups.by_layer()
        ]


def _columns(is_chosen: Tensor) -> Tensor | slice:
    """Gives a slice where it can, since that indexes without a copy."""
    columns = is_chosen.nonzero()[:, 0]
    start = int(columns[0])
    return slice(start, None) if is_chosen[start:].all() else columns


def _merged(
    layer: FoldedLayer,
    row: int,
    columns: Tensor | slice,
    positions: Tensor,
    ends: Tensor,
    weights: Tensor | None,
) -> FoldedPrompt:
    slots = merge(layer.keys[row, :, columns], layer.values[row, :, columns], ends, weights)
    slots = slots._replace(counts=slots.counts.cpu())  # or each step would wait for a GPU
    return FoldedPrompt(slots, positions[ends.nonzero()[:, 1]] if layer.window else None)


def _slot_bytes(layers: list[FoldedLayer], row: int) -> int:
    return sum(layer.prompts[row].nbytes for layer in layers)


def _token_bytes(layers: list[Any]) -> int:
    """Returns what one token's keys and values take in all layers."""
    _, kv_heads, _, head_dim = layers[0].keys.shape
    return int(2 * len(layers) * kv_heads * head_dim * layers[0].keys.itemsize)
