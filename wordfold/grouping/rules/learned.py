from wordfold.grouping.pairs import Decision, Pairs
from wordfold.grouping.rules.attention import attention
from wordfold.schema.methods import register_rule

CROWDING = 1.0  # a larger group must earn its size; see `best_joins`


@register_rule(
    "learned",
    "joins the pairs that the adapter expects to do least harm",
    uses=("compression", "max_group"),
)
def learned(pairs: Pairs) -> Decision:
    if pairs.evidence.adapter_format in (None, 1):  # there is no scorer
        return attention(pairs)
    risks = pairs.evidence.risks()
    why = ["other pairs were safer"] * len(risks)
    facts = [
        f"joining this one is estimated to be {risk:.2f}× as risky as a typical pair"
        for risk in risks
    ]
    credit = "Attention played no part in these groups: the adapter's trained scorer chose them."
    return pairs.join_best([1 / risk for risk in risks], why, credit, CROWDING, facts=facts)
