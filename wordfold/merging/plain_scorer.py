"""The scorer of a format 2 adapter whose card names no `forecasts`. It gives the risk outright."""

import torch
import torch.nn.functional as F
from torch import Tensor

from wordfold.merging.adapter import zero_weights
from wordfold.merging.scorer import Convolutions
from wordfold.merging.token_features import MARKS

_FEATURES = 10
_QUESTION = 20  # tokens before a question mark count as the question
_EDGE = 24  # tokens at either end, where instructions tend to stand
_NEAR = 6  # tokens this close don't count as echoes
_FAR = 128  # past this distance from an end, places are all alike
_LOG_RISK_LIMIT = 30


class PlainScorer(Convolutions):
    forecasts = 1

    def __init__(self, model_width: int, width: int) -> None:
        super().__init__(model_width, width, _FEATURES, token_gain=1)
        self.out = zero_weights(width)

    def log_risks(self, ids: Tensor, directions: Tensor, marks: Tensor) -> Tensor:
        asks = marks[:, list(MARKS).index("asks")].float()
        place = torch.arange(1, len(ids) + 1).clamp_max(_FAR).log() - 4
        columns = [
            *3 * _echoes(directions, asks),
            asks,
            ids.log1p() / 2 - 3.5,
            place,
            place.flip(0),
        ]
        states = self.states(directions, torch.stack(columns, 1), torch.zeros_like(ids), prompts=1)
        return (states @ self.out).clamp(-_LOG_RISK_LIMIT, _LOG_RISK_LIMIT)


def _echoes(directions: Tensor, asks: Tensor) -> Tensor:
    """[6, tokens]: an answer is mostly copied from near the places that echo the question."""
    in_question = F.max_pool1d(F.pad(asks, (0, _QUESTION))[None], _QUESTION + 1, stride=1)[0]
    earlier = (directions @ directions.T).tril_(-_NEAR - 1)  # [tokens, tokens] of likeness
    anywhere = earlier + earlier.T
    likeness = earlier, earlier.T, anywhere[:, :_EDGE], anywhere[:, -_EDGE:], anywhere * in_question
    return torch.stack([*(rows.amax(1) for rows in likeness), in_question])
