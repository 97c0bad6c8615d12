"""A transformers cache that folds its prompt once the model has read it."""

import traceback
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import torch
import transformers
from torch import Tensor
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

from wordfold.fold.cache.forecaster import Forecaster
from wordfold.fold.cache.groups import merge
from wordfold.fold.cache.heads import choose_groups, needs_forecaster
from wordfold.fold.cache.in_transformers.attention import Attended, AttentionCall, CantFold, marked
from wordfold.fold.cache.in_transformers.forecasting import forecaster_for
from wordfold.fold.cache.in_transformers.layer import FoldedLayer, FoldedPrompt
from wordfold.fold.cache.prompt_cache import WINDOW, PromptCache
from wordfold.schema.errors import Refusal
from wordfold.schema.settings import Settings

_LAYER_KINDS = {"full_attention", "sliding_attention"}
_OTHER_ATTENTION = "the model's attention doesn't go through transformers' AttentionInterface"


class PromptSaving(NamedTuple):
    tokens: int
    whole_bytes: int
    folded_bytes: int


@dataclass
class Saving:
    """What folding has saved. Each row of a batch, and each beam, is a prompt."""

    prompts: list[PromptSaving] = field(default_factory=list)

    @property
    def whole_bytes(self) -> int:
        return sum(prompt.whole_bytes for prompt in self.prompts)

    @property
    def folded_bytes(self) -> int:
        return sum(prompt.folded_bytes for prompt in self.prompts)

    @property
    def ratio(self) -> float:
        return self.whole_bytes / self.folded_bytes if self.prompts else 1.0

    def __str__(self) -> str:
        if not self.prompts:
            return "No prompt has been folded."
        tokens = sum(prompt.tokens for prompt in self.prompts)
        return (
            f"The cache of {tokens:,} prompt tokens went from {self.whole_bytes / 1e6:,.3g} MB "
            f"to {self.folded_bytes / 1e6:,.3g} MB ({self.ratio:.2f}×)."
        )


class FoldedCache(transformers.DynamicCache):  # type: ignore[misc]
    """Give this to a model as its `cache`. The first pass is the prompt, and is folded as it ends.

    All that comes later is kept unfolded. `saving` says what the fold saved.
    """

    layers: list[Any]

    def __init__(
        self,
        model: Any,
        compression: float = 4,
        *,
        rule: str = "learned",
        tokenizer: Any = None,
        forecaster: str | Forecaster | None = None,
    ) -> None:
        """A model without a forecaster first fits one, with `tokenizer` or its saved one."""
        self._settings = Settings.parse({"fold": "cache", "compression": compression, "rule": rule})
        _check_model(model)
        super().__init__(config=model.config)
        if {type(layer) for layer in self.layers} - {DynamicLayer, DynamicSlidingWindowLayer}:
            raise CantFold("the model needs a cache of its own kind")
        self._windows = [getattr(layer, "sliding_window", None) for layer in self.layers]
        self.forecaster: Forecaster | None = None
        if isinstance(forecaster, Forecaster):
            self.forecaster = forecaster
        elif needs_forecaster(self._settings):
            self.forecaster = forecaster_for(model, tokenizer, forecaster)
        self.total: Saving | None = None  # that of a folded_cache block, which this adds to
        self.reset()

    def reset(self) -> None:
        """Empties the cache, so that the next pass is a new prompt."""
        self.layers = [
            DynamicSlidingWindowLayer(window) if window else DynamicLayer()
            for window in self._windows
        ]
        self.saving = Saving()
        self._has_prompt = False
        self._queries: list[Tensor] = []  # each layer's last, while the prompt is read
        self._updated = 0  # layers, in the pass under way
        self._attended = 0

    def update(
        self, keys: Tensor, values: Tensor, layer_idx: int, *args: Any, **kwargs: Any
    ) -> tuple[Tensor, Tensor]:
        """Stores a layer's new keys and values, and takes over the attention that follows."""
        if layer_idx == 0:
            self._begin_pass(rows=len(keys), tokens=keys.shape[2])
        elif not layer_idx == self._updated == self._attended:
            raise CantFold(_OTHER_ATTENTION)
        self._updated += 1
        keys, values = super().update(keys, values, layer_idx, *args, **kwargs)
        if self._has_prompt and not isinstance(self.layers[layer_idx], FoldedLayer):
            self._end_layer()  # nothing was merged, so the model's own attention is right
            return keys, values
        return marked(keys, partial(self._attend, layer_idx, values)), values

    def _begin_pass(self, rows: int, tokens: int) -> None:
        """Refuses what it can before anything has changed."""
        if self._updated:
            raise Refusal(
                "This cache's last pass was interrupted, so its layers differ in length. "
                "Call its reset(), and start again from the prompt."
            )
        first = self.layers[0]
        if isinstance(first, FoldedLayer) and rows != len(first.prompts):
            raise CantFold(f"it holds a batch of {len(first.prompts)}, and was given one of {rows}")
        if self.get_seq_length():
            return
        self._has_prompt = False
        _check_generation(tokens)
        if any(window and window <= tokens for window in self._windows):
            raise CantFold(f"the prompt's {tokens:,} tokens don't fit in its sliding window")

    def _attend(self, layer_idx: int, values: Tensor, call: AttentionCall) -> Attended:
        attended: Attended
        try:
            if self._updated != layer_idx + 1 or call.values is not values:
                raise CantFold("the model's layers share a cache, or alter what they read from it")
            call.check()
            if self._has_prompt:
                attended = self.layers[layer_idx].attend(call), None
            else:
                attended = self._read_prompt(layer_idx, call)
        except Refusal:
            self._undo_pass(tokens=call.queries.shape[2])
            raise
        self._end_layer()
        return attended

    def _end_layer(self) -> None:
        self._attended += 1
        if self._attended == len(self.layers):
            self._has_prompt = True
            self._updated = self._attended = 0

    def _undo_pass(self, tokens: int) -> None:
        if not self._has_prompt:
            self.reset()
            return
        for layer in self.layers[: self._updated]:
            layer.crop(-tokens)
        self._updated = self._attended = 0

    def _read_prompt(self, layer_idx: int, call: AttentionCall) -> Attended:
        """Attends as the model would, notes the last queries, and folds after the last layer."""
        self._queries.append(call.scaled_queries(last=WINDOW).detach().clone())
        attended = call.as_usual()
        if layer_idx == len(self.layers) - 1:
            self._fold(_prompt_starts(call))
        return attended

    @torch.no_grad()
    def _fold(self, starts: list[int]) -> None:
        if len({layer.keys.shape for layer in self.layers}) > 1:
            raise CantFold("the caches of the model's layers differ in shape")
        groups = [self._choose(row, start) for row, start in enumerate(starts)]
        self._queries = []
        if self.total:
            self.total.prompts += self.saving.prompts
        if self.saving.ratio == 1:
            return
        # Each layer is freed as soon as it is merged, so the whole and the slots never add up.
        for index, window in enumerate(self._windows):
            whole = self.layers[index]
            prompts = [
                _merged(whole, row, start, *groups[row][index], window)
                for row, start in enumerate(starts)
            ]
            self.layers[index] = FoldedLayer(prompts, whole.get_seq_length(), window)

    def _choose(self, row: int, start: int) -> list[tuple[Tensor, Tensor | None]]:
        """Chooses one prompt's groups, and notes what they save."""
        keys = [layer.keys[row, :, start:] for layer in self.layers]
        values = [layer.values[row, :, start:] for layer in self.layers]
        kv_heads, tokens, _ = keys[0].shape
        queries = [own[row, :, -tokens:].unflatten(0, (kv_heads, -1)) for own in self._queries]
        fold = choose_groups(PromptCache(keys, values, queries), self.forecaster, self._settings)
        self.saving.prompts.append(PromptSaving(tokens, fold.whole_bytes, fold.nbytes))
        return fold.by_layer()


def _merged(
    whole: Any, row: int, start: int, ends: Tensor, weights: Tensor | None, window: int | None
) -> FoldedPrompt:
    slots = merge(whole.keys[row, :, start:], whole.values[row, :, start:], ends, weights)
    positions = (ends.nonzero()[:, 1] + start).to(slots.keys.device) if window else None
    return FoldedPrompt(slots, start, positions)


def _prompt_starts(call: AttentionCall) -> list[int]:
    """Finds where each row's padding ends, from what the mask lets its last token see."""
    tokens = call.keys.shape[2]
    is_real = call.allowed(1, tokens)[:, 0]
    if not is_real[:, -1].all() or (is_real.long().diff() < 0).any():
        raise CantFold('a batch must be padded on the left (padding_side="left")')
    starts: list[int] = (~is_real).sum(1).tolist()
    return starts


def _check_model(model: Any) -> None:
    if not isinstance(model, transformers.PreTrainedModel) or not model.can_generate():
        raise CantFold("give a model that transformers' AutoModelForCausalLM has loaded")
    config = model.config
    if config.is_encoder_decoder or config.get_text_config() is not config:
        raise CantFold("the model is not a decoder of text alone")
    if not getattr(config, "is_causal", True):
        raise CantFold("the model's config sets is_causal to false")
    if other := set(getattr(config, "layer_types", None) or ()) - _LAYER_KINDS:
        raise CantFold(f"the model has layers of the kind {min(other)}")
    if len({parameter.device for parameter in model.parameters()}) > 1:
        raise CantFold("the model is spread over several devices")
    if not model._can_set_attn_implementation():
        raise CantFold(_OTHER_ATTENTION)


def _check_generation(tokens: int) -> None:
    """Refuses the ways of generating whose first pass is not exactly the prompt.

    `generate` tells a cache nothing of them, so they are found among the calls under way.
    """
    for frame, _ in traceback.walk_stack(None):
        if not frame.f_globals.get("__name__", "").startswith("transformers.generation"):
            continue
        if frame.f_code.co_name == "_assisted_decoding":
            raise CantFold("assisted generation reads its guesses together with the prompt")
        chunk = getattr(frame.f_locals.get("generation_config"), "prefill_chunk_size", None)
        if chunk and chunk <= tokens:
            raise CantFold("a prompt must be read whole, so leave out prefill_chunk_size")
