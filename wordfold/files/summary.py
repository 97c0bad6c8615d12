"""One short row for each result of a batch, and those rows as a spreadsheet."""

import csv
import io
from collections.abc import Iterable
from typing import Any

COLUMNS = (
    *("line", "prompt", "tokens", "groups", "ratio", "merge", "kl_bits", "top1"),
    *("first_divergence", "standard", "grouped", "error"),
)


def summarise(result: dict[str, Any]) -> dict[str, Any]:
    if "error" in result:
        return result
    agreement = result["agreement"]
    return {
        "line": result["line"],
        "prompt": result["prompt"],
        **result["compression"],
        "merge": result["model"]["merge"],
        "kl_bits": agreement["kl"],
        "top1": agreement["top1"],
        "first_divergence": agreement["first_divergence"],
        "standard": result["standard"]["text"],
        "grouped": result["grouped"]["text"],
    }


def summary_csv(rows: Iterable[dict[str, Any]]) -> bytes:
    out = io.StringIO()
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(COLUMNS)
    writer.writerows([_as_text(row.get(column)) for column in COLUMNS] for row in rows)
    # Without the byte-order mark, Excel reads UTF-8 as a legacy encoding.
    return out.getvalue().encode("utf-8-sig", "backslashreplace")


def _as_text(cell: Any) -> Any:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    is_formula = isinstance(cell, str) and (
        cell.startswith(("\t", "\r")) or cell.lstrip().startswith(tuple("=+-@＝＋－＠"))
    )
    return "'" + cell if is_formula else cell
