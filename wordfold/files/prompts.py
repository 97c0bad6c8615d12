"""The one reader of prompt files: text, CSV, TSV, JSON and JSON Lines."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from wordfold.base import limits
from wordfold.base.errors import Refusal, quote
from wordfold.base.storage import read_bytes
from wordfold.base.untrusted import decode_text, parse_json
from wordfold.files.tables import column_name, table_rows
from wordfold.schema.conversation import Conversation

Entries = Iterator[tuple[int, Any]]  # a line number, and what was read there or a Refusal
_HEADER_WITHIN = 5  # lines, in a file whose name doesn't say that it is a table
_DOS_END_OF_FILE = "\x1a"


@dataclass(frozen=True)
class Row:
    line: int
    conversation: Conversation
    answers: tuple[str, ...] = ()
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class BadRow:
    line: int
    error: str


def read_prompts(path: Path) -> list[Row | BadRow]:
    return parse_prompts(read_bytes(path, limits.FILE_BYTES), path.name, limits.FILE_ROWS)


def parse_prompts(data: bytes, name: str, max_rows: int) -> list[Row | BadRow]:
    text = decode_text(data, name).removesuffix(_DOS_END_OF_FILE)
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if fenced := re.fullmatch(r"```\w*(\n.*\n)```\s*", text, re.DOTALL):
        text = fenced[1]  # as copied from a chat
    rows = [row_from(line, entry) for line, entry in islice(_entries(text, name), max_rows + 1)]
    if len(rows) > max_rows:
        raise Refusal(f"{name} has more rows than the limit of {max_rows:,}. Split it.")
    if not rows:
        raise Refusal(f"{name} holds no prompts.")
    return rows


def read_good_prompts(path: Path) -> list[Row]:
    """For work whose outcome would silently change if a row were passed over."""
    rows = read_prompts(path)
    for row in rows:
        if isinstance(row, BadRow):
            raise Refusal(f"{path.name}, line {row.line}: {row.error}")
    return [row for row in rows if isinstance(row, Row)]


def _entries(text: str, name: str) -> Entries:
    suffix = Path(name).suffix.lower()
    if not text.strip():
        return iter(())
    if suffix in (".json", ".jsonl", ".ndjson") or re.match(r'\s*(\[\s*)?\{\s*"', text):
        return _json_entries(text, name, by_line=suffix != ".json")
    # A spreadsheet's "Unicode text" is a table in a .txt file.
    if suffix in (".csv", ".tsv") or _has_header(text):
        return table_rows(text, name)
    return _lines(text)


def _has_header(text: str) -> bool:
    """Below the first line, a lone "prompt" is more likely a prompt than a header."""
    for index, (_, line) in enumerate(islice(_lines(text), _HEADER_WITHIN)):
        cells = re.split("[\t,;]", line)
        may_be_header = (index == 0 or len(cells) > 1) and _are_names(cells)
        if may_be_header and "prompt" in map(column_name, cells):
            return True
    return False


def _are_names(cells: list[str]) -> bool:
    return all(re.fullmatch(r'"?[\w-]*"?', cell) for cell in cells)


def _lines(text: str) -> Entries:
    return ((n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip())


def _json_entries(text: str, name: str, by_line: bool) -> Entries:
    try:
        whole = parse_json(text, name)
    except Refusal:
        first = next(_lines(text))[1].strip()
        is_one_document = first in ("[", "{")
        if is_one_document or (not by_line and isinstance(_parse_line(first), Refusal)):
            raise
        return ((n, _parse_line(line)) for n, line in _lines(text))
    start = len(text) - len(text.lstrip())
    if isinstance(whole, dict) and not {"prompt", "messages"} & set(map(column_name, whole)):
        lists = [key for key, value in whole.items() if isinstance(value, list)]
        if len(lists) > 1:
            raise Refusal(f"{name} holds several lists, {quote(lists)}; keep only the prompts.")
        if lists:
            # Keys and values alternate, so the list is the item after its key.
            items = list(_item_offsets(text, start, 2 * len(whole)))
            start, whole = items[2 * list(whole).index(lists[0]) + 1], whole[lists[0]]
    if not isinstance(whole, list):
        return iter([(text.count("\n", 0, start) + 1, whole)])
    return zip(_line_numbers(text, _item_offsets(text, start, len(whole))), whole, strict=True)


def _item_offsets(text: str, opening: int, count: int) -> Iterator[int]:
    """Where each item starts in the valid JSON list or object whose bracket is at `opening`."""
    decoder, gap, at = json.JSONDecoder(), re.compile(r"[\s,:]+"), opening + 1
    for _ in range(count):
        if skipped := gap.match(text, at):
            at = skipped.end()
        yield at
        _, at = decoder.raw_decode(text, at)


def _line_numbers(text: str, offsets: Iterator[int]) -> Iterator[int]:
    line, counted = 1, 0
    for offset in offsets:
        line, counted = line + text.count("\n", counted, offset), offset
        yield line


def _parse_line(line: str) -> Any:
    try:
        return parse_json(line.lstrip("\ufeff"), "The row")
    except Refusal as refusal:
        return refusal


def row_from(line: int, entry: Any) -> Row | BadRow:
    try:
        if isinstance(entry, Refusal):
            raise entry
        if not isinstance(entry, dict):
            return Row(line, Conversation.parse(entry))
        named = [(column_name(key), value) for key, value in entry.items() if value is not None]
        given = [value for key, value in named if key in ("prompt", "messages")]
        if len(given) != 1:
            has = quote([key for key, _ in named])
            raise Refusal(f"A row needs one prompt or messages; it has values for {has}.")
        columns = dict(named)
        answer, settings = columns.get("answer", []), columns.get("settings") or {}
        if not isinstance(settings, dict):
            raise Refusal(f"A row's settings must be a JSON object, not {quote(settings)}.")
        listed = answer if isinstance(answer, list) else [answer]
        answers = (str(one).strip() for one in listed)
        return Row(line, Conversation.parse(given[0]), tuple(filter(None, answers)), settings)
    except Refusal as refusal:
        return BadRow(line, str(refusal))
