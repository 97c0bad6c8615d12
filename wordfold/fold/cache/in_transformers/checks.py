"""Refuses the models, and the ways of calling them, whose cache can't be folded."""

import traceback
from typing import Any

import transformers
from torch import Tensor

from wordfold.fold.cache.in_transformers.attention import CantFold

OTHER_ATTENTION = "the model's attention doesn't go through transformers' AttentionInterface"
_LAYER_KINDS = {"full_attention", "sliding_attention"}


def check_model(model: Any) -> None:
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
        raise CantFold(OTHER_ATTENTION)


def check_generation(tokens: int) -> None:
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
            raise CantFold(
                "a prompt must be read whole, or in the document fold's own chunks, "
                "so leave out prefill_chunk_size"
            )


def check_left_padding(is_real: Tensor, is_complete: bool) -> None:
    """`is_real` is [batch, positions]. A row of a prompt that goes on may be all padding so far."""
    has_gap = (is_real.long().diff() < 0).any()
    if has_gap or (is_complete and not is_real[:, -1].all()):
        raise CantFold('a batch must be padded on the left (padding_side="left")')


def check_rotation(config: Any, positions: int) -> None:
    """Refuses a length at which the model would rotate one chunk's keys unlike another's."""
    given = getattr(config, "rope_parameters", None) or {}
    for rope in [given, *(each for each in given.values() if isinstance(each, dict))]:
        kind = rope.get("rope_type", "")
        if kind == "longrope":
            most = rope["original_max_position_embeddings"]
        elif "dynamic" in kind:
            most = config.max_position_embeddings
        else:
            continue
        if positions > most:
            raise CantFold(
                f"the model's rotary positions ({kind}) change after {most:,} tokens, so it "
                f'can\'t read {positions:,} in chunks. Use fold="cache"'
            )
