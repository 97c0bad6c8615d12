"""A transformers cache that folds its prompt: once the model has read it, or chunk by chunk."""

import copy
from functools import partial
from typing import Any

import transformers
from torch import Tensor
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

from wordfold.fold.cache.forecaster import Forecaster
from wordfold.fold.cache.heads import needs_forecaster
from wordfold.fold.cache.in_transformers import checks
from wordfold.fold.cache.in_transformers.attention import Attended, AttentionCall, CantFold, marked
from wordfold.fold.cache.in_transformers.chunks import ChunkReader, DecoderCall, chunks_of
from wordfold.fold.cache.in_transformers.forecasting import forecaster_for
from wordfold.fold.cache.in_transformers.layer import FoldedLayer
from wordfold.fold.cache.in_transformers.prefill import CHUNK, Prefill
from wordfold.fold.cache.in_transformers.saving import Saving
from wordfold.fold.cache.in_transformers.slot_attention import Masks, attend
from wordfold.schema.errors import Refusal, quote
from wordfold.schema.registry import CACHE_RULES
from wordfold.schema.settings import Settings

_READS_IN_CHUNKS = {"cache": False, "document": True}


class FoldedCache(transformers.DynamicCache, ChunkReader):  # type: ignore[misc]
    """Give this to a model as its `cache`. The first pass is the prompt, which is folded.

    The cache fold does that as the pass ends, and keeps all that comes later unfolded. The document
    fold reads the prompt in chunks and folds each, and does the same with a long later turn.
    `saving` says what was saved.
    """

    layers: list[Any]

    def __init__(
        self,
        model: Any,
        compression: float = 4,
        *,
        fold: str = "cache",
        rule: str = "learned",
        tokenizer: Any = None,
        forecaster: str | Forecaster | None = None,
    ) -> None:
        """A model without a forecaster first fits one, with `tokenizer` or its saved one."""
        if fold not in list(_READS_IN_CHUNKS):
            raise Refusal(f'In transformers, fold is "cache" or "document", and not {quote(fold)}.')
        self._settings = Settings.parse({"fold": fold, "compression": compression, "rule": rule})
        if CACHE_RULES[rule].says_it_uses("repetition"):
            raise CantFold(f"the rule {rule} needs a second pass through the model")
        self._merges = self._settings.compression > 1 and rule != "none"
        self._reads_in_chunks = self._merges and _READS_IN_CHUNKS[fold]
        checks.check_model(model)
        super().__init__(config=model.config)
        if {type(layer) for layer in self.layers} - {DynamicLayer, DynamicSlidingWindowLayer}:
            raise CantFold("the model needs a cache of its own kind")
        self._windows = [getattr(layer, "sliding_window", None) for layer in self.layers]
        self.forecaster: Forecaster | None = None
        if isinstance(forecaster, Forecaster):
            self.forecaster = forecaster
        elif needs_forecaster(self._settings):
            self.forecaster = forecaster_for(model, tokenizer, forecaster, fold)
        self.total: Saving | None = None  # that of a folded_cache block, which this adds to
        self.reset()

    def reset(self) -> None:
        """Empties the cache, so that the next pass is a new prompt."""
        self.layers = [
            DynamicSlidingWindowLayer(window) if window else DynamicLayer()
            for window in self._windows
        ]
        self.saving = Saving()
        self._prefill: Prefill | None = None  # while the model reads what is to be folded
        self._end_pass()

    def __deepcopy__(self, memo: dict[int, Any]) -> "FoldedCache":
        """The copy shares the slots and the forecaster, and belongs to the same block."""
        memo.update({id(shared): shared for shared in (self.forecaster, self.total)})
        twin = copy.copy(self)
        twin.__dict__ = copy.deepcopy(self.__dict__, memo)
        return twin

    @property
    def wants_call(self) -> bool:
        return self._reads_in_chunks and not self._prefill

    def read(self, call: DecoderCall) -> Any:
        """Has a long input read chunk by chunk. If that fails, the cache is left as it was."""
        chunks = chunks_of(call.tokens, CHUNK)
        if len(chunks) == 1:
            return call.as_usual()
        self._check_not_interrupted()
        positions = self.get_seq_length() + call.tokens
        call.check(positions)
        checks.check_rotation(call.decoder.config, positions)
        layers = [copy.copy(layer) for layer in self.layers]  # no tensor is changed in place
        saving = copy.deepcopy(self.saving)
        self._begin_prefill(call.tokens, passes=len(chunks))
        try:
            return call.joined([call.run(chunk) for chunk in chunks])
        except BaseException:
            self.reset()
            self.layers = layers
            self.saving = saving
            raise

    def update(
        self, keys: Tensor, values: Tensor, layer_idx: int, *args: Any, **kwargs: Any
    ) -> tuple[Tensor, Tensor]:
        """Stores a layer's new keys and values, and takes over the attention that follows."""
        if layer_idx == 0:
            self._begin_pass(rows=len(keys), tokens=keys.shape[2])
        elif not layer_idx == self._updated == self._attended:
            raise CantFold(checks.OTHER_ATTENTION)
        self._updated += 1
        keys, values = super().update(keys, values, layer_idx, *args, **kwargs)
        if not self._prefill and not isinstance(self.layers[layer_idx], FoldedLayer):
            self._end_layer()  # nothing was merged, so the model's own attention is right
            return keys, values
        return marked(keys, partial(self._attend, layer_idx, values)), values

    def _check_not_interrupted(self) -> None:
        if self._updated:
            raise Refusal(
                "This cache's last pass was interrupted, so its layers differ in length. "
                "Call its reset(), and start again from the prompt."
            )

    def _begin_pass(self, rows: int, tokens: int) -> None:
        """Refuses what it can before anything has changed."""
        self._check_not_interrupted()
        first = self.layers[0]
        if isinstance(first, FoldedLayer) and rows != len(first.prompts):
            raise CantFold(f"it holds a batch of {len(first.prompts)}, and was given one of {rows}")
        if self.wants_call and len(chunks_of(tokens, CHUNK)) > 1:
            raise CantFold(
                "the model doesn't call its decoder in a way that can be cut into chunks"
            )
        if not self._prefill and not self.get_seq_length():
            self._begin_prefill(tokens, passes=1)

    def _begin_prefill(self, tokens: int, passes: int) -> None:
        checks.check_generation(tokens)
        earlier = self.get_seq_length()
        if any(window and window <= earlier + tokens for window in self._windows):
            raise CantFold(
                f"the prompt's {earlier + tokens:,} tokens don't fit in its sliding window"
            )
        self._prefill = Prefill(self._settings, self.forecaster, passes, is_first=not earlier)

    def _attend(self, layer_idx: int, values: Tensor, call: AttentionCall) -> Attended:
        try:
            if self._updated != layer_idx + 1 or call.values is not values:
                raise CantFold("the model's layers share a cache, or alter what they read from it")
            call.check()
            attended = self._attend_over(self.layers[layer_idx], call)
            if self._prefill:
                self._prefill.note_queries(call)
                if layer_idx == len(self.layers) - 1:
                    self._fold(self._prefill, call)
        except Refusal:
            self._undo_pass(tokens=call.queries.shape[2])
            raise
        self._end_layer()
        return attended

    def _attend_over(self, layer: Any, call: AttentionCall) -> Attended:
        if not isinstance(layer, FoldedLayer):
            return call.as_usual()
        kind = id(call.mask), layer.window
        if kind not in self._masks:  # the mask is kept with them, so that no other gets its id
            self._masks[kind] = Masks.of(layer, call), call.mask
        return attend(layer, call, self._masks[kind][0]), None

    def _fold(self, prefill: Prefill, call: AttentionCall) -> None:
        is_real = call.allowed(1, self.get_seq_length())[:, 0]
        if prefill.is_first:
            checks.check_left_padding(is_real, is_complete=prefill.is_last_pass)
        if self._merges:
            self.layers = [
                layer if isinstance(layer, FoldedLayer) else FoldedLayer(layer, window)
                for layer, window in zip(self.layers, self._windows, strict=True)
            ]
            prefill.fold(self.layers, is_real)
        else:
            prefill.leave_whole(self.layers, is_real)
        if prefill.is_done:
            self._prefill = None
            for saving in filter(None, (self.saving, self.total)):
                saving.prompts += prefill.savings

    def _end_layer(self) -> None:
        self._attended += 1
        if self._attended == len(self.layers):
            self._end_pass()

    def _end_pass(self) -> None:
        self._updated = 0  # layers, in the pass under way
        self._attended = 0
        self._masks: dict[tuple[int, int | None], tuple[Masks, object]] = {}

    def _undo_pass(self, tokens: int) -> None:
        if self._prefill:  # it was the first, or else `read` puts back the turns before it
            self.reset()
            return
        for layer in self.layers[: self._updated]:
            layer.crop(-tokens)
        self._end_pass()
