from typing import TYPE_CHECKING

from wordfold.decoding.turn import Turn
from wordfold.schema.methods import register_decoder
from wordfold.schema.settings import Settings

if TYPE_CHECKING:
    from torch import Tensor


@register_decoder(
    "sample",
    "draws a token by its probability",
    uses=("temperature", "top_k", "top_p", "seed"),
)
def sample(turn: Turn) -> int:
    if turn.settings.temperature == 0:
        return turn.best
    ids, chances = sampling_chances(turn.logits, turn.settings)
    # One draw a step, so that two lanes with one seed keep drawing the same numbers.
    drawn = int((chances.cumsum(-1) <= turn.draw()).sum())
    last_possible = int(chances.count_nonzero()) - 1  # rounding can leave the sum short of 1
    return int(ids[min(drawn, last_possible)])


def sampling_chances(logits: "Tensor", settings: Settings) -> tuple["Tensor", "Tensor"]:
    """Ids and their chances, each [top_k], after temperature, top-k and top-p, in that order."""
    best, ids = logits.topk(min(settings.top_k or len(logits), len(logits)))
    chances = ((best - best[0]).double() / settings.temperature).softmax(-1)
    of_likelier_tokens = chances.cumsum(-1) - chances
    chances[of_likelier_tokens >= settings.top_p] = 0
    return ids, chances / chances.sum()
