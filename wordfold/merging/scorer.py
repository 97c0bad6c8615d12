"""Format 2's scorer: how much harm each join would do. It never sees the model's attention.

Prompts are packed end to end, so every tensor's first axis is all of their tokens.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wordfold.merging.adapter import random_weights, unit, zero_weights

_REACHES = (1, 2, 4, 8, 16, 32, 1, 1)  # how far each block looks to either side
_GIST_AFTER = 5  # this block, every token hears what stands out most in the whole prompt
_FEATURES = 10
_QUESTION = 20  # tokens before a question mark count as the question
_EDGE = 24  # tokens at either end, where instructions tend to stand
_NEAR = 6  # tokens this close don't count as echoes
_FAR = 128  # past this distance from an end, places are all alike
_LOG_RISK_LIMIT = 30


def is_question_mark(text: str) -> bool:
    return "?" in text or "？" in text


class Scorer(nn.Module):
    """Convolutions, so it serves any length."""

    def __init__(self, model_width: int, width: int) -> None:
        super().__init__()
        self.width, blocks = width, len(_REACHES)
        self.from_token = random_weights(width, model_width, inputs=model_width)
        self.from_features = random_weights(width, _FEATURES, inputs=_FEATURES)
        self.mix = random_weights(blocks, width, 3 * width, inputs=3 * width)
        self.mix_bias = zero_weights(blocks, width)
        self.back = zero_weights(blocks, width, width)
        self.from_gist = zero_weights(width, width)
        self.out = zero_weights(width)
        self.size_exponent = zero_weights(1)  # training's only: how blame grows with a group

    def forward(self, directions: Tensor, features: Tensor, owner: Tensor, prompts: int) -> Tensor:
        """[tokens]: the log risk of joining each to the one before. `owner` numbers its prompt."""
        x = F.linear(directions, self.from_token) * directions.shape[1] ** 0.5
        x = x + F.linear(features, self.from_features)
        blocks = zip(_REACHES, self.mix, self.mix_bias, self.back, strict=True)
        for block, (reach, mix, bias, back) in enumerate(blocks):
            here = unit(x)
            around = [_shifted(here, owner, reach), here, _shifted(here, owner, -reach)]
            x = x + F.linear(F.gelu(F.linear(torch.cat(around, 1), mix, bias)), back)
            if block == _GIST_AFTER:
                gist = x.new_zeros(prompts, self.width)
                gist = gist.scatter_reduce(0, owner[:, None].expand_as(x), unit(x), "amax")
                x = x + F.linear(unit(gist), self.from_gist).index_select(0, owner)
        return (unit(x) @ self.out).clamp(-_LOG_RISK_LIMIT, _LOG_RISK_LIMIT)


def _shifted(x: Tensor, owner: Tensor, by: int) -> Tensor:
    """x[t - by], and zero where that is outside the token's own prompt."""
    source = torch.arange(len(x), device=x.device) - by
    inside = (source >= 0) & (source < len(x)) & (owner.roll(by) == owner)
    return x.roll(by, 0) * inside[:, None]


def describe_tokens(
    ids: Tensor, directions: Tensor, asks: Tensor, lengths: Sequence[int]
) -> Tensor:
    """[tokens, features], each roughly between -3 and 3. `asks` marks the question marks."""
    prompts = zip(directions.split(list(lengths)), asks.float().split(list(lengths)), strict=True)
    countdown = torch.arange(max(lengths), 0, -1, device=ids.device)
    place = countdown.clamp_max(_FAR).log() - 4
    from_start, echoes = place.flip(0), torch.cat([_echoes(*prompt) for prompt in prompts])
    columns = [
        asks.float(),
        ids.log1p() / 2 - 3.5,  # tokenizers number tokens roughly from common to rare
        torch.cat([from_start[:length] for length in lengths]),
        torch.cat([place[-length:] for length in lengths]),
    ]
    return torch.cat([3 * echoes, torch.stack(columns, 1)], 1)


def _echoes(directions: Tensor, asks: Tensor) -> Tensor:
    """[tokens, 6]: an answer is mostly copied from near the places that echo the question."""
    in_question = F.max_pool1d(F.pad(asks, (0, _QUESTION))[None], _QUESTION + 1, stride=1)[0]
    earlier = (directions @ directions.T).tril_(-_NEAR - 1)  # [tokens, tokens] of likeness
    anywhere = earlier + earlier.T
    likest = [
        earlier.amax(1),
        earlier.amax(0),
        anywhere[:, :_EDGE].amax(1),
        anywhere[:, -_EDGE:].amax(1),
        anywhere.mul_(in_question).amax(1),
    ]
    return torch.stack([*likest, in_question], 1)
