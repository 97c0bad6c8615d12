"""Forecasts a token's need in each head: the mean square of the attention that the answer gives it.

Stored forecasters depend on all that is computed here, so a change needs a new format.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wordfold.fold.cache.prompt_cache import PromptCache

_OPENING = 5  # the last queries: in a chat, the tokens that open the answer
_CHANNELS, _NEAR, _FAR, _NEIGHBOURS = 16, 7, 31, 9  # the last three are widths, in tokens
_DROPOUT = 0.4
_KINDS, _OWN_FEATURES, _PLACE_FEATURES = 3, 5, 5


class Features(NamedTuple):
    """About every token but the first, which is the attention sink and is never merged."""

    attention: Tensor  # [kinds, heads, tokens]: squared, from the window, its opening and its last
    values: Sequence[Tensor]  # each [some heads, tokens, head_dim], as the cache holds them
    lengths: Tensor  # [heads, tokens], of the values

    @classmethod
    def of(cls, whole: PromptCache) -> "Features":
        parts = []
        for weights in whole.attention():
            squares = weights.square_().sum(1)  # [heads, queries, tokens]
            kinds = squares.mean(1), squares[:, -_OPENING:].mean(1), squares[:, -1]
            parts.append(torch.stack(kinds))
        values = [layer[:, 1:] for layer in whole.values]
        lengths = torch.cat([torch.linalg.vector_norm(own, dim=-1) for own in _on_cpu(values)])
        return cls(torch.cat(parts, 1)[..., 1:].cpu(), values, lengths.clamp_min(1e-6))

    def spread(self) -> Tensor:
        """[heads]: how far a value typically lies from its head's mean."""
        mean = torch.cat([own.mean(1) for own in _on_cpu(self.values)])
        return (self.lengths.square().mean(1) - mean.square().sum(-1)).clamp_min(1e-12).sqrt()


class Forecaster(nn.Module):
    """A few channels that all heads share say which stretch matters. Each head adds what it saw.

    The numbers in `forward` only bring each feature to a size of about one.
    """

    usual: Tensor
    deviation: Tensor

    def __init__(self, heads: int, head_dim: int) -> None:
        super().__init__()
        self.digest = ""  # of its file, once it has one
        with torch.random.fork_rng([]):  # the user's own random numbers stay as they were
            torch.default_generator.manual_seed(0)
            self.mix = nn.Linear((_KINDS + 1) * heads, _CHANNELS)
            self.near = nn.Conv1d(_CHANNELS, _CHANNELS, _NEAR, padding="same")
            self.far = nn.Conv1d(_CHANNELS, _CHANNELS, _FAR, padding="same", groups=_CHANNELS)
            self.contest = nn.Linear(2 * _CHANNELS, _CHANNELS)
            self.out = nn.Linear(4 * _CHANNELS + _PLACE_FEATURES, heads)
        self.own = nn.Parameter(torch.zeros(_OWN_FEATURES, heads, 1))
        self.direction = nn.Parameter(torch.zeros(heads, head_dim, 1))  # of the values in demand
        self.register_buffer("usual", torch.zeros(_KINDS * heads, 1))
        self.register_buffer("deviation", torch.ones(_KINDS * heads, 1))

    @torch.no_grad()
    def start_from(self, seen: list[Features], mean_need: Tensor) -> None:
        """Before a fit: each head's usual need, raised where the window looked."""
        roots = torch.cat([_roots(each) for each in seen], 1)
        self.usual, self.deviation = roots.mean(1, True), roots.std(1, keepdim=True) + 0.01
        self.out.weight.zero_()
        self.out.bias.copy_(mean_need.clamp_min(1e-9).log() - 1)
        self.own[0] = 0.5

    def is_sound(self) -> bool:
        """Whether a fit can have left these weights: all finite, and no tensor all zeros."""
        tensors = self.state_dict().values()
        return all(tensor.isfinite().all() and tensor.any() for tensor in tensors)

    def forward(self, seen: Features) -> Tensor:
        """The log of the need, [heads, tokens]."""
        directions = self.direction.split([len(own) for own in seen.values])
        along = [own @ way for own, way in zip(_on_cpu(seen.values), directions, strict=True)]
        by_value = 4 * torch.cat(along)[..., 0] / seen.lengths
        features = torch.cat([(_roots(seen) - self.usual) / self.deviation, by_value.detach() / 2])
        here = self.mix(F.dropout(0.3 * features.T, _DROPOUT, self.training))  # [tokens, channels]
        near = F.gelu(self.near(F.gelu(here).T))
        around = torch.cat([near, F.gelu(self.far(near))]).T
        # Against the rest of the prompt, so that a long one's best stretch stands out as well.
        standing = (self.contest(around).log_softmax(0) + 4).clamp_min(-4) / 2
        shared = self.out(torch.cat([here, around, standing, _places(len(here))], 1) / 2).T

        logs = ((seen.attention + 1e-8).log() + 12) / 4
        before = F.pad(logs[:1, :, :-1], (1, 0))  # a head that copies looks at the next token
        nearby = F.avg_pool1d(logs[:1], _NEIGHBOURS, 1, _NEIGHBOURS // 2, count_include_pad=False)
        return shared + 2 * (torch.cat([logs, before, nearby]) * self.own).sum(0) + by_value


def _on_cpu(values: Sequence[Tensor]) -> Iterator[Tensor]:
    """Converts one part at a time, since a float32 copy of all would outweigh the cache."""
    return (part.to("cpu", torch.float32) for part in values)


def _roots(seen: Features) -> Tensor:
    return seen.attention.sqrt().sqrt().flatten(0, 1)


def _places(tokens: int) -> Tensor:
    """[tokens, features], of the prompt's length and each token's distance from its end."""
    back = torch.arange(tokens, 0, -1.0)
    length = back[:1].expand(tokens).log() - 4
    return torch.stack([back.log() - 3, length, 1 / back, (-back / 6).exp(), (-back / 24).exp()], 1)
