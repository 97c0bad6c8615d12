"""A forecaster says how much each head will need each token, and so how to group and merge them.

A token's need is the mean square of the attention that later tokens give it. Stored forecasters
depend on all that is computed here, so a change needs a new format.
"""

from collections.abc import Mapping
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wordfold.fold.cache.forecast.document import DocumentForecast, Encoding, Readout
from wordfold.fold.cache.forecast.features import Features
from wordfold.fold.cache.forecast.question import QuestionForecast
from wordfold.schema.folds import FOLDS

_LOG_NEEDS = (-20.0, 5.0)  # within which no power of one leaves float32
_USUAL_LOG_NEED, _LOG_NEED_SCALE = -10, 4
_OUTPUTS = 4  # a token's stake in the clustering, and its three weights in a merge

# A new forecaster starts with these, and its file keeps its own. They were chosen together, by
# the KL that they give. Each row has the powers of the need in the four outputs, and then the
# power of the spread by which a stake is divided.
_POWERS_BEFORE_THE_QUESTION = (1.5, 1.4, 0.85, 0.6, 1.9)
_POWERS_AFTER_THE_QUESTION = (1.8, 1.8, 0.95, 0.6, 1.8)
_DOCUMENTS_PART = 0.4  # of its need, which is added to the question's

_FORMAT_1_STAKE_POWER, _FORMAT_1_WEIGHT_POWER = 1.3, 4.0


class Forecast(NamedTuple):
    """All are logs, about every token but the first."""

    needs: Tensor  # [heads, tokens]
    stakes: Tensor  # [heads, tokens]: what it costs to move a token's value by one unit
    weights: Tensor  # [3, heads, tokens]: a token's in its group's key, value and bias

    def with_first_token(self) -> "Forecast":
        """Adds zeros for the first token, which always stays alone."""
        return Forecast(*(F.pad(logs, (1, 0)) for logs in self))


class Sizes(NamedTuple):
    """The defaults suit a few minutes of calibration."""

    heads: int
    head_dim: int
    question_channels: int = 16
    rank: int = 3
    channels: int = 48
    depth: int = 1
    is_distilled: bool = False


class Forecaster(nn.Module):
    """Either format of forecaster."""

    digest = ""  # of its file, once it has one

    def serves(self, fold: str) -> bool:
        return True

    def forward(self, seen: Features) -> Forecast:
        raise NotImplementedError

    def is_sound(self) -> bool:
        """Whether a fit can have left these weights: all finite, and no tensor all zeros."""
        tensors = self.state_dict().values()
        return all(tensor.isfinite().all() and tensor.any() for tensor in tensors)


class Forecaster2(Forecaster):
    """Forecasts from the document, and adds the question's forecast once there is a question.

    A distilled forecaster has also learned corrections to its outputs, from the KL itself.
    """

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        heads, head_dim = sizes.heads, sizes.head_dim
        with torch.random.fork_rng([]):  # the user's own random numbers stay as they were
            torch.default_generator.manual_seed(0)
            self.question = QuestionForecast(heads, head_dim, sizes.question_channels)
            self.document = DocumentForecast(
                heads, head_dim, sizes.rank, sizes.channels, sizes.depth
            )
        powers = torch.tensor([_POWERS_BEFORE_THE_QUESTION, _POWERS_AFTER_THE_QUESTION])
        self.powers = nn.Parameter(powers)
        self.documents_part = nn.Parameter(torch.tensor(_DOCUMENTS_PART))
        self.corrections = nn.ModuleList(  # one for each row of powers
            Readout(heads, self.document.shared_channels, self.document.own_features + 1, _OUTPUTS)
            for _ in powers
            if sizes.is_distilled
        )

    @classmethod
    def holding(cls, tensors: Mapping[str, Tensor]) -> "Forecaster2":
        heads, head_dim, rank = tensors["document.directions"].shape
        sizes = Sizes(
            heads,
            head_dim,
            question_channels=len(tensors["question.mix.bias"]),
            rank=rank,
            channels=len(tensors["document.mix.bias"]),
            depth=sum(name.startswith("document.convolutions.") for name in tensors) // 2,
            is_distilled="corrections.0.bias" in tensors,
        )
        forecaster = cls(sizes)
        forecaster.load_state_dict(tensors)
        return forecaster

    def forward(self, seen: Features) -> Forecast:
        return self.with_own_need(seen)[0]

    def with_own_need(self, seen: Features) -> tuple[Forecast, Tensor]:
        """Also returns the log need of the question's forecast alone, or else the document's."""
        encoding = self.document.encode(seen)
        needs = own_need = self.document.need(encoding)[0]
        sees_question = seen.attention is not None
        if sees_question:
            own_need = self.question(seen)
            needs = torch.logaddexp(own_need, needs + self.documents_part.log())
        needs = _bounded(needs)

        powers = self.powers[int(sees_question)]
        outputs = powers[:_OUTPUTS, None, None] * needs  # [outputs, heads, tokens]
        if self.corrections:
            scaled = (needs[..., None] - _USUAL_LOG_NEED) / _LOG_NEED_SCALE
            with_need = Encoding(encoding.shared, torch.cat([encoding.own, scaled], -1))
            outputs = outputs + self.corrections[int(sees_question)](with_need).nan_to_num()
        stakes = outputs[0] - powers[_OUTPUTS] * seen.spread().log()[:, None]
        return Forecast(needs, stakes, outputs[1:]), own_need


class Forecaster1(Forecaster):
    """Has only the question's forecast, and so serves only the cache fold."""

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        super().__init__()
        heads, head_dim, _ = tensors["direction"].shape
        with torch.random.fork_rng([]):
            self.question = QuestionForecast(heads, head_dim, len(tensors["mix.bias"]))
        self.question.load_state_dict(tensors)

    def serves(self, fold: str) -> bool:
        return FOLDS[fold].sees_question

    def forward(self, seen: Features) -> Forecast:
        logs = _bounded(self.question(seen))
        needs = _FORMAT_1_STAKE_POWER * logs
        stakes = needs.double() - seen.spread().double().log()[:, None]
        return Forecast(needs, stakes, (_FORMAT_1_WEIGHT_POWER * logs).expand(3, -1, -1))


def _bounded(log_needs: Tensor) -> Tensor:
    return log_needs.nan_to_num().clamp(*_LOG_NEEDS)
