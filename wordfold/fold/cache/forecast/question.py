"""Forecasts what the answer will need, from where the question's last tokens looked."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wordfold.fold.cache.forecast.features import Features, nearness

_NEAR, _FAR, _NEIGHBOURS = 7, 31, 9  # widths, in tokens
_KINDS, _OWN_FEATURES, _PLACE_FEATURES = 3, 5, 5


class QuestionForecast(nn.Module):
    """A few channels that all heads share say which stretch matters. Each head adds what it saw.

    The numbers in `forward` only bring each feature to a size of about one.
    """

    usual: Tensor
    deviation: Tensor

    def __init__(self, heads: int, head_dim: int, channels: int) -> None:
        super().__init__()
        self.dropout = nn.Dropout(0.4)
        self.mix = nn.Linear((_KINDS + 1) * heads, channels)
        self.near = nn.Conv1d(channels, channels, _NEAR, padding="same")
        self.far = nn.Conv1d(channels, channels, _FAR, padding="same", groups=channels)
        self.contest = nn.Linear(2 * channels, channels)
        self.out = nn.Linear(4 * channels + _PLACE_FEATURES, heads)
        self.own = nn.Parameter(torch.zeros(_OWN_FEATURES, heads, 1))
        self.direction = nn.Parameter(torch.zeros(heads, head_dim, 1))  # of the values in demand
        self.register_buffer("usual", torch.zeros(_KINDS * heads, 1))
        self.register_buffer("deviation", torch.ones(_KINDS * heads, 1))

    @torch.no_grad()
    def start_from(self, seen: list[Features], mean_need: Tensor) -> None:
        """Prepares for a fit: it forecasts each head's usual need, more where the window looked."""
        roots = torch.cat([_roots(each) for each in seen], 1)
        self.usual = roots.mean(1, keepdim=True)
        self.deviation = roots.std(1, keepdim=True) + 0.01
        self.out.weight.zero_()
        self.out.bias.copy_(mean_need.clamp_min(1e-9).log() - 1)
        self.own[0] = 0.5

    def forward(self, seen: Features) -> Tensor:
        """Returns the log of the need: [heads, tokens]."""
        assert seen.attention is not None
        by_value = 4 * seen.cosines(self.direction)[..., 0]
        features = torch.cat([(_roots(seen) - self.usual) / self.deviation, by_value.detach() / 2])
        here = self.mix(self.dropout(0.3 * features.T))  # [tokens, channels]
        near = F.gelu(self.near(F.gelu(here).T))
        around = torch.cat([near, F.gelu(self.far(near))]).T
        # Against the rest of the prompt, so that a long one's best stretch stands out as well.
        standing = (self.contest(around).log_softmax(0) + 4).clamp_min(-4) / 2
        shared = self.out(torch.cat([here, around, standing, _places(seen)], 1) / 2).T

        logs = ((seen.attention + 1e-8).log() + 12) / 4
        before = F.pad(logs[:1, :, :-1], (1, 0))  # a head that copies looks at the next token
        nearby = F.avg_pool1d(logs[:1], _NEIGHBOURS, 1, _NEIGHBOURS // 2, count_include_pad=False)
        return shared + 2 * (torch.cat([logs, before, nearby]) * self.own).sum(0) + by_value


def _roots(seen: Features) -> Tensor:
    assert seen.attention is not None
    return seen.attention.sqrt().sqrt().flatten(0, 1)


def _places(seen: Features) -> Tensor:
    """Describes the prompt's length and each token's distance from its end: [tokens, features]."""
    distances = seen.distances_to_end()
    length = distances[:1].expand_as(distances)
    logs = torch.stack([distances.log() - 3, length.log() - 4], 1)
    return torch.cat([logs, nearness(distances)], 1)
