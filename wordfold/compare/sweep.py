"""The comparisons behind a plot of one prompt's KL against compression."""

from typing import Any

from wordfold.compare.folding import Folding
from wordfold.schema.result import ComparisonResult, SweepPoint
from wordfold.schema.settings import Settings

COMPRESSIONS = (1.25, 1.5, 2.0, 2.5, 3.0)


def sweep_settings(settings: Settings, folding: Folding) -> list[dict[str, Any]]:
    """Each rule with the usual merge, and the first of them with each other merge."""
    has_scorer = folding.adapter is not None and folding.adapter.module.format >= 2
    # Without a scorer `learned` is `attention` again, and without an adapter `trained` is not.
    rules = ("learned", "attention", "random") if has_scorer else ("attention", "random")
    others = ("untrained", "drop") if folding.adapter else ("drop",)
    lines = [(rule, "trained") for rule in rules] + [(rules[0], merge) for merge in others]
    return [
        settings.as_json() | {"rule": rule, "merge": merge, "compression": ratio, "groups": None}
        for ratio in COMPRESSIONS
        for rule, merge in lines
    ]


def sweep_point(result: ComparisonResult) -> SweepPoint:
    return {
        "rule": result["settings"]["rule"],
        "merge": result["model"]["merge"],
        "ratio": result["compression"]["ratio"],
        "kl": result["agreement"]["kl"],
    }
