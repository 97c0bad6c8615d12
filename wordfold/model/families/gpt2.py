import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from wordfold.model.architecture import Architecture, Biases, TensorNames
from wordfold.model.family import register_family
from wordfold.model.kernels import Kernel, Linear
from wordfold.model.layer import Layer, Norm
from wordfold.model.rowwise import Rotation
from wordfold.model.weights import Weights


@register_family("gpt2", "GPT-2, which adds a learned vector for each position")
class Gpt2Layer(Layer):
    def __init__(self, arch: Architecture, weights: Weights, prefix: str, kernel: Kernel) -> None:
        def linear(name: str, inputs: int, outputs: int) -> Linear:
            transposed = weights.read(f"{prefix}{name}.weight", inputs, outputs)
            bias = weights.read(f"{prefix}{name}.bias", outputs)
            return kernel.pack(transposed.T, bias)

        self.arch = arch
        self.qkv = linear("attn.c_attn", arch.width, 3 * arch.width)
        self.out = linear("attn.c_proj", arch.width, arch.width)
        self.up = linear("mlp.c_fc", arch.width, arch.mlp_width)
        self.down = linear("mlp.c_proj", arch.mlp_width, arch.width)
        self.input_norm = self.read_norm(arch, weights, f"{prefix}ln_1", kernel)
        self.mlp_norm = self.read_norm(arch, weights, f"{prefix}ln_2", kernel)

    @classmethod
    def architecture(cls, config: Any) -> Architecture:
        head_dim = config.n_embd // config.n_head
        return Architecture(
            kind=config.model_type,
            layers=config.n_layer,
            width=config.n_embd,
            mlp_width=config.n_inner or 4 * config.n_embd,
            heads=config.n_head,
            kv_heads=config.n_head,
            head_dim=head_dim,
            vocabulary=config.vocab_size,
            positions=config.n_positions,
            norm_eps=config.layer_norm_epsilon,
            tied_head=config.tie_word_embeddings,
            biases=Biases(qkv=True, out=True, mlp=True),
            rope_frequencies=torch.zeros(head_dim // 2),  # nothing is rotated
        )

    @staticmethod
    def unsupported(config: Any) -> str | None:
        if config.activation_function not in ("gelu_new", "gelu_pytorch_tanh"):
            return f"activation_function {config.activation_function!r}"
        if not config.scale_attn_weights:
            return "scale_attn_weights turned off"
        flags = ("scale_attn_by_inverse_layer_idx", "add_cross_attention")
        return next((flag for flag in flags if getattr(config, flag, None)), None)

    @staticmethod
    def tensor_names(weights: Weights) -> TensorNames:
        body = "" if "wte.weight" in weights else "transformer."  # OpenAI's own files have none
        return TensorNames(
            embeddings=f"{body}wte.weight",
            learned_positions=f"{body}wpe.weight",
            layers=f"{body}h",
            final_norm=f"{body}ln_f",
            last_matrix="mlp.c_proj.weight",
            needless=(".attn.bias", ".attn.masked_bias"),  # the causal mask
        )

    @staticmethod
    def read_norm(arch: Architecture, weights: Weights, name: str, kernel: Kernel) -> Norm:
        weight, bias = (
            weights.read(f"{name}.{part}", arch.width).float().to(kernel.device)
            for part in ("weight", "bias")
        )
        return lambda x: F.layer_norm(x, (arch.width,), weight, bias, arch.norm_eps)

    def project(
        self, x: Tensor, rotation: Rotation, adjust: Callable[[Tensor], Tensor] | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        qkv = self.qkv(self.input_norm(x)).view(len(x), -1, self.arch.head_dim)
        q, k, v = (adjust(qkv) if adjust else qkv).chunk(3, 1)
        return q, k, v

    def finish(self, x: Tensor, attended: Tensor) -> Tensor:
        x = x + self.out(attended)
        return x + self.down(_gelu(self.up(self.mlp_norm(x))))


def _gelu(x: Tensor) -> Tensor:
    """Spelled out, since torch's own rounds otherwise and GPT-2's logits magnify that."""
    return 0.5 * x * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
