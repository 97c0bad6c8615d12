"""Lets a cache have a long input read in chunks, without changing the model.

A model's head calls its decoder once, with all tokens. That call is passed to the cache among its
arguments, if the cache wants it. The head still sees every position, so its logits and its loss
come as usual. All other calls run as they did.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
import transformers
from torch import Tensor

from wordfold.fold.cache.in_transformers.attention import CantFold

_FOR_EACH_TOKEN = {"input_ids", "inputs_embeds", "position_ids", "token_type_ids"}
_JOINED = {"last_hidden_state", "hidden_states"}


@dataclass(frozen=True)
class DecoderCall:
    """What a model's head asks of its decoder."""

    decoder: Any
    arguments: dict[str, Any]
    as_usual: Callable[[], Any]  # runs the call in one piece

    @property
    def tokens(self) -> int:
        inputs = (self.arguments.get(name) for name in ("input_ids", "inputs_embeds"))
        return next((each.shape[1] for each in inputs if each is not None and each.dim() > 1), 0)

    def check(self, positions: int) -> None:
        """Refuses inputs that can't be cut. `positions` counts the cached tokens too."""
        for name, given in self.arguments.items():
            if name == "attention_mask" and given is not None:
                if not isinstance(given, Tensor) or given.shape[1:] != (positions,):
                    raise CantFold(
                        "to be read in chunks, the input needs an attention mask of the shape "
                        f"[batch, {positions}], or none"
                    )
            elif isinstance(given, Tensor) and given.dim() and name not in _FOR_EACH_TOKEN:
                raise CantFold(f"the input {name} can't be cut into chunks")

    def run(self, chunk: range) -> Any:
        """Runs the decoder on these tokens. The cache must hold all before them."""
        arguments: dict[str, Any] = self.arguments | {"return_dict": True}
        for name in _FOR_EACH_TOKEN:
            if arguments.get(name) is not None:
                arguments[name] = arguments[name][:, chunk.start : chunk.stop]
        if (mask := arguments.get("attention_mask")) is not None:
            unread = self.tokens - chunk.stop
            arguments["attention_mask"] = mask[:, : mask.shape[1] - unread]
        output = _call_module(self.decoder, **arguments)
        for name, part in output.items():
            if name not in _JOINED and not isinstance(part, transformers.Cache):
                raise CantFold(f"the output {name} can't be put together from chunks")
        return output

    def joined(self, outputs: list[Any]) -> Any:
        """Makes the chunks' outputs into the one that the head expects."""
        output = outputs[-1]
        output.last_hidden_state = torch.cat([each.last_hidden_state for each in outputs], 1)
        if output.hidden_states:
            layers = zip(*(each.hidden_states for each in outputs), strict=True)
            output.hidden_states = tuple(
                None if parts[0] is None else torch.cat(parts, 1) for parts in layers
            )
        wants_names = self.arguments.get("return_dict")
        if wants_names is None:
            wants_names = self.decoder.config.return_dict
        return output if wants_names else output.to_tuple()


class ChunkReader:
    """A cache that is handed the decoder's call, whenever it `wants_call`."""

    @property
    def wants_call(self) -> bool:
        raise NotImplementedError

    def read(self, call: DecoderCall) -> Any:
        raise NotImplementedError


def chunks_of(tokens: int, size: int) -> list[range]:
    """Cuts from the end, so that padding on the left moves no cut. The first takes the rest."""
    cuts = range(size + tokens % size, tokens, size)
    return list(map(range, [0, *cuts], [*cuts, tokens]))


def _call_module(model: Any, /, *args: Any, **kwargs: Any) -> Any:
    return torch.nn.Module.__call__(model, *args, **kwargs)


def _call_model(model: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not isinstance(model, transformers.GenerationMixin):
        for given in (*args, *kwargs.values()):
            if isinstance(given, ChunkReader) and given.wants_call:
                names = inspect.signature(model.forward).parameters
                arguments = dict(zip(names, args, strict=False)) | kwargs
                as_usual = partial(_call_module, model, *args, **kwargs)
                return given.read(DecoderCall(model, arguments, as_usual))
    return _call_module(model, *args, **kwargs)


_model_class: Any = transformers.PreTrainedModel
_model_class.__call__ = _call_model
