"""Two controls for the cache fold: SnapKV (Li and others, 2024) and Ada-KV (Feng and others, 2024).

The prompt's last tokens vote, with their attention, for the tokens that each head keeps.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from wordfold.fold.cache.reading import Reading

_POOLINGS: dict[str, Callable[..., Tensor]] = {"mean": F.avg_pool1d, "max": F.max_pool1d}
_SAFEGUARD = 0.2  # Ada-KV's: the share of its own budget that no head can lose to another


class Voting(NamedTuple):
    window: int  # how many of the last tokens vote
    pooling: str  # how a token's votes spread to its neighbours
    width: int  # of that pooling, in tokens


# Each was chosen on the tune half of English XQuAD.
VOTING = {"snapkv": Voting(16, "max", 5), "ada-snapkv": Voting(16, "max", 5)}


def votes(reading: Reading, voting: Voting, budget: int) -> Tensor:
    """Scores each head's tokens, as [heads, tokens]. Those that it must keep score infinity.

    A head keeps the window itself. If that would fill its `budget` of slots, it keeps only the
    latest tokens, in half of them, and the whole window still votes.
    """
    latest = voting.window if voting.window < budget else max(1, budget // 2)
    by_layer = [weights[:, :, -voting.window :].mean((1, 2)) for weights in reading.attention()]
    earlier = torch.cat(by_layer)[:, :-latest].cpu()
    pooled = _POOLINGS[voting.pooling](earlier, voting.width, 1, voting.width // 2)
    return F.pad(pooled, (0, latest), value=torch.inf)


def safeguarded(scores: Tensor, budget: int) -> Tensor:
    """Makes each head's best tokens safe, before a layer's heads compete for its slots."""
    best = scores.topk(int(_SAFEGUARD * budget), dim=1).indices
    return scores.scatter(1, best, torch.inf)
