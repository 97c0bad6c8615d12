"""Finds the header and the rows of a CSV or TSV file as spreadsheets really save them."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, zip_longest
from typing import NamedTuple

from wordfold.base import limits
from wordfold.base.errors import Refusal, quote

_DELIMITERS = ",;\t|"
_BLANK = _DELIMITERS + " \n\xa0"
_ONE_COLUMN = "\0"  # never in a text, so commas and semicolons stay in the cell
_HEADER_WITHIN = 50  # rows
csv.field_size_limit(limits.FILE_BYTES)

Record = tuple[int, list[str] | Refusal]


class _Header(NamedTuple):
    line: int
    cells: list[str]
    delimiter: str

    def is_one_cell(self) -> bool:
        return sum(bool(cell.strip()) for cell in self.cells) == 1


def column_name(cell: str) -> str:
    return cell.strip().strip('\ufeff\u200b"').casefold()


def table_rows(text: str, name: str) -> Iterator[tuple[int, dict[str, str] | Refusal]]:
    header_line, header, delimiter = _find_header(text, name)
    names = [column_name(cell) for cell in header]
    for wanted in ("prompt", "answer"):
        if names.count(wanted) > 1:
            raise Refusal(f"{name}, line {header_line}: two columns are named {wanted}.")
    # A prompt's own spaces are kept, unless the header shows that they belong to the separator.
    spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
    for line, cells in _records(text, delimiter, name, header_line, spaced):
        if isinstance(cells, Refusal):
            yield line, cells
        elif not "".join(cells).strip(_BLANK):
            continue
        elif cells == header and len(header) > 1:
            continue  # two exports were joined; in a single column, "prompt" may be a prompt
        elif any(cell.strip() for cell in cells[len(header) :]):
            too_many = Refusal(
                f"The row has {len(cells)} cells but the header has {len(header)}: "
                f"put quotes around a cell that holds {quote(delimiter)}."
            )
            yield line, too_many
        else:
            yield line, dict(zip_longest(names, cells, fillvalue=""))


def _find_header(text: str, name: str) -> _Header:
    declared = re.match(r'"?sep=([^"\n])"?\n', text, re.IGNORECASE)
    delimiters = declared[1] if declared else _DELIMITERS
    found = []
    for delimiter in delimiters:
        with suppress(Refusal):
            for line, cells in islice(_records(text, delimiter, name), _HEADER_WITHIN):
                if isinstance(cells, list) and "prompt" in map(column_name, cells):
                    found.append(_Header(line, cells, delimiter if len(cells) > 1 else _ONE_COLUMN))
    if not found:
        raise Refusal(
            f"{name} has no column named prompt (it starts {quote(text.strip()[:50])}). "
            "Name the column, or save one prompt a line as .txt."
        )
    # A lone "Prompt" may be a title above the real header.
    return min(found, key=lambda header: (header.is_one_cell(), header.line))


def _records(
    text: str, delimiter: str, name: str, after: int = 0, spaced: bool = False
) -> Iterator[Record]:
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, strict=True, skipinitialspace=spaced
    )
    while True:
        line = reader.line_num + 1
        try:
            cells: list[str] | Refusal = next(reader)
        except StopIteration:
            return
        except csv.Error:
            if reader.line_num > line:
                raise Refusal(
                    f"{name}, line {line}: a quote opens and doesn't close properly, "
                    "so the rows after it can't be told apart."
                ) from None
            cells = Refusal('The row has a stray quote: inside a quoted cell, write it as "".')
        if line > after:
            yield line, cells
