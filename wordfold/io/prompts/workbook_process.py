"""A script: a workbook on standard input, and its visible sheets as JSON Lines on standard output.

A few kilobytes can describe gigabytes of cells, and the library can't be stopped while it fills
them. So it gets a process of its own, which ends itself once it has taken too much.
Nothing of Wordfold is imported, so that it starts at once.
"""

import datetime
import io
import json
import os
import re
import sys
import threading
import time
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from xml.etree import ElementTree

import excelize  # type: ignore[import-untyped]
import psutil
from python_calamine import CalamineSheet, SheetVisibleEnum, load_workbook

_TOO_LARGE = 3  # an exit status
_LEAST_MEMORY, _MEMORY_PER_BYTE = 200e6, 100
_LEAST_SECONDS, _SECONDS_PER_BYTE = 2, 4e-6
_CHECK_EVERY_S = 0.01
_BEHIND_THE_MODEL = 5  # niceness
_UNZIPPED_BYTES = 2**31 - 1  # beyond its own limit, Excelize unpacks to files that a kill leaves
_SHORT_DATE = "yyyy-mm-dd"  # for the format that each computer shows in its own way
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"

Place = tuple[int, int]  # a row and a column, from 0
Cell = str | list[str]  # a text, or [what it shows, its value, other spellings...]


@dataclass
class _Looks:
    """How a sheet's cells are shown, such as 25% for 0.25.

    Calamine reads the values of every format, but not this. Excelize tells it, but only of .xlsx.
    """

    shown: dict[Place, str] = field(default_factory=dict)
    merged: list[tuple[Place, Place]] = field(default_factory=list)  # first and last cells


def _watch(file_bytes: int) -> None:
    most_memory = _LEAST_MEMORY + _MEMORY_PER_BYTE * file_bytes
    most_seconds = _LEAST_SECONDS + _SECONDS_PER_BYTE * file_bytes
    process = psutil.Process()
    while process.memory_info().rss < most_memory and time.process_time() < most_seconds:
        time.sleep(_CHECK_EVERY_S)
    os._exit(_TOO_LARGE)


def _looks_of(data: bytes) -> dict[str, _Looks]:
    """Nothing for .xls and .xlsb, or where the styles can't be read."""
    with suppress(zipfile.BadZipFile, KeyError, RuntimeError):
        archive = zipfile.ZipFile(io.BytesIO(data))
        if "xl/workbook.xml" in archive.namelist():
            return _excel_looks(data)
        tables = ElementTree.fromstring(archive.read("content.xml")).iter(f"{_TABLE}table")
        return {table.get(f"{_TABLE}name", ""): _opendocument_looks(table) for table in tables}
    return {}


def _excel_looks(data: bytes) -> dict[str, _Looks]:
    options = excelize.Options(
        short_date_pattern=_SHORT_DATE,
        unzip_size_limit=_UNZIPPED_BYTES,
        unzip_xml_size_limit=_UNZIPPED_BYTES,
    )
    workbook, looks = excelize.open_reader(data, options), {}
    for sheet in workbook.get_sheet_list():
        rows = enumerate(workbook.get_rows(sheet))
        shown = {(r, c): text for r, row in rows for c, text in enumerate(row) if text}
        looks[sheet] = _Looks(shown)
    return looks


def _opendocument_looks(table: ElementTree.Element) -> _Looks:
    """That format stores each cell's text as it was shown, and equal neighbours only once."""
    looks, r = _Looks(), 0
    for row in table.iter(f"{_TABLE}table-row"):
        rows, c = range(r, r + _count(row, "rows-repeated")), 0
        for cell in row:
            columns = range(c, c + _count(cell, "columns-repeated"))
            if (text := cell.find(f"{_TEXT}p")) is not None:
                shown = "".join(text.itertext())
                looks.shown.update({(y, x): shown for y in rows for x in columns})
            if (height := _count(cell, "rows-spanned")) > 1:
                looks.merged += [((r, x), (r + height - 1, x)) for x in columns]
            c = columns.stop
        r = rows.stop
    return looks


def _count(element: ElementTree.Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))


def _cell(value: object, shown: str | None) -> Cell:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, str):
        return value.replace("\r\n", "\n")
    # A spreadsheet's own precision, and 1969 rather than 1969.0.
    plain = f"{value:.15g}" if isinstance(value, float) else str(value)
    shown = re.sub(r"^0 (?=\d+/)", "", (shown or "").strip())  # Excelize writes "0 3/4"
    spellings = _spellings(value, plain, shown)
    shown = shown or spellings[0]
    return plain if {shown, *spellings} == {plain} else [shown, plain, *spellings]


def _spellings(value: object, plain: str, shown: str) -> list[str]:
    """How an answer may write the same. `shown` is empty if the cell's format is unknown."""
    if isinstance(value, datetime.datetime):
        day, moment = value.date(), _spellings(value.time(), "", "")[0]
        return [f"{date} {moment}" for date in _spellings(day, str(day), shown[: len(str(day))])]
    if isinstance(value, datetime.date):
        d, m, year, month = value.day, value.month, value.year, f"{value:%B}"
        spellings = [plain, f"{d} {month} {year}", f"{month} {d}, {year}"]
        local = [f"{m}/{d}/{year}", f"{value:%d/%m/%Y}", f"{value:%d.%m.%Y}"]
        return spellings + local if shown in ("", plain) else spellings
    if isinstance(value, datetime.time):
        return [f"{value.hour}:{value:%M:%S}".removesuffix(":00")]
    if isinstance(value, float) and not shown and 0 < value < 1:
        return [plain, f"{value * 100:.15g}%"]
    # The 1 of a cell that shows 100% is no right answer.
    return [] if "%" in shown or (shown and isinstance(value, datetime.timedelta)) else [plain]


def _filled_rows(sheet: CalamineSheet, looks: _Looks) -> Iterator[tuple[int, list[Cell]]]:
    if sheet.start is None:
        return
    _, first_column = sheet.start
    # A cell that is merged downwards belongs to each of its rows.
    last_row_of = {first: last[0] for first, last in sheet.merged_cell_ranges or looks.merged}
    carried: dict[int, tuple[Cell, int]] = {}
    for r, values in enumerate(sheet.iter_rows()):
        if values.count("") == len(values):
            continue
        cells: list[Cell] = [""] * first_column
        for c, value in enumerate(values, first_column):
            cell = _cell(value, looks.shown.get((r, c)))
            if (r, c) in last_row_of:
                carried[c] = cell, last_row_of[r, c]
            above, last_row = carried.get(c, ("", -1))
            cells.append(above if r <= last_row else cell)
        yield r + 1, cells


def main(most_bytes: int) -> int:
    if sys.platform != "win32":
        os.nice(_BEHIND_THE_MODEL)
    data, written = sys.stdin.buffer.read(), 0
    threading.Thread(target=_watch, args=[len(data)], daemon=True).start()
    workbook = load_workbook(io.BytesIO(data))
    looks = _looks_of(data)
    for sheet in workbook.sheets_metadata:
        if sheet.visible != SheetVisibleEnum.Visible:
            continue
        values = workbook.get_sheet_by_name(sheet.name)
        for number, cells in _filled_rows(values, looks.get(sheet.name, _Looks())):
            line = json.dumps([sheet.name, number, cells], ensure_ascii=False)
            written += sys.stdout.buffer.write(line.encode() + b"\n")
            if written > most_bytes:
                return _TOO_LARGE
    return 0


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1])))
