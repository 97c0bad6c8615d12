from wordfold.decoding.turn import Turn
from wordfold.schema.methods import register_decoder


@register_decoder("greedy", "takes the likeliest token", uses=())
def greedy(turn: Turn) -> int:
    return turn.best
