"""Two controls for the cache fold: SnapKV (Li and others, 2024) and Ada-KV (Feng and others, 2024).

The prompt's last tokens vote, with their attention, for the tokens that each head keeps.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from wordfold.fold.cache.reading import Reading

# Chosen on the tune half of English XQuAD, where every pooling of the votes did harm.
WINDOW = 24
_SAFEGUARD = 0.2  # Ada-KV's: the share of its own budget that no head can lose to another


def votes(reading: Reading, budget: int) -> Tensor:
    """Scores each head's tokens, as [heads, tokens]. Those that it must keep score infinity.

    A head keeps the window itself. If that would take over half its `budget` of slots, it keeps
    only the latest tokens, and the whole window still votes.
    """
    latest = max(1, min(WINDOW, budget // 2))
    by_layer = [weights[:, :, -WINDOW:].mean((1, 2)) for weights in reading.attention()]
    earlier = torch.cat(by_layer)[:, :-latest].cpu()
    return F.pad(earlier, (0, latest), value=torch.inf)


def safeguarded(scores: Tensor, budget: int) -> Tensor:
    """Makes each head's best tokens safe, before a layer's heads compete for its slots."""
    best = scores.topk(int(_SAFEGUARD * budget), dim=1).indices
    return scores.scatter(1, best, torch.inf)
