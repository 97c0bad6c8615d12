from wordfold.grouping.pairs import Decision, Pairs
from wordfold.schema.methods import register_rule


@register_rule("words", "joins the pieces of each word", uses=("max_group",))
def words(pairs: Pairs) -> Decision:
    breaks = pairs.evidence.word_breaks()
    credit = "Attention played no part in these groups: they follow the spaces between words."
    why = [reason or "" for reason in breaks]
    return pairs.join_where([not reason for reason in why], why, credit, "no space comes between")
