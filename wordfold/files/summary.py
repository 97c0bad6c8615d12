"""One short row for each result of a batch, and those rows as a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Mapping

from wordfold.schema.result import AnsweredRow, FailedRow

COLUMNS = (
    *("line", "prompt", "tokens", "groups", "ratio", "merge", "kl_bits", "top1"),
    *("first_divergence", "standard", "grouped", "error"),
)
_FORMULA_SIGNS = tuple("=+-@＝＋－＠")


def summarise(result: AnsweredRow | FailedRow) -> Mapping[str, object]:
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


def summary_csv(rows: Iterable[Mapping[str, object]]) -> bytes:
    out = io.StringIO()
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(COLUMNS)
    writer.writerows([_as_text(row.get(column)) for column in COLUMNS] for row in rows)
    # Without the byte-order mark, Excel reads UTF-8 as a legacy encoding.
    return out.getvalue().encode("utf-8-sig", "backslashreplace")


def _as_text(cell: object) -> object:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    if not isinstance(cell, str):
        return cell
    is_formula = cell.startswith(("\t", "\r")) or cell.lstrip().startswith(_FORMULA_SIGNS)
    return "'" + cell if is_formula else cell
