from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from wordfold.model.architecture import Architecture, Biases
from wordfold.model.family import register_family
from wordfold.model.kernels import Kernel
from wordfold.model.layer import Layer
from wordfold.model.weights import Weights


@register_family("qwen3", "Qwen3, which normalises each head's query and key")
class Qwen3Layer(Layer):
    def __init__(self, arch: Architecture, weights: Weights, prefix: str, kernel: Kernel) -> None:
        super().__init__(arch, weights, prefix, kernel)
        q_norm = weights.read(f"{prefix}self_attn.q_norm.weight", arch.head_dim)
        k_norm = weights.read(f"{prefix}self_attn.k_norm.weight", arch.head_dim)
        by_head = [q_norm.expand(arch.heads, -1), k_norm.expand(arch.kv_heads, -1)]
        self.head_norm = (
            torch.cat(by_head).float().to(kernel.device)
        )  # [heads + kv_heads, head_dim]

    @staticmethod
    def biases(config: Any) -> Biases:
        return Biases(qkv=config.attention_bias, out=config.attention_bias)

    def before_rotation(self, qk: Tensor) -> Tensor:
        return F.rms_norm(qk, (self.arch.head_dim,), eps=self.arch.norm_eps) * self.head_norm
