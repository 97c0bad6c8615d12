"""What a layer does to each row between its products: in torch, and compiled for the CPU."""

from functools import cached_property
from importlib import import_module
from types import ModuleType

import torch
import torch.nn.functional as F
from torch import Tensor

Rotation = tuple[Tensor, Tensor]  # cosines and signed sines, each [positions, 1, head_dim]


class Rowwise:
    """For any device, and with gradients."""

    def rms_norm(self, x: Tensor, weight: Tensor, eps: float) -> Tensor:
        if not x.is_cpu:
            return F.rms_norm(x, x.shape[-1:], weight, eps)
        # torch has no fused form for the CPU, and this takes half the operations of its own.
        width, length = x.shape[-1], torch.linalg.vector_norm(x, dim=-1, keepdim=True)
        mean_square = torch.addcmul(torch.tensor(eps), length, length, value=1 / width)  # plus eps
        return x * mean_square.rsqrt_() * weight

    def rotated(self, qk: Tensor, heads: int, rotation: Rotation) -> tuple[Tensor, Tensor]:
        """The queries, which are the first `heads` of [positions, heads, head_dim], and keys."""
        (cos, sin), swapped_halves = rotation, qk.roll(qk.shape[-1] // 2, -1)
        qk = torch.addcmul(qk * cos, swapped_halves, sin)
        return qk[:, :heads], qk[:, heads:]

    def gated(self, both: Tensor) -> Tensor:
        gate, up = both.chunk(2, -1)
        return F.silu(gate) * up


class CompiledRowwise(Rowwise):
    """Each product pushes torch's code out of the CPU's caches, so one small call beats several."""

    @cached_property
    def _loops(self) -> ModuleType:
        return import_module("wordfold.model.compiled.rows")

    def rms_norm(self, x: Tensor, weight: Tensor, eps: float) -> Tensor:
        return torch.from_numpy(self._loops.rms_norm(x.contiguous().numpy(), weight.numpy(), eps))

    def rotated(self, qk: Tensor, heads: int, rotation: Rotation) -> tuple[Tensor, Tensor]:
        cos, sin = rotation
        q, k = self._loops.rotated(qk.numpy().copy(), heads, cos.numpy(), sin.numpy())
        return torch.from_numpy(q), torch.from_numpy(k)

    def gated(self, both: Tensor) -> Tensor:
        return torch.from_numpy(self._loops.gated(both.numpy()))
