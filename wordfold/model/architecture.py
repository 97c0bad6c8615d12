"""A model's sizes and switches, as the forward pass needs them."""

from dataclasses import dataclass

from torch import Tensor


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
