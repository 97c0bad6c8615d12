"""The comparisons behind a plot of one prompt's KL against compression."""

from typing import Any

from wordfold.compare.folding import Folding
from wordfold.schema.result import ComparisonResult, SweepPoint
from wordfold.schema.settings import Settings

COMPRESSIONS = (1.25, 1.5, 2.0, 2.5, 3.0)
SWEPT_RULES = ("learned", "attention", "random")


def sweep_settings(settings: Settings, folding: Folding) -> list[dict[str, Any]]:
    """Without an adapter's scorer, `learned` is the `attention` rule again, and is left out."""
    has_scorer = folding.adapter is not None and folding.adapter.module.format >= 2
    return [
        settings.as_json() | {"rule": rule, "compression": compression, "groups": None}
        for compression in COMPRESSIONS
        for rule in SWEPT_RULES
        if has_scorer or rule != "learned"
    ]


def sweep_point(result: ComparisonResult) -> SweepPoint:
    rule, ratio = result["settings"]["rule"], result["compression"]["ratio"]
    return {"rule": rule, "ratio": ratio, "kl": result["agreement"]["kl"]}
