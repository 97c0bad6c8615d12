"""One decoder layer, with fused projections. Its input is flat: [positions, width]."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from wordfold.model import llama_config
from wordfold.model.architecture import Architecture, Biases, TensorNames
from wordfold.model.kernels import Kernel, Linear
from wordfold.model.rowwise import Rotation
from wordfold.model.weights import Weights

Norm = Callable[[Tensor], Tensor]


def rotation_at(arch: Architecture, positions: Tensor, device: str) -> Rotation:
    """RoPE turns each head's first half against its second, so the first sines are negated."""
    angles = positions.cpu().float()[:, None, None] * arch.rope_frequencies
    cos, sin = angles.cos() * arch.rope_scale, angles.sin() * arch.rope_scale
    return torch.cat([cos, cos], -1).to(device), torch.cat([-sin, sin], -1).to(device)


class Layer:
    """A family is Llama's by default. Each overrides only where it differs.

    Training compiles `project` and `finish`, so they must hold tensor operations alone.
    """

    def __init__(self, arch: Architecture, weights: Weights, prefix: str, kernel: Kernel) -> None:
        def fused(outputs: dict[str, int], inputs: int, biased: bool) -> Linear:
            """Several projections of one input as one product. `outputs` has their sizes."""
            matrices, biases = [], []
            for name, size in outputs.items():
                matrices.append(weights.read(f"{prefix}{name}.weight", size, inputs))
                if biased:
                    biases.append(weights.read(f"{prefix}{name}.bias", size))
            return kernel.pack(torch.cat(matrices), torch.cat(biases) if biased else None)

        self.arch, self.rowwise = arch, kernel.rowwise
        width, mlp = arch.width, arch.mlp_width
        q, kv = arch.heads * arch.head_dim, arch.kv_heads * arch.head_dim
        qkv = {"self_attn.q_proj": q, "self_attn.k_proj": kv, "self_attn.v_proj": kv}
        self.qkv = fused(qkv, width, arch.biases.qkv)
        self.out = fused({"self_attn.o_proj": width}, q, arch.biases.out)
        # The gate and what it scales, in one product.
        self.up = fused({"mlp.gate_proj": mlp, "mlp.up_proj": mlp}, width, arch.biases.mlp)
        self.down = fused({"mlp.down_proj": width}, mlp, arch.biases.mlp)
        self.input_norm = self.read_norm(arch, weights, f"{prefix}input_layernorm", kernel)
        self.mlp_norm = self.read_norm(arch, weights, f"{prefix}post_attention_layernorm", kernel)

    @classmethod
    def architecture(cls, config: Any) -> Architecture:
        """From the family's config in transformers."""
        return llama_config.architecture(config, cls.biases(config))

    @staticmethod
    def biases(config: Any) -> Biases:
        return Biases()

    @staticmethod
    def unsupported(config: Any) -> str | None:
        """The name of a switch in the config that this class doesn't implement."""
        return llama_config.unsupported(config)

    @staticmethod
    def tensor_names(weights: Weights) -> TensorNames:
        return TensorNames()

    @staticmethod
    def read_norm(arch: Architecture, weights: Weights, name: str, kernel: Kernel) -> Norm:
        weight = weights.read(f"{name}.weight", arch.width).float().to(kernel.device)
        return lambda x: kernel.rowwise.rms_norm(x, weight, arch.norm_eps)

    def before_rotation(self, qk: Tensor) -> Tensor:
        """The queries and then the keys, [positions, heads + kv_heads, head_dim]."""
        return qk

    def project(
        self, x: Tensor, rotation: Rotation, adjust: Callable[[Tensor], Tensor] | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Queries [positions, heads, head_dim]; keys and values [positions, kv_heads, head_dim]."""
        arch = self.arch
        qkv = self.qkv(self.input_norm(x))
        qkv = qkv.view(len(x), -1, arch.head_dim)  # [positions, heads + 2 * kv_heads, head_dim]
        if adjust:
            qkv = adjust(qkv)
        qk, v = qkv.split_with_sizes([arch.heads + arch.kv_heads, arch.kv_heads], 1)
        return *self.rowwise.rotated(self.before_rotation(qk), arch.heads, rotation), v

    def finish(self, x: Tensor, attended: Tensor) -> Tensor:
        """Add the attention's output and the MLP's to the residual stream."""
        x = x + self.out(attended)  # attended is [positions, heads * head_dim]
        return x + self.down(self.rowwise.gated(self.up(self.mlp_norm(x))))
