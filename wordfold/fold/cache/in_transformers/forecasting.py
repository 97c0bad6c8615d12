"""Finds the forecaster of a model in transformers, or fits one."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from jinja2 import TemplateError
from torch import Tensor

from wordfold.fold.cache.forecaster import Forecaster
from wordfold.fold.cache.in_transformers.attention import Attended, AttentionCall, CantFold, marked
from wordfold.fold.cache.observation import ANSWER_TOKENS
from wordfold.fold.cache.source import ForecasterSource, shipped_prompts
from wordfold.hub.weights import Weights, sample_of, signature
from wordfold.io.console import ProgressLine
from wordfold.io.prompts.rows import Row
from wordfold.model.network import Attend
from wordfold.schema import limits
from wordfold.schema.errors import Refusal, first_line


def forecaster_for(model: Any, tokenizer: Any, choice: str | None, fold: str) -> Forecaster | None:
    """Returns the forecaster in the file `choice`, or else the model's own."""
    name = model.name_or_path or type(model).__name__
    prompts = partial(_prompts, model, tokenizer)
    decoder = _Decoder(model)
    source = ForecasterSource(name, _signature(model), choice, decoder, prompts, ProgressLine())
    in_training = [module for module in model.modules() if module.training]
    try:
        if not source.found(fold):
            model.eval()
        for _ in source.fit_if_missing(fold):
            pass
    finally:
        for module in in_training:
            module.training = True
    return source.found(fold)


def _signature(model: Any) -> str:
    """Signs the weights. Those that only float16 has rounded count as they were saved."""
    samples = [sample_of(parameter) for parameter in model.parameters()]
    as_saved = _before_float16(model) if model.dtype == torch.float16 else {}
    return signature(as_saved.get(sample, sample) for sample in samples)


def _before_float16(model: Any) -> dict[bytes, bytes]:
    """Maps the sample of each saved tensor in float16 to its sample as it was saved."""
    revision = getattr(model.config, "_commit_hash", None)
    with suppress(OSError, Refusal):  # a model need not have files
        config = transformers.utils.cached_file(
            model.name_or_path, "config.json", revision=revision, local_files_only=True
        )
        weights = Weights(Path(config or "").parent)
        tensors = map(weights.read_unchecked, weights.names())
        return {sample_of(tensor.half()): sample_of(tensor) for tensor in tensors}
    return {}


def _prompts(model: Any, tokenizer: Any) -> list[list[int]]:
    """Encodes the shipped calibration prompts as this model expects them."""
    try:
        if tokenizer is None:
            tokenizer = transformers.AutoTokenizer.from_pretrained(model.name_or_path)
        if not tokenizer("a", add_special_tokens=False)["input_ids"]:
            raise ValueError("it has no vocabulary")
    except (OSError, ValueError) as error:
        raise Refusal(
            "This model must first fit a forecaster, and its tokenizer can't be found "
            f"({first_line(error)[:80]}). Give folded_cache tokenizer=…"
        ) from None

    def encode(row: Row) -> list[int]:
        messages = row.conversation.messages()
        if system := row.settings.get("system"):
            messages.insert(0, {"role": "system", "content": system})
        if row.settings.get("raw") or not tokenizer.chat_template:
            return list(tokenizer("\n\n".join(each["content"] for each in messages))["input_ids"])
        try:
            return list(
                tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
            )
        except TemplateError as error:  # such as one that takes no system message
            raise Refusal(first_line(error)) from None

    return shipped_prompts(encode, _positions(model) - ANSWER_TOKENS)


def _positions(model: Any) -> int:
    return int(getattr(model.config, "max_position_embeddings", limits.PROMPT_TOKENS))


class _Decoder:
    """Runs the model for calibration, which keeps the keys and values itself."""

    def __init__(self, model: Any) -> None:
        listed = model.generation_config.eos_token_id
        self._model = model
        self.end_ids = frozenset([listed] if isinstance(listed, int) else listed or ())
        self.positions = _positions(model)

    def prefill(self, ids: list[int], attend: Attend, start: int = 0) -> Tensor:
        return self._logits([ids], [list(range(start, start + len(ids)))], attend)

    def decode(self, ids: list[int], positions: list[int], attend: Attend) -> Tensor:
        return self._logits([[id_] for id_ in ids], [[each] for each in positions], attend)

    def _logits(self, ids: list[list[int]], positions: list[list[int]], attend: Attend) -> Tensor:
        given, placed = torch.tensor([ids, positions], device=self._model.device)
        relay = _Relay(attend)
        output = self._model(given, position_ids=placed, cache=relay, logits_to_keep=1)
        if not relay.attended:
            raise CantFold("the model's attention doesn't read its cache in the usual way")
        return output.logits[:, -1]


class _Relay(transformers.DynamicCache):  # type: ignore[misc]
    """A cache that stores nothing, and hands each layer's attention to `attend`."""

    def __init__(self, attend: Attend) -> None:
        super().__init__()
        self._attend = attend
        self.attended = False

    def update(
        self, keys: Tensor, values: Tensor, layer_idx: int, *_: Any, **__: Any
    ) -> tuple[Tensor, Tensor]:
        return marked(keys, partial(self._relay, layer_idx)), values

    def _relay(self, layer_idx: int, call: AttentionCall) -> Attended:
        call.check()
        self.attended = True
        queries = call.scaled_queries().transpose(1, 2)
        keys, values = call.keys.transpose(1, 2), call.values.transpose(1, 2)
        rows = (part.flatten(0, 1) for part in (queries, keys, values))
        return self._attend(layer_idx, *rows).view(queries.shape).to(queries.dtype), None
