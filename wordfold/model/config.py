"""Reads a model's config, and refuses by name whatever the forward pass doesn't implement."""

import json
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig
from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

from wordfold.base.errors import Refusal, first_line
from wordfold.model.architecture import Architecture
from wordfold.model.family import FAMILIES

ROPE_TYPES = ("default", "linear", "llama3", "yarn")


def read_config(folder: Path, name: str) -> Architecture:
    stated = _read_json(folder / "config.json", name)
    if stated.get("model_type") not in FAMILIES:
        raise Refusal(
            f"Unsupported model {name}: its model_type is {stated.get('model_type')!r}, "
            f"and Wordfold runs {', '.join(FAMILIES)}."
        )
    try:
        config = AutoConfig.for_model(**stated)
    except Exception as error:
        raise Refusal(f"The config of {name} is not valid: {first_line(error)}") from error
    if feature := _unsupported(config):
        raise Refusal(f"Unsupported model {name}: Wordfold doesn't implement {feature}.")
    head_dim = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    frequencies, scale = _rope(config, head_dim)
    generation = folder / "generation_config.json"
    listed = [stated, _read_json(generation, name) if generation.exists() else {}]
    return Architecture(
        kind=config.model_type,
        layers=config.num_hidden_layers,
        width=config.hidden_size,
        mlp_width=config.intermediate_size,
        heads=config.num_attention_heads,
        kv_heads=config.num_key_value_heads,
        head_dim=head_dim,
        vocabulary=config.vocab_size,
        positions=config.max_position_embeddings,
        norm_eps=config.rms_norm_eps,
        tied_head=config.tie_word_embeddings,
        biases=FAMILIES[config.model_type].run.biases(config),
        rope_frequencies=frequencies,
        rope_scale=scale,
        end_ids=frozenset(id_ for source in listed for id_ in _end_ids(source)),
    )


def _read_json(path: Path, name: str) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except FileNotFoundError:
        raise Refusal(f"The model {name} has no {path.name}.") from None
    except (ValueError, TypeError):
        raise Refusal(f"{path} is damaged: delete it and download the model again.") from None


def _end_ids(config: dict[str, Any]) -> list[int]:
    listed = config.get("eos_token_id")
    return [listed] if isinstance(listed, int) else listed or []


def _unsupported(config: Any) -> str | None:
    rope = config.rope_parameters
    if rope.get("rope_type", "default") not in ROPE_TYPES:
        return f"rope_type {rope['rope_type']!r}"
    if config.hidden_act not in ("silu", "swish"):
        return f"hidden_act {config.hidden_act!r}"
    if rope.get("partial_rotary_factor", 1) != 1:
        return "partial_rotary_factor"
    if "sliding_attention" in (getattr(config, "layer_types", None) or []):
        return "sliding_window attention (use_sliding_window)"
    flags = ("quantization_config", "rope_interleaved")
    return next((flag for flag in flags if getattr(config, flag, None)), None)


def _rope(config: Any, head_dim: int) -> tuple[torch.Tensor, float]:
    """The angle per position, [head_dim / 2], and the factor on its cosine and sine."""
    kind = config.rope_parameters.get("rope_type", "default")
    if kind != "default":
        return ROPE_INIT_FUNCTIONS[kind](config)
    exponents = torch.arange(0, head_dim, 2).float() / head_dim
    return 1.0 / config.rope_parameters["rope_theta"] ** exponents, 1.0
