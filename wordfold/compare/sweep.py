"""The comparisons behind a plot of one prompt's KL against compression."""

from typing import Any

from wordfold.schema.result import ComparisonResult, SweepPoint
from wordfold.schema.settings import Settings

COMPRESSIONS = (1.1, 1.25, 1.5, 1.75, 2.0)


def sweep_settings(settings: Settings) -> list[dict[str, Any]]:
    return [
        settings.as_json() | {"rule": rule, "compression": compression, "groups": None}
        for compression in COMPRESSIONS
        for rule in ("attention", "random")
    ]


def sweep_point(result: ComparisonResult) -> SweepPoint:
    rule, ratio = result["settings"]["rule"], result["compression"]["ratio"]
    return {"rule": rule, "ratio": ratio, "kl": result["agreement"]["kl"]}
