"""Forecasts what any later turn will need, from the text alone."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wordfold.fold.cache.forecast.features import Features, nearness

_LENGTHS, _PLACE_FEATURES = 2, 3
_WIDTH = (
    5  # of a convolution, in tokens. Each one's lie three times as far apart as the last one's.
)
_SCALE = 4  # which brings a feature to a size of about one


class Encoding(NamedTuple):
    shared: Tensor  # [tokens, channels], for all heads
    own: Tensor  # [heads, tokens, features]


class Readout(nn.Module):
    """Gives some numbers for each head and token. Until it is fitted, they are zero."""

    def __init__(self, heads: int, channels: int, features: int, outputs: int) -> None:
        super().__init__()
        self.shared = nn.Parameter(torch.zeros(outputs, heads, channels))
        self.own = nn.Parameter(torch.zeros(heads, features, outputs))
        self.bias = nn.Parameter(torch.zeros(outputs, heads, 1))

    def forward(self, encoding: Encoding) -> Tensor:
        """Returns [outputs, heads, tokens]."""
        own = (encoding.own @ self.own).permute(2, 0, 1)
        return self.shared @ encoding.shared.T + own + self.bias


class DocumentForecast(nn.Module):
    """Reads each token's values and the lengths of its keys.

    It sees only a token's neighbours and how near the end is, so it can read a text in chunks.
    """

    usual: Tensor

    def __init__(self, heads: int, head_dim: int, rank: int, channels: int, depth: int) -> None:
        super().__init__()
        self.own_features = _LENGTHS + rank
        self.shared_channels = 2 * channels + _PLACE_FEATURES
        self.directions = nn.Parameter(0.1 * torch.randn(heads, head_dim, rank))
        self.dropout = nn.Dropout(0.2)
        self.mix = nn.Linear(heads * self.own_features, channels)
        self.convolutions = nn.ModuleList(
            nn.Conv1d(channels, channels, _WIDTH, padding="same", dilation=3**level)
            for level in range(depth)
        )
        self.need = Readout(heads, self.shared_channels, self.own_features, 1)
        self.register_buffer("usual", torch.zeros(heads, 1, _LENGTHS))

    @torch.no_grad()
    def start_from(self, seen: list[Features], mean_need: Tensor) -> None:
        """Prepares for a fit: it forecasts each head's usual need."""
        self.usual = torch.cat([_log_lengths(each) for each in seen], 1).mean(1, keepdim=True)
        self.need.bias[0, :, 0] = mean_need.clamp_min(1e-9).log()

    def encode(self, seen: Features) -> Encoding:
        lengths = _log_lengths(seen) - self.usual
        own = _SCALE * torch.cat([lengths, seen.cosines(self.directions)], -1)
        here = F.gelu(self.mix(self.dropout(own.transpose(0, 1).flatten(1))))  # [tokens, channels]
        around = torch.zeros_like(here.T)
        for convolution in self.convolutions:
            around = around + F.gelu(convolution(here.T + around))
        shared = torch.cat([here, around.T, nearness(seen.distances_to_end())], 1)
        return Encoding(shared, own)

    def forward(self, seen: Features) -> Tensor:
        """Returns the log of the need: [heads, tokens]."""
        return self.need(self.encode(seen))[0]


def _log_lengths(seen: Features) -> Tensor:
    return torch.stack([seen.key_lengths, seen.value_lengths], -1).log()
