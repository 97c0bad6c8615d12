"""The entropy decoder as it was first described, with that description's constants."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from wordfold.decoding.turn import Trials, Turn
from wordfold.model.entropy import entropy_bits
from wordfold.schema.methods import register_decoder

if TYPE_CHECKING:
    from torch import Tensor

_VARIANCE_FLOOR = 1e-6
_SCORE_SCALE, _SCORE_POWER, _SCORE_DECIMALS = 100, 0.33, 4


@register_decoder(
    "entropy-original",
    "the entropy decoder as first described; an unlikely token may win",
    uses=("candidates",),
)
def entropy_original(turn: Turn) -> int | Trials:
    if turn.previous not in (None, "\n"):
        return turn.best
    score = partial(answer_score, max_new_tokens=turn.settings.max_new_tokens)
    return Trials(turn.likeliest(turn.settings.candidates), token_value, score=score)


def token_value(scores: "Tensor") -> float:
    """Softmax twice, and no renormalising without the token's own position."""
    twice = scores.double().softmax(-1).softmax(-1)  # [heads, keys]
    difference = entropy_bits(twice) - entropy_bits(twice[:, :-1])  # [heads]
    sample_variance = difference.square() / 2  # of the two entropies
    return float((difference / (sample_variance + _VARIANCE_FLOOR)).mean())


def answer_score(chosen_values: Sequence[float], length: int, max_new_tokens: int) -> float:
    mean = sum(chosen_values) / len(chosen_values)
    score = (_SCORE_SCALE / mean * length / max_new_tokens) ** _SCORE_POWER
    return float(round(score, _SCORE_DECIMALS))
