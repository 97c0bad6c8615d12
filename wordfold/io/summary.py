"""One short row for each result of a batch, and those rows as a spreadsheet."""

import csv
import io
from collections.abc import Mapping, Sequence
from itertools import chain

from wordfold.io.prompts.columns import check_names
from wordfold.io.prompts.rows import check_columns
from wordfold.schema.conversation import last_turn
from wordfold.schema.folds import DEFAULT_FOLD
from wordfold.schema.result import Answer, AnsweredRow, ComparisonResult, FailedRow

NOT_JUDGED = "not judged"
_RESULT_COLUMNS = (
    *("line", "prompt", "tokens", "groups", "ratio", "merge", "kl_bits", "top1"),
    *("first_divergence", "standard", "grouped", "error"),
)
_MARK_COLUMNS = ("expected", "standard_right", "grouped_right", "standard_total", "grouped_total")
COLUMNS = (*_RESULT_COLUMNS, "model", *_MARK_COLUMNS, "fold", "cache_ratio")
_ANSWERS = ("standard", "grouped")
_FORMULA_SIGNS = tuple("=+-@＝＋－＠")


def summarise(result: AnsweredRow | FailedRow) -> Mapping[str, object]:
    """Returns a result's row of the summary. A failed row is its own summary."""
    if "error" in result:
        return result
    agreement = result["agreement"]
    return {
        "line": result["line"],
        "prompt": last_turn(result),
        "fold": result["settings"].get("fold") or DEFAULT_FOLD,
        "cache_ratio": cache_ratio(result),
        **result["compression"],
        "merge": result["model"]["merge"],
        "kl_bits": agreement["kl"],
        "top1": agreement["top1"],
        "first_divergence": agreement["first_divergence"],
        "standard": result["standard"]["text"],
        "grouped": result["grouped"]["text"],
        "model": result["model"]["name"],
        "expected": expected_text(result),
        "standard_right": mark_of(result["standard"]),
        "grouped_right": mark_of(result["grouped"]),
        **({"columns": result["columns"]} if "columns" in result else {}),
    }


def cache_ratio(result: ComparisonResult) -> float | None:
    """Returns how many times smaller the whole prompt's cache is, under any fold."""
    folded_bytes = result["grouped"]["cache_bytes"]
    return result["standard"]["cache_bytes"] / folded_bytes if folded_bytes else None


def expected_text(result: ComparisonResult) -> str:
    """Returns the result's references as one text, which is empty if it has none."""
    expected = result["settings"].get("expected") or ""
    return expected if isinstance(expected, str) else " | ".join(expected)


def mark_of(answer: Answer) -> bool | str | None:
    """Returns True, False or "not judged", and None for an answer that has no reference."""
    if "right" not in answer:
        return None
    return NOT_JUDGED if answer["right"] is None else answer["right"]


def totals(rows: Sequence[Mapping[str, object]]) -> dict[str, str]:
    """Returns such as "7 of 9, and 2 not judged" for both answers, or nothing without marks."""
    in_all = {}
    for name in _ANSWERS:
        marks = [row.get(f"{name}_right") for row in rows]
        right = marks.count(True)
        judged = right + marks.count(False)
        not_judged = marks.count(NOT_JUDGED)
        if not_judged:
            in_all[f"{name}_total"] = f"{right} of {judged}, and {not_judged} {NOT_JUDGED}"
        elif judged:
            in_all[f"{name}_total"] = f"{right} of {judged}"
    return in_all


def summary_csv(rows: Sequence[Mapping[str, object]]) -> bytes:
    """The totals stand in every row, so that sorting or filtering can't lose or misplace them."""
    in_all = totals(rows)
    theirs = [check_columns(row.get("columns")) for row in rows]
    names = list(dict.fromkeys(chain(*theirs)))
    check_names(names, "The summary")
    out = io.StringIO()
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_as_text, _headings(names)))
    for row, own in zip(rows, theirs, strict=True):
        writer.writerow(map(_as_text, [*map({**row, **in_all}.get, COLUMNS), *map(own.get, names)]))
    # Without the byte-order mark, Excel reads UTF-8 as a legacy encoding.
    return out.getvalue().encode("utf-8-sig", "backslashreplace")


def is_summary(data: bytes) -> bool:
    return data.startswith(",".join(f'"{name}"' for name in _RESULT_COLUMNS).encode("utf-8-sig"))


def _headings(names: list[str]) -> list[str]:
    headings = list(COLUMNS)
    for name in names:
        while name in headings:
            name += " (yours)"
        headings.append(name)
    return headings


def _as_text(cell: object) -> object:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    if isinstance(cell, bool):
        return "right" if cell else "wrong"
    if not isinstance(cell, str):
        return cell
    is_formula = cell.startswith(("\t", "\r")) or cell.lstrip().startswith(_FORMULA_SIGNS)
    return "'" + cell if is_formula else cell
