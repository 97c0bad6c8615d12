"""Reads a model's config, and refuses by name whatever the forward pass doesn't implement."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig
from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

from wordfold.base.errors import Refusal, first_line

MODEL_TYPES = ("llama", "qwen2", "qwen3")
ROPE_TYPES = ("default", "linear", "llama3", "yarn")


@dataclass(frozen=True)
class Architecture:
    kind: str
    layers: int
    width: int
    mlp_width: int
    heads: int
    kv_heads: int
    head_dim: int
    vocabulary: int
    positions: int
    norm_eps: float
    tied_head: bool
    qkv_bias: bool
    out_bias: bool
    mlp_bias: bool
    rope_frequencies: torch.Tensor
    rope_scale: float
    end_ids: frozenset[int]


def read_config(folder: Path, name: str) -> Architecture:
    stated = _read_json(folder / "config.json", name)
    if stated.get("model_type") not in MODEL_TYPES:
        raise Refusal(
            f"Unsupported model {name}: its model_type is {stated.get('model_type')!r}, "
            f"and Wordfold runs {', '.join(MODEL_TYPES)}."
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
    attention_bias = config.model_type != "qwen2" and config.attention_bias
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
        qkv_bias=config.model_type == "qwen2" or attention_bias,
        out_bias=attention_bias,
        mlp_bias=config.model_type == "llama" and config.mlp_bias,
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
    kind = config.rope_parameters.get("rope_type", "default")
    if kind != "default":
        return ROPE_INIT_FUNCTIONS[kind](config)
    exponents = torch.arange(0, head_dim, 2).float() / head_dim
    return 1.0 / config.rope_parameters["rope_theta"] ** exponents, 1.0
