from wordfold.grouping.pairs import Decision, Pairs
from wordfold.schema.methods import register_rule


@register_rule("none", "merges nothing, so both answers are the same", uses=())
def none(pairs: Pairs) -> Decision:
    count = len(pairs.ids)
    why = ["the rule none keeps every token apart"] * count
    return pairs.join_where(
        [False] * count, why, "Nothing is grouped, so attention played no part."
    )
