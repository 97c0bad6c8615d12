"""Predicts how much joining each neighbouring pair would disturb the answer.

The `attention` rule divides a pair's attention share by this risk.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from demo.core.pair_features import AROUND, FEATURES

CROWDING = 1.0  # see grouping.by_score
_SKETCH = 8


class RiskModel(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        inputs = len(AROUND) * _SKETCH + FEATURES
        self.sketch = nn.Linear(width, _SKETCH, bias=False)
        self.hidden = nn.Linear(inputs, 64)
        self.out = nn.Linear(64, 1)
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.out.bias)

    def forward(self, embeddings: Tensor, features: Tensor) -> Tensor:
        """Log risk, from `describe_pairs` with its ids embedded. 0 is an average pair."""
        sketches = self.sketch(F.normalize(embeddings, dim=-1)).flatten(1)
        return self.out(F.silu(self.hidden(torch.cat([sketches, features], 1))))[:, 0]
