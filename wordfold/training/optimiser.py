"""Muon for the adapter's matrices. torch's own takes no stacks and needs fast bfloat16."""

import torch
from torch import Tensor

# The quintic Newton-Schulz coefficients published with Muon (Keller Jordan and others, 2024).
_A, _B, _C = 3.4445, -4.7750, 2.0315


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring every singular value near 1, so that rare directions learn as fast as common ones."""
    tall = matrices.shape[-2] > matrices.shape[-1]
    x = matrices.mT if tall else matrices
    x = x / (x.norm(dim=(-2, -1), keepdim=True) + 1e-12)
    for _ in range(4):
        gram = x @ x.mT
        x = _A * x + (_B * gram + _C * gram @ gram) @ x
    return x.mT if tall else x


@torch.no_grad()
def muon_step(parameter: Tensor, momentum: Tensor, rate: float) -> None:
    """Move each entry by about `rate`."""
    assert parameter.grad is not None
    momentum.lerp_(parameter.grad, 0.1)
    direction = orthogonalise(parameter.grad.lerp(momentum, 0.9))
    parameter.sub_(direction, alpha=rate * max(parameter.shape[-2:]) ** 0.5)
