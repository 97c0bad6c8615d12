from wordfold.grouping.pairs import Decision, Pairs
from wordfold.schema.methods import register_rule

_UNRELATED = "this token has no relation above the threshold"


@register_rule(
    "relations",
    "the original rule: joins a word's pieces if they have a relation",
    uses=("threshold", "max_group"),
)
def relations(pairs: Pairs) -> Decision:
    evidence = zip(pairs.evidence.related(), pairs.evidence.word_breaks(), strict=True)
    why = [(word_break or "") if related else _UNRELATED for related, word_break in evidence]
    credit = (
        "Attention and spelling chose these groups: a piece of a word joins the one before it "
        "if it has a relation."
    )
    because = "no space comes between, and the later token has a relation"
    return pairs.join_where([not reason for reason in why], why, credit, because)
