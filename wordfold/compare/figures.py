"""Sums an evaluation up: a row of figures for each condition, with 95% intervals."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from wordfold.compare.evaluation import (
    USUAL_NEW_TOKENS,
    Condition,
    Record,
    conditions,
    measure,
    notes_on,
    select,
)
from wordfold.compare.service import Service
from wordfold.io.console import Progress, markdown_table
from wordfold.io.prompts.rows import Row
from wordfold.schema.folds import FOLDS
from wordfold.schema.options import EvaluationPlan

FORMAT = 1
_DEFAULT_RULES = ("learned", "attention")  # the second, where there is no scorer
_KL_DIGITS = 5
Measured = dict[Condition, list[Record]]

_RESAMPLES = 4000
_ROUNDING = 1e-12
_Z = 1.96  # standard errors that cover 95%


class Figure(TypedDict):
    """A value with its 95% interval, whose ends are None where the prompts can't show a spread."""

    value: float
    low: float | None
    high: float | None


def evaluate(
    service: Service, rows: list[Row], plan: EvaluationPlan, out: Path | None, progress: Progress
) -> dict[str, Any]:
    folding = service.folding
    if plan.document:
        rows = [replace(row, settings={"document": plan.document} | row.settings) for row in rows]
    rows = select(rows, plan.half, plan.limit)
    wanted = conditions(folding, plan.compressions, plan.only, plan.fold)
    measured = measure(service, rows, wanted, plan.max_new_tokens, out, progress)
    about: dict[str, Any] = {
        "half": plan.half,
        "max_new_tokens": plan.max_new_tokens or USUAL_NEW_TOKENS,
    }
    rules = [FOLDS[plan.fold].rules[condition.rule] for condition in wanted]
    if folding.forecaster and any(rule.says_it_uses("forecaster") for rule in rules):
        about["forecaster"] = folding.forecaster.identity(plan.fold)
    if notes := notes_on(rows, plan.fold):
        about["notes"] = notes
    return report(measured, about | {"model": folding.describe()})


def report(measured: Measured, about: dict[str, Any]) -> dict[str, Any]:
    rows = [
        vars(condition) | _drift(records, _baseline(condition, measured)) | _answers(records)
        for condition, records in measured.items()
    ]
    for row, (condition, records) in zip(rows, measured.items(), strict=True):
        is_default = condition.rule in _DEFAULT_RULES and condition.merge == "trained"
        if is_default and _baseline(condition, measured) is None:
            row["kl_each"] = sorted(round(record["kl"], _KL_DIGITS) for record in records)
    prompts = len(next(iter(measured.values())))
    return {"format": FORMAT, **about, "prompts": prompts, "rows": rows}


def flattened(row: dict[str, Any]) -> dict[str, Any]:
    """For a data frame: a figure becomes three columns, such as kl, kl_low and kl_high."""
    flat = {name: value for name, value in row.items() if name != "kl_each"}
    for name in ("kl", "kl_above_trained", "top1", "kept"):
        figure = row[name] or {}
        flat[name] = figure.get("value")
        flat |= {f"{name}_{end}": figure.get(end) for end in ("low", "high")}
    return flat


def _baseline(condition: Condition, measured: Measured) -> list[Record] | None:
    """The default rule, trained. A rule that aims at no compression has its own trained form."""
    rules = _DEFAULT_RULES if condition.compression else (condition.rule,)
    trained = (replace(condition, rule=rule, merge="trained") for rule in rules)
    baseline = next((other for other in trained if other in measured), condition)
    return None if baseline == condition else measured[baseline]


def _drift(records: list[Record], baseline: list[Record] | None) -> dict[str, Any]:
    def mean(values: list[float]) -> Figure | None:
        return mean_interval(values, [r["passage"] for r in records])

    gaps = [r["kl"] - other["kl"] for r, other in zip(records, baseline or [], strict=False)]
    tokens, groups, rest = (sum(r[k] for r in records) for k in ("tokens", "groups", "uncovered"))
    return {
        "ratio": tokens / groups,
        "cache_ratio": (tokens + rest) / (groups + rest),
        "kl": mean([r["kl"] for r in records]),
        "kl_above_trained": mean(gaps),
        "top1": mean([r["top1"] for r in records]),
    }


def _answers(records: list[Record]) -> dict[str, Any]:
    """Counts the right answers, among the pairs in which both answers were judged."""
    answerable = [r for r in records if "standard_right" in r]
    judged = [r for r in answerable if None not in (r["standard_right"], r["grouped_right"])]
    at_stake = [r for r in judged if r["standard_right"]]
    grouped = [r["grouped_right"] for r in judged]
    kept = [r["grouped_right"] for r in at_stake]
    return {
        "answerable": len(answerable),
        "not_judged": len(answerable) - len(judged),
        "standard_right": len(at_stake),
        "grouped_right": sum(grouped),
        "kept": share_interval(kept, [r["passage"] for r in at_stake]),
        "gained": sum(grouped) - sum(kept),
    }


def table(report: dict[str, Any]) -> str:
    rows = [_cells(row) for row in report["rows"]]
    lines = [list(rows[0]), *(list(cells.values()) for cells in rows)]
    notes = "".join(f"{note}\n" for note in report.get("notes", ()))
    return (
        f"{report['model']['name']} on {report['prompts']} prompts of {report['file']}, "
        f"folding the {report['rows'][0]['fold']}\n{notes}"
        "Kept: of the answers that are right from tokens, those still right from groups.\n"
        "Gained: right from groups only. Not judged: pairs left out of both, as an answer has no "
        "mark.\nBrackets are 95% intervals, given where passages differ.\n\n"
        f"{markdown_table(lines)}"
    )


def _cells(row: dict[str, Any]) -> dict[str, str]:
    kept = f"{row['grouped_right'] - row['gained']} of {row['standard_right']}"
    return {
        "Rule": row["rule"],
        "Merge": row["merge"],
        "Asked": f"{row['compression']:g}×" if row["compression"] else "–",
        "Reached": f"{row['ratio']:.2f}×",
        "KL, bits": _span(row["kl"], ".3f"),
        "KL above trained, paired": _span(row["kl_above_trained"], ".3f"),
        "Top-1": f"{row['top1']['value']:.0%}",
        "Kept": f"{_span(row['kept'], '.0%')}, {kept}" if row["kept"] else "–",
        "Gained": str(row["gained"]) if row["answerable"] else "–",
        "Not judged": f"{row['not_judged']} of {row['answerable']}" if row["answerable"] else "–",
    }


def _span(figure: Figure | None, form: str) -> str:
    if not figure:
        return "–"
    if figure["low"] is None:
        return f"{figure['value']:{form}}"
    return f"{figure['value']:{form}} [{figure['low']:{form}}, {figure['high']:{form}}]"


def mean_interval(values: Sequence[float], passages: Sequence[str]) -> Figure | None:
    """By resampling whole passages, since the questions on one tend to fail together."""
    if not values:
        return None
    _, cluster = np.unique(passages, return_inverse=True)
    sums, counts = np.bincount(cluster, values), np.bincount(cluster)
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(sums), size=len(sums)) for _ in range(_RESAMPLES))
    means = [sums[draw].sum() / counts[draw].sum() for draw in draws]
    low, high = np.percentile(means, [2.5, 97.5]).tolist()
    mean = sum(values) / len(values)
    if math.isclose(low, high, abs_tol=_ROUNDING):  # one passage, or passages that are all alike
        return {"value": mean, "low": None, "high": None}
    return {"value": mean, "low": low, "high": high}


def share_interval(hits: Sequence[bool], passages: Sequence[str]) -> Figure | None:
    """Wilson's interval. Unlike a resampled one, it keeps its width at 0 and 100%."""
    if not hits:
        return None
    share, trials = sum(hits) / len(hits), _independent_trials(hits, passages)
    if len(set(passages)) == 1:
        return {"value": share, "low": None, "high": None}
    pull = _Z**2 / trials
    centre = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    low, high = (centre - reach if any(hits) else 0.0), (1.0 if all(hits) else centre + reach)
    return {"value": share, "low": low, "high": high}


def _independent_trials(hits: Sequence[bool], passages: Sequence[str]) -> float:
    """How many independent questions would make the share vary as these passages do."""
    _, cluster = np.unique(passages, return_inverse=True)
    sizes, share = np.bincount(cluster), sum(hits) / len(hits)
    surplus = np.bincount(cluster, hits) - share * sizes  # [passages]
    if np.allclose(surplus, 0):  # nothing shows how alike a passage's questions are
        return len(sizes)
    variance = (surplus**2).sum() / len(hits) ** 2
    return min(len(hits), float(share * (1 - share) / variance))
