"""A script: a workbook on standard input, and its visible sheets as JSON Lines on standard output.

A few kilobytes can describe gigabytes of cells, and the library can't be stopped while it fills
them. So it gets a process of its own, which ends itself once it has taken too much.
Nothing of Wordfold is imported, so that it starts at once.
"""

import io
import json
import os
import sys
import threading
import time
from collections.abc import Iterator

import psutil
from python_calamine import CalamineSheet, SheetVisibleEnum, load_workbook

_TOO_LARGE = 3  # an exit status
_LEAST_MEMORY, _MEMORY_PER_BYTE = 200e6, 100
_LEAST_SECONDS, _SECONDS_PER_BYTE = 2, 1e-6
_CHECK_EVERY_S = 0.01
_BEHIND_THE_MODEL = 5  # niceness


def _watch(file_bytes: int) -> None:
    most_memory = _LEAST_MEMORY + _MEMORY_PER_BYTE * file_bytes
    most_seconds = _LEAST_SECONDS + _SECONDS_PER_BYTE * file_bytes
    process = psutil.Process()
    while process.memory_info().rss < most_memory and time.process_time() < most_seconds:
        time.sleep(_CHECK_EVERY_S)
    os._exit(_TOO_LARGE)


def _as_shown(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"  # a spreadsheet's own precision, and 1969 rather than 1969.0
    return str(value).replace("\r\n", "\n")


def _filled_rows(sheet: CalamineSheet) -> Iterator[tuple[int, list[str]]]:
    if sheet.start is None:
        return
    _, first_column = sheet.start
    for number, values in enumerate(sheet.iter_rows(), 1):
        if values.count("") < len(values):
            yield number, [""] * first_column + [_as_shown(value) for value in values]


def main(most_bytes: int) -> int:
    if sys.platform != "win32":
        os.nice(_BEHIND_THE_MODEL)
    data, written = sys.stdin.buffer.read(), 0
    threading.Thread(target=_watch, args=[len(data)], daemon=True).start()
    workbook = load_workbook(io.BytesIO(data))
    for sheet in workbook.sheets_metadata:
        if sheet.visible != SheetVisibleEnum.Visible:
            continue
        for number, cells in _filled_rows(workbook.get_sheet_by_name(sheet.name)):
            line = json.dumps([sheet.name, number, cells], ensure_ascii=False)
            written += sys.stdout.buffer.write(line.encode() + b"\n")
            if written > most_bytes:
                return _TOO_LARGE
    return 0


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1])))
