"""What a forecaster is shown of a cache."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from wordfold.fold.cache.prompt_cache import PromptCache

_OPENING = 5  # the last queries: in a chat, the tokens that open the answer
_SHORTEST = 1e-6  # of a key or a value


class Features(NamedTuple):
    """About every token but the first, which is the attention sink and is never merged."""

    values: Sequence[Tensor]  # each [some heads, tokens, head_dim], as the cache holds them
    value_lengths: Tensor  # [heads, tokens]
    key_lengths: Tensor
    # [kinds, heads, tokens]: squared, from the window, from its opening and from its last token.
    attention: Tensor | None  # None before the question

    @classmethod
    def of(cls, whole: PromptCache, sees_question: bool, device: str = "cpu") -> "Features":
        keys = [layer[:, 1:] for layer in whole.keys]
        values = [layer[:, 1:] for layer in whole.values]
        attention = _squared_attention(whole).to(device) if sees_question else None
        return cls(values, _lengths(values, device), _lengths(keys, device), attention)

    def spread(self) -> Tensor:
        """Returns how far a value typically lies from its head's mean: [heads]."""
        mean = torch.cat([own.mean(1) for own in self._float_values()])
        variance = self.value_lengths.square().mean(1) - mean.square().sum(-1)
        return variance.clamp_min(_SHORTEST**2).sqrt()

    def cosines(self, directions: Tensor) -> Tensor:
        """Projects each value's unit vector on its head's `directions`, [heads, head_dim, some]."""
        ways = directions.split([len(own) for own in self.values])
        along = [own @ way for own, way in zip(self._float_values(), ways, strict=True)]
        return torch.cat(along) / self.value_lengths[..., None]

    def distances_to_end(self) -> Tensor:
        """Counts back from the last token, which has 1."""
        tokens = self.value_lengths.shape[1]
        return torch.arange(tokens, 0, -1.0, device=self.value_lengths.device)

    def _float_values(self) -> Iterator[Tensor]:
        """Converts one part at a time, since a float32 copy of all would outweigh the cache."""
        return (part.to(self.value_lengths.device, torch.float32) for part in self.values)


def nearness(distances: Tensor) -> Tensor:
    """Says at three scales how near each token is to the end: [tokens, 3]."""
    return torch.stack([1 / distances, (-distances / 6).exp(), (-distances / 24).exp()], 1)


def _lengths(parts: Sequence[Tensor], device: str) -> Tensor:
    lengths = [torch.linalg.vector_norm(part.to(device, torch.float32), dim=-1) for part in parts]
    return torch.cat(lengths).clamp_min(_SHORTEST)


def _squared_attention(whole: PromptCache) -> Tensor:
    layers = []
    for weights in whole.attention():
        squares = weights.square_().sum(1)  # [heads, queries, tokens]
        kinds = squares.mean(1), squares[:, -_OPENING:].mean(1), squares[:, -1]
        layers.append(torch.stack(kinds))
    return torch.cat(layers, 1)[..., 1:]
