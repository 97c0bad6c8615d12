"""Gradients for the CPU's packed matrix products."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from wordfold.model.kernels import Kernel, Linear
from wordfold.model.rowwise import Rowwise


class _PackedProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, product: Linear, transposed: Linear) -> Tensor:
        ctx.transposed = transposed
        return product(x)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return ctx.transposed(gradients[0].contiguous()), None, None


def differentiable(kernel: Kernel) -> Kernel:
    """Packed products have no gradient, but a frozen matrix's is a product with its transpose."""

    def pack(weight: Tensor, bias: Tensor | None) -> Linear:
        product, transposed = kernel.pack(weight, bias), kernel.pack(weight.T.contiguous(), None)
        return lambda x: _PackedProduct.apply(x, product, transposed)

    return replace(kernel, pack=pack, rowwise=Rowwise()) if "packed" in kernel.name else kernel
