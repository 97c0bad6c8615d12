"""What the page is told about a file of prompts, before any of it runs."""

from collections.abc import Mapping
from typing import Any

from wordfold.base import limits
from wordfold.base.errors import Refusal, quote
from wordfold.files.prompts import Choices, Reading, examine
from wordfold.files.rows import BadRow, Row
from wordfold.files.shapes import as_texts
from wordfold.files.text import ENCODINGS

Query = Mapping[str, str]


def rows_of(data: bytes, name: str, query: Query) -> list[dict[str, Any]]:
    return [_as_json(row) for row in _read(data, name, query).rows()]


def preview(data: bytes, name: str, query: Query) -> dict[str, Any]:
    """While the column is unclear there are no `rows`, only `cells` to choose it by."""
    reading = _read(data, name, query)
    opened, is_unclear = reading.opened, reading.is_unclear()
    objects = [record for record in reading.records if isinstance(record.value, dict)]
    cells = [{"line": n, "columns": as_texts(value)} for n, _, value in objects if is_unclear]
    return {
        "rows": [] if is_unclear else [_as_json(row) for row in reading.rows()],
        "cells": cells,
        "unit": opened.found.unit,
        "columns": reading.names,
        "taken": reading.taken,
        "header": opened.found.header,
        "sheet": opened.sheet,
        "sheets": opened.sheets,
        "encoding": opened.encoding,
        "encodings": ENCODINGS,
    }


def _read(data: bytes, name: str, query: Query) -> Reading:
    encoding = query.get("encoding")
    if encoding and encoding not in ENCODINGS:  # some of Python's codecs take quadratic time
        raise Refusal(f"The encoding must be one of {', '.join(ENCODINGS)}, not {quote(encoding)}.")
    header = query["header"] == "true" if "header" in query else None
    choices = Choices(query.get("column"), header, query.get("sheet"), encoding)
    return examine(data, name, choices, limits.UPLOAD_ROWS, limits.UPLOAD_BYTES)


def _as_json(row: Row | BadRow) -> dict[str, Any]:
    if isinstance(row, BadRow):
        return row.label() | {"error": row.error}
    return row.label() | {"messages": row.conversation.messages(), "settings": row.settings}
