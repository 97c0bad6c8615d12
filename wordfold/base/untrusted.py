"""Turns bytes from anyone into text and JSON, or into a refusal that names the cause."""

import codecs
import json
from typing import Any

from wordfold.base import limits
from wordfold.base.errors import Refusal, quote

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "an old Excel workbook",
    b"\x1f\x8b": "compressed with gzip",
    b"%PDF-": "a PDF",
}


def decode_text(data: bytes, name: str) -> str:
    for start, kind in _NOT_TEXT.items():
        if data.startswith(start):
            raise Refusal(f"{name} is {kind}, not text. Save it as CSV in UTF-8.")
    try:
        text = data.decode(_encoding_of(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Refusal(
            f"{name}, line {line}: the text is neither UTF-8 nor UTF-16, and an older encoding "
            "can't be told for sure. Save the file as UTF-8."
        ) from None
    if "\0" in text:
        raise Refusal(f"{name} holds NUL bytes, so it is not a text file.")
    return text.lstrip("\ufeff")


def _encoding_of(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # UTF-16 without its mark has a zero byte in each Latin letter and line end. Fewer zeros than
    # that are strays in UTF-8.
    zeros = data.count(0)
    if len(data) % 2 or zeros <= max(1, data.count(b"\n") / 2):
        return "utf-8"
    return "utf-16-be" if data[::2].count(0) > data[1::2].count(0) else "utf-16-le"


def parse_json(text: str, what: str) -> Any:
    too_deep = Refusal(f"{what} is nested more than {limits.JSON_DEPTH} levels deep.")
    try:
        value = json.loads(text, object_pairs_hook=_without_repeats)
    except RecursionError:
        raise too_deep from None
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, " if "\n" in text else ""
        raise Refusal(
            f"{what} is not valid JSON: {error.msg} ({place}column {error.colno})."
        ) from None
    except ValueError:
        raise Refusal(f"{what} holds a number with too many digits.") from None
    level = [value]
    for _ in range(limits.JSON_DEPTH + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return value
        level = []
        for container in containers:
            level += container.values() if isinstance(container, dict) else container
    raise too_deep


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise Refusal(f"The key {quote(key)} appears twice in one JSON object.")
        found[key] = value
    return found
