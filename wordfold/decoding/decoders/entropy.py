from wordfold.decoding.measures import attention_entropy_diff
from wordfold.decoding.turn import Trials, Turn
from wordfold.schema.methods import register_decoder

_PROBABILITY_FLOOR = 0.1  # of the likeliest token's


@register_decoder(
    "entropy",
    "starts each line with the likely token that spreads attention least",
    uses=("candidates",),
)
def entropy(turn: Turn) -> int | Trials:
    previous = turn.previous
    if previous is not None and "\n" not in previous:
        return turn.best

    def is_likely(id_: int) -> bool:
        return float((turn.logits[id_] - turn.logits[turn.best]).exp()) >= _PROBABILITY_FLOOR

    return Trials(turn.likeliest(turn.settings.candidates), attention_entropy_diff, is_likely)
