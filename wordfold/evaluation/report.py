"""Sums an evaluation up, with 95% bootstrap intervals that resample whole passages."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from wordfold.base.console import markdown_table
from wordfold.evaluation.conditions import Condition

FORMAT = 1
_RESAMPLES = 4000


def ratio_interval(
    above: Sequence[float], below: Sequence[float], passages: Sequence[str]
) -> dict[str, float] | None:
    """sum(above) ÷ sum(below). With `below` all ones, that is a mean."""
    if not sum(below):
        return None
    _, cluster = np.unique(passages, return_inverse=True)
    tops, bottoms = np.bincount(cluster, above), np.bincount(cluster, below)
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(tops), size=len(tops)) for _ in range(_RESAMPLES))
    ratios = [tops[draw].sum() / total for draw in draws if (total := bottoms[draw].sum())]
    low, high = np.percentile(ratios, [2.5, 97.5]).tolist()
    return {"value": sum(above) / sum(below), "low": low, "high": high}


def report(
    measured: dict[Condition, list[dict[str, Any]]], about: dict[str, Any]
) -> dict[str, Any]:
    rows = []
    for condition, records in measured.items():
        default = measured.get(Condition("attention", "trained", condition.compression))
        if condition.compression is None:
            default = measured.get(Condition(condition.rule, "trained", None))
        rows.append(vars(condition) | _figures(records, None if default is records else default))
    return {"format": FORMAT, **about, "prompts": len(records), "rows": rows}


def _figures(records: list[dict[str, Any]], default: list[dict[str, Any]] | None) -> dict[str, Any]:
    def column(name: str) -> list[float]:
        return [float(record[name] or 0) for record in records]

    passages, ones = [record["passage"] for record in records], [1.0] * len(records)
    gaps = [
        record["kl"] - other["kl"] for record, other in zip(records, default or [], strict=False)
    ]
    return {
        "ratio": sum(column("tokens")) / sum(column("groups")),
        "kl": ratio_interval(column("kl"), ones, passages),
        "kl_above_trained": ratio_interval(gaps, ones, passages) if default else None,
        "top1": ratio_interval(column("top1"), ones, passages),
        "answerable": sum(record["standard_right"] is not None for record in records),
        "standard_right": int(sum(column("standard_right"))),
        "grouped_right": int(sum(column("grouped_right"))),
        "right_kept": ratio_interval(column("grouped_right"), column("standard_right"), passages),
    }


def table(report: dict[str, Any]) -> str:
    def span(figure: dict[str, float] | None, form: str) -> str:
        if not figure:
            return "–"
        return f"{figure['value']:{form}} [{figure['low']:{form}}, {figure['high']:{form}}]"

    lines = [
        ["Rule", "Merge", "Asked", "Reached", "KL, bits", "KL above trained, paired"]
        + ["Top-1", "Right", "Right ÷ standard"]
    ]
    for row in report["rows"]:
        right = f"{row['grouped_right']} / {row['standard_right']}" if row["answerable"] else "–"
        lines.append(
            [row["rule"], row["merge"], f"{row['compression']:g}×" if row["compression"] else "–"]
            + [f"{row['ratio']:.2f}×", span(row["kl"], ".3f"), span(row["kl_above_trained"], ".3f")]
            + [span(row["top1"], ".0%"), right, span(row["right_kept"], ".0%")]
        )
    title = f"{report['model']['name']} on {report['prompts']} prompts of {report['file']}"
    return f"{title}; Right is grouped / standard; [95% intervals]\n\n{markdown_table(lines)}"
