"""Format 1's risk model: how much joining each neighbouring pair would disturb the answer.

The `attention` rule divides a pair's attention share by this risk.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wordfold.merging.pair_features import AROUND, FEATURES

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
        """Log of the expected blame, from `describe_pairs` with its ids embedded."""
        sketches = self.sketch(F.normalize(embeddings, dim=-1)).flatten(1)
        return self.out(F.silu(self.hidden(torch.cat([sketches, features], 1))))[:, 0]

    def risks(self, ids: Tensor, embeddings: Tensor, features: Tensor) -> Tensor:
        """Blame understates rare disasters, such as a garbled name.

        So it is squared, and raised where even the commoner token of the pair is rare.
        """
        commoner = ids[:, AROUND.index(-1) : AROUND.index(0) + 1].amin(1)
        return (2 * self(embeddings, features)).exp() * (commoner + 1) ** 0.4
