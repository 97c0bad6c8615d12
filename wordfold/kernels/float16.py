"""Tells which weights can be stored in float16 at no more cost than its usual rounding."""

import torch
from torch import Tensor

_LARGEST = torch.finfo(torch.float16).max
_SMALLEST = torch.finfo(torch.float16).smallest_normal  # below it, digits are lost
_WIDER_TYPES = (torch.bfloat16, torch.float32, torch.float64)
_GLANCE = 16  # numbers at the start of a row, which nearly always show that it is not faint


def is_in_range(tensor: Tensor) -> bool:
    """Says whether the tensor's largest number neither overflows nor is too small to keep."""
    if tensor.dtype not in _WIDER_TYPES or not tensor.numel():
        return True
    lowest, highest = tensor.aminmax()
    size = float(torch.maximum(-lowest, highest))
    return size == 0 or _SMALLEST <= size <= _LARGEST


def loses_a_channel(matrix: Tensor) -> bool:
    """Says whether a whole row or column is too small to keep. A later weight may magnify it."""
    return matrix.dtype in _WIDER_TYPES and (_loses_a_row(matrix) or _loses_a_row(matrix.T))


def _loses_a_row(matrix: Tensor) -> bool:
    doubtful = matrix[matrix[:, :_GLANCE].abs().amax(1) < _SMALLEST]
    faint = doubtful[doubtful.abs().amax(1) < _SMALLEST]
    return not torch.equal(faint.half().to(faint.dtype), faint)
