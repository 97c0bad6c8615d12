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
    encoding = next((code for mark, code in _MARKS if data.startswith(mark)), None)
    if encoding is None and 0 in data:
        # UTF-16 without its mark: the zero bytes of Latin letters and line ends give the order.
        encoding = "utf-16-be" if data[::2].count(0) > data[1::2].count(0) else "utf-16-le"
        if len(data) % 2 or data.count(0) <= data.count(b"\n") / 2 or data.count(0) == 1:
            encoding = None  # a stray zero in UTF-8, which is refused below
    try:
        text = data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Refusal(
            f"{name}, line {line}: the text is neither UTF-8 nor UTF-16, and an older encoding "
            "can't be told for sure. Save the file as UTF-8."
        ) from None
    if "\0" in text:
        raise Refusal(f"{name} holds NUL bytes, so it is not a text file.")
    return text.lstrip("\ufeff")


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
        level = [v for c in containers for v in (c.values() if isinstance(c, dict) else c)]
    raise too_deep


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise Refusal(f"The key {quote(key)} appears twice in one JSON object.")
        found[key] = value
    return found
