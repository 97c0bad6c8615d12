from wordfold.grouping.pairs import Decision, Pairs
from wordfold.schema.methods import register_rule


@register_rule(
    "attention",
    "joins the tokens that attend most to the one before",
    uses=("compression", "max_group"),
)
def attention(pairs: Pairs) -> Decision:
    facts = [
        f"this token gives {share:.0%} of its nearby attention to the one before it"
        for share in pairs.shares
    ]
    if pairs.evidence.adapter_format == 1:
        return _weighed_by_risk(pairs, facts)
    credit = "Attention alone chose these groups: the pairs with the highest share joined first."
    return pairs.join_best(pairs.shares, credit=credit, facts=facts)


def _weighed_by_risk(pairs: Pairs, facts: list[str]) -> Decision:
    """A format 1 adapter was trained on these groups."""
    risks = pairs.evidence.risks()
    scores = [share / risk for share, risk in zip(pairs.shares, risks, strict=True)]
    facts = [
        f"{text}, and joining them is estimated to be {risk:.2f}× as risky as a typical pair"
        for text, risk in zip(facts, risks, strict=True)
    ]
    credit = (
        "Attention played a small part in these groups: each pair's share was divided by the "
        "adapter's estimate of its risk, which varies far more."
    )
    return pairs.join_best(scores, credit=credit, crowding=1.0, facts=facts)
