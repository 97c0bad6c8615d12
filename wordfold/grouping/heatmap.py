"""Attention as a matrix small enough to send and to draw."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from wordfold.schema.result import Attention

MOST_CELLS = 256  # a side


def heatmap(attention: Tensor, masked: bool) -> Attention:
    """A block shows its strongest weight, so that no relation fades. The masked future is null."""
    block = math.ceil(len(attention) / MOST_CELLS)
    cells = F.max_pool2d(attention[None], block, ceil_mode=True)[0]
    weights: list[list[Any]] = torch.round(cells.double(), decimals=5).tolist()
    if masked:
        weights = [row[: i + 1] + [None] * (len(row) - i - 1) for i, row in enumerate(weights)]
    return {"masked": masked, "block": block, "weights": weights}
