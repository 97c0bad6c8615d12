from wordfold.decoding.turn import Trials, Turn
from wordfold.model.entropy import attention_entropy_diffs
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

    likeliest = turn.likeliest(turn.settings.candidates)
    return Trials(likeliest, lambda scores: float(attention_entropy_diffs(scores)), is_likely)
