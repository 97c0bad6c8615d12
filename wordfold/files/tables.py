"""Finds the header and the rows among the cells of a sheet or a CSV file."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from wordfold.base.errors import Refusal
from wordfold.files.columns import (
    check_names,
    column_name,
    letter_of,
    named,
    placed_at,
    prompt_columns,
    words_of,
)
from wordfold.files.rows import Found, Record

HEADER_WITHIN = 50  # rows
_LONE_NAME_WORDS = 2


class Cells(NamedTuple):
    row: int
    text_line: int
    cells: list[str]
    fault: Refusal | None = None

    def filled(self) -> list[int]:
        return [index for index, cell in enumerate(self.cells) if cell.strip()]

    def width(self) -> int:
        return max(self.filled(), default=-1) + 1


def header_naming(top: Sequence[Cells], column: str) -> Cells | None:
    """A lone "Prompt" may be a title above the real header."""
    found = [row for row in top if column_name(column) in map(column_name, row.cells)]
    return min(found, key=lambda row: len(row.filled()) == 1, default=None)


def find_header(top: Sequence[Cells], column: str | None, header: bool | None) -> Cells | None:
    """`column` and `header` are what the user said, if anything."""
    if header is False or not top:
        return None
    likeliest = header_naming(top, "prompt") or _header_by_shape(top)
    if header and not likeliest:
        likeliest = top[0]
    if column is None or _chosen(column, _names(likeliest, top)):
        return likeliest
    return header_naming(top, column) or likeliest


def _header_by_shape(top: Sequence[Cells]) -> Cells | None:
    """Titles are narrower than the table below them. A single column needs no header."""
    wide = [row for row in top if len(row.filled()) > 1]
    if not wide:
        return top[0] if _is_lone_name("".join(top[0].cells)) else None
    usual = Counter(row.width() for row in reversed(wide)).most_common(1)[0][0]
    first_wide_enough = next(row for row in wide if row.width() >= usual)
    above = (row for row in wide if row.row < first_wide_enough.row)
    return next((row for row in above if prompt_columns(row.cells)), first_wide_enough)


def _is_lone_name(cell: str) -> bool:
    is_sentence = len(words_of(cell)) > _LONE_NAME_WORDS or cell.strip().endswith((".", "?", "!"))
    return not is_sentence and bool(prompt_columns([cell]))


def table_of(
    rows: Iterable[Cells], top: Sequence[Cells], header: Cells | None, column: str | None, file: str
) -> Found:
    """`top` holds the first of the `rows`."""
    names = _names(header, top)
    below = [row for row in top if not header or row.row >= header.row]
    in_use = sorted({index for row in below for index in row.filled() if index < len(names)})
    offered = [names[index] for index in in_use]
    check_names(offered, file)
    if header and list(map(column_name, header.cells)).count("answer") > 1:
        raise Refusal(f"{file}, row {header.row}: two columns are named answer.")
    if column is not None:
        column = _chosen(column, names) or column
    elif len(offered) == 1:
        [column] = offered
    records = _records(rows, header, names, set(offered))
    return Found(records, "row", offered, column, header is not None)


def _chosen(column: str, names: Sequence[str]) -> str | None:
    return named(column, names) or placed_at(column, names)


def _names(header: Cells | None, top: Sequence[Cells]) -> list[str]:
    """A column goes by its letter where it has no name of its own."""
    if not header:
        return [
            letter_of(index) for index in range(max((len(row.cells) for row in top), default=0))
        ]
    uses = Counter(map(column_name, header.cells))
    names: dict[str, None] = {}
    for index, cell in enumerate(header.cells):
        name = cell.strip() or letter_of(index)
        if cell.strip() and uses[column_name(cell)] > 1:
            name += f" ({letter_of(index)})"
        while name in names:
            name += f" ({letter_of(index)})"
        names[name] = None
    return list(names)


def _records(
    rows: Iterable[Cells], header: Cells | None, names: list[str], offered: set[str]
) -> Iterator[Record]:
    for row in rows:
        if header and row.row <= header.row:
            continue
        if header and row.cells == header.cells and len(header.filled()) > 1:
            continue  # two exports were joined; in a single column, "prompt" may be a prompt
        yield Record(row.row, row.text_line, row.fault or _by_name(row, names, offered))


def _by_name(row: Cells, names: list[str], offered: set[str]) -> dict[str, str] | Refusal:
    if "".join(row.cells[len(names) :]).strip():
        return Refusal(
            f"The row has {len(row.cells)} cells but the table has {len(names)} columns: "
            "put quotes around a cell that holds the separator."
        )
    cells = zip_longest(names, row.cells[: len(names)], fillvalue="")
    return {name: cell for name, cell in cells if name in offered or cell.strip()}
