from random import Random

from wordfold.grouping.pairs import Decision, Pairs
from wordfold.grouping.rules.learned import learned
from wordfold.schema.methods import register_rule

_CREDIT = "Attention played no part in these groups: they were drawn at random."


@register_rule(
    "random",
    "the control: as many joins as learned, by chance",
    uses=("compression", "max_group", "seed"),
)
def random(pairs: Pairs) -> Decision:
    joins, count = learned(pairs).joins, len(pairs.ids)
    # Template tokens take their draws too: stored links rely on which pair gets which number.
    generator, skipped = Random(pairs.settings.seed), pairs.evidence.start
    scores = [generator.random() for _ in range(skipped + count)][skipped:]
    why = ["the random draw didn't pick this pair"] * count
    return pairs.join_best(scores, why, _CREDIT, count=joins)
