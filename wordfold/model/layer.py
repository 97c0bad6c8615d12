"""One decoder layer, with fused projections. Its input is flat: [positions, width]."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from wordfold.model.architecture import Architecture
from wordfold.model.kernels import Kernel, Linear
from wordfold.model.weights import Weights

Rotation = tuple[Tensor, Tensor]


def rotation_at(arch: Architecture, positions: Tensor, device: str) -> Rotation:
    angles = positions.cpu().float()[:, None, None] * arch.rope_frequencies
    cos, sin = angles.cos() * arch.rope_scale, angles.sin() * arch.rope_scale
    return torch.cat([cos, cos], -1).to(device), torch.cat([-sin, sin], -1).to(device)


def rms_norm(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    if not x.is_cpu:
        return F.rms_norm(x, x.shape[-1:], weight, eps)
    # torch has no fused form for the CPU, and this takes half the operations of its own.
    width, length = x.shape[-1], torch.linalg.vector_norm(x, dim=-1, keepdim=True)
    return x * torch.addcmul(torch.tensor(eps), length, length, value=1 / width).rsqrt_() * weight


class Layer:
    def __init__(self, arch: Architecture, weights: Weights, index: int, kernel: Kernel) -> None:
        prefix = f"model.layers.{index}."

        def norm(name: str, size: int) -> Tensor:
            return weights.read(f"{prefix}{name}.weight", size).float()

        def fused(outputs: dict[str, int], inputs: int, biased: bool) -> Linear:
            matrices = [weights.read(f"{prefix}{n}.weight", o, inputs) for n, o in outputs.items()]
            biases = [weights.read(f"{prefix}{n}.bias", o) for n, o in outputs.items() if biased]
            return kernel.pack(torch.cat(matrices), torch.cat(biases) if biased else None)

        self.arch = arch
        width, mlp = arch.width, arch.mlp_width
        q, kv = arch.heads * arch.head_dim, arch.kv_heads * arch.head_dim
        qkv = {"self_attn.q_proj": q, "self_attn.k_proj": kv, "self_attn.v_proj": kv}
        self.qkv = fused(qkv, width, arch.qkv_bias)
        self.out = fused({"self_attn.o_proj": width}, q, arch.out_bias)
        self.gate_up = fused({"mlp.gate_proj": mlp, "mlp.up_proj": mlp}, width, arch.mlp_bias)
        self.down = fused({"mlp.down_proj": width}, mlp, arch.mlp_bias)
        self.input_norm = norm("input_layernorm", width).to(kernel.device)
        self.mlp_norm = norm("post_attention_layernorm", width).to(kernel.device)
        self.head_norm: Tensor | None = None
        if arch.kind == "qwen3":
            q_norm = norm("self_attn.q_norm", arch.head_dim).expand(arch.heads, -1)
            k_norm = norm("self_attn.k_norm", arch.head_dim).expand(arch.kv_heads, -1)
            self.head_norm = torch.cat([q_norm, k_norm]).to(kernel.device)

    def project(
        self, x: Tensor, rotation: Rotation, adjust: Callable[[Tensor], Tensor] | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Queries, keys and values, each [positions, heads, head_dim]."""
        arch = self.arch
        qkv = self.qkv(rms_norm(x, self.input_norm, arch.norm_eps)).view(len(x), -1, arch.head_dim)
        if adjust:
            qkv = adjust(qkv)
        qk, v = qkv.split_with_sizes([arch.heads + arch.kv_heads, arch.kv_heads], 1)
        if self.head_norm is not None:
            qk = F.rms_norm(qk, (arch.head_dim,), eps=arch.norm_eps) * self.head_norm
        cos, sin = rotation
        qk = torch.addcmul(qk * cos, qk.roll(arch.head_dim // 2, -1), sin)
        q, k = qk.split_with_sizes([arch.heads, arch.kv_heads], 1)
        return q, k, v

    def finish(self, x: Tensor, attended: Tensor) -> Tensor:
        """Add the attention's output and the MLP's to the residual stream."""
        x = x + self.out(attended)
        gate, up = self.gate_up(rms_norm(x, self.mlp_norm, self.arch.norm_eps)).chunk(2, -1)
        return x + self.down(F.silu(gate) * up)
