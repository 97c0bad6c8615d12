"""Format 2's scorer: how much harm each join would do. It never sees the model's attention.

Prompts are packed end to end, so every tensor's first axis is all of their tokens.
"""

import math
from typing import ClassVar, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wordfold.merging.adapter import random_weights, unit, zero_weights
from wordfold.merging.token_features import FEATURES, describe_tokens

_REACHES = (1, 2, 4, 8, 16, 32, 1, 1)  # how far each block looks to either side
_GIST_AFTER = 5  # this block, every token hears what stands out most in the whole prompt
_TOKEN_GAIN = 0.3  # a token's features carry over to new text better than its identity does
_LOGIT_LIMIT = 15
_COPYING, _DISTURBING = 1.5, 1.2  # what these count for in a risk; chosen on the tune half


class Forecasts(NamedTuple):
    """For each token's join to the one before it, the log of its share within its prompt."""

    consulted: Tensor  # of the looks that the answer will take
    copied: Tensor  # of what the answer will quote
    disturbing: Tensor  # of the damage to the model's reading, were every pair joined

    def log_risks(self) -> Tensor:
        needed = torch.logaddexp(self.consulted, self.copied + math.log(_COPYING))
        return needed + _DISTURBING * self.disturbing


class Convolutions(nn.Module):
    """A scorer's body, which serves any length."""

    forecasts: ClassVar[int]

    def __init__(self, model_width: int, width: int, features: int, token_gain: float) -> None:
        super().__init__()
        self.width, self._token_gain, blocks = width, token_gain, len(_REACHES)
        self.from_token = random_weights(width, model_width, inputs=model_width)
        self.from_features = random_weights(width, features, inputs=features)
        self.mix = random_weights(blocks, width, 3 * width, inputs=3 * width)
        self.mix_bias = zero_weights(blocks, width)
        self.back = zero_weights(blocks, width, width)
        self.from_gist = zero_weights(width, width)
        self.size_exponent = zero_weights(1)  # training's only: how blame grows with a group

    def log_risks(self, ids: Tensor, directions: Tensor, marks: Tensor) -> Tensor:
        """Of one prompt."""
        raise NotImplementedError

    def states(self, directions: Tensor, features: Tensor, owner: Tensor, prompts: int) -> Tensor:
        """`owner` numbers each token's prompt."""
        x = F.linear(directions, self.from_token) * self._token_gain * directions.shape[1] ** 0.5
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
        return unit(x)


class Scorer(Convolutions):
    forecasts = len(Forecasts._fields)

    def __init__(self, model_width: int, width: int) -> None:
        super().__init__(model_width, width, FEATURES, _TOKEN_GAIN)
        self.out = zero_weights(self.forecasts, width)

    def log_risks(self, ids: Tensor, directions: Tensor, marks: Tensor) -> Tensor:
        features = describe_tokens(ids, directions, marks, [len(ids)])
        return self(directions, features, torch.zeros_like(ids), prompts=1).log_risks()

    def forward(
        self, directions: Tensor, features: Tensor, owner: Tensor, prompts: int
    ) -> Forecasts:
        states = self.states(directions, features, owner, prompts)
        logits = F.linear(states, self.out).clamp(-_LOGIT_LIMIT, _LOGIT_LIMIT)
        return Forecasts(*(logits - prompt_totals(logits.exp(), owner, prompts).log()).unbind(1))


def prompt_totals(values: Tensor, owner: Tensor, prompts: int) -> Tensor:
    """In each row's place, the sum over its prompt."""
    totals = values.new_zeros(prompts, *values.shape[1:]).index_add(0, owner, values)
    return totals.index_select(0, owner)


def _shifted(x: Tensor, owner: Tensor, by: int) -> Tensor:
    """x[t - by], and zero where that is outside the token's own prompt."""
    source = torch.arange(len(x), device=x.device) - by
    inside = (source >= 0) & (source < len(x)) & (owner.roll(by) == owner)
    return x.roll(by, 0) * inside[:, None]
