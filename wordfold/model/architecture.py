"""A model's sizes and switches, and how they are read from a Llama-like config."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

ROPE_TYPES = ("default", "linear", "llama3", "yarn")
_USUAL_WEIGHTS = (None, "model.safetensors", "model.safetensors.index.json")


@dataclass(frozen=True)
class Biases:
    """Which of a layer's projections have one."""

    qkv: bool = False
    out: bool = False
    mlp: bool = False


@dataclass(frozen=True)
class TensorNames:
    """Where a family keeps what lies outside its layers. The defaults are Llama's."""

    embeddings: str = "model.embed_tokens.weight"
    learned_positions: str | None = None
    layers: str = "model.layers"
    final_norm: str = "model.norm"
    last_matrix: str = "mlp.down_proj.weight"  # of a layer
    # Endings of what old exports store although the config fixes it.
    needless: tuple[str, ...] = ("rotary_emb.inv_freq",)


@dataclass(frozen=True)
class MemorySizes:
    persistent: int
    rows: int


@dataclass(frozen=True)
class Architecture:
    kind: str  # the config's model_type, which names its family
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
    biases: Biases
    rope_frequencies: Tensor  # [head_dim / 2]
    rope_scale: float = 1.0
    end_ids: frozenset[int] = frozenset()
    memory: MemorySizes | None = None


def llama_architecture(config: Any, biases: Biases) -> Architecture:
    head_dim = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    frequencies, scale = _rope(config, head_dim)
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
        biases=biases,
        rope_frequencies=frequencies,
        rope_scale=scale,
    )


def llama_unsupported(config: Any) -> str | None:
    rope = config.rope_parameters
    if rope.get("rope_type", "default") not in ROPE_TYPES:
        return f"rope_type {rope['rope_type']!r}"
    if config.hidden_act not in ("silu", "swish"):
        return f"hidden_act {config.hidden_act!r}"
    if rope.get("partial_rotary_factor", 1) != 1:
        return "partial_rotary_factor"
    return "rope_interleaved" if getattr(config, "rope_interleaved", None) else None


def unsupported_anywhere(config: Any) -> str | None:
    """Names a key that transformers obeys in every family's config, and that Wordfold doesn't."""
    keys = vars(config)
    if not keys.get("is_causal", True):
        return "attention to later tokens (is_causal is not true)"
    for key in ("quantization_config", "per_layer_config", "kv_sharing_modes"):
        if keys.get(key):
            return key
    if keys.get("transformers_weights") not in _USUAL_WEIGHTS:
        return "transformers_weights"
    if layer_types := keys.get("layer_types"):
        if "sliding_attention" in layer_types:
            return "sliding_window attention (use_sliding_window)"
        others = [kind for kind in layer_types if kind != "full_attention"]
        return f"layer_types {others[0]!r}" if others else None
    # Without layer_types, transformers' cache forgets whatever lies outside such a window.
    positions = keys.get("max_position_embeddings") or keys["n_positions"]
    for key in ("sliding_window", "attention_chunk_size"):
        if isinstance(keys.get(key), int) and keys[key] < positions:
            return key
    return None


def _rope(config: Any, head_dim: int) -> tuple[torch.Tensor, float]:
    """The angle per position, [head_dim / 2], and the factor on its cosine and sine."""
    kind = config.rope_parameters.get("rope_type", "default")
    if kind != "default":
        # These take seconds to import, and most models do without them.
        from transformers import AutoConfig
        from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

        return ROPE_INIT_FUNCTIONS[kind](AutoConfig.for_model(**vars(config)))
    exponents = torch.arange(0, head_dim, 2).float() / head_dim
    return 1.0 / config.rope_parameters["rope_theta"] ** exponents, 1.0
