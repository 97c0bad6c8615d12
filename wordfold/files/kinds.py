"""Tells what kind of file it is, and hands it to the reader of that kind."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from wordfold.base.errors import Refusal, quote
from wordfold.files import workbooks
from wordfold.files.columns import named, prompt_columns
from wordfold.files.delimited import Delimited
from wordfold.files.lines import filled_lines, is_surely_json, json_records
from wordfold.files.rows import Found
from wordfold.files.tables import HEADER_WITHIN, Cells, find_header, table_of
from wordfold.files.text import decode, guess_encoding

# Read a line at a time, these would give their markup as prompts. By suffixes and first bytes.
_NOT_READ: dict[str, tuple[tuple[str, ...], tuple[bytes, ...]]] = {
    "a YAML file": ((".yaml", ".yml"), ()),
    "a TOML file": ((".toml",), ()),
    "an XML file": ((".xml",), ()),
    "a web page": ((".html", ".htm"), ()),
    "a notebook": ((".ipynb",), ()),
    "a Rich Text (RTF) document": ((".rtf",), (b"{\\rtf",)),
    "a Word document": ((".docx", ".doc"), ()),
    "an OpenDocument text": ((".odt",), ()),
    "a PowerPoint presentation": ((".pptx", ".ppt"), ()),
    "a Pages document": ((".pages",), ()),
    "a Numbers document": ((".numbers",), ()),
    "a PDF": ((".pdf",), (b"%PDF-",)),
    "a picture": ((".png", ".jpg", ".jpeg", ".heic"), (b"\x89PNG", b"\xff\xd8\xff")),
    "a Parquet file": ((".parquet",), ()),
    "a zip archive": ((".zip",), ()),
    "compressed with gzip": ((".gz",), (b"\x1f\x8b",)),
}


@dataclass(frozen=True)
class Choices:
    """What the user says about a file. Whatever is None is worked out from it."""

    column: str | None = None
    header: bool | None = None
    sheet: str | None = None
    encoding: str | None = None


@dataclass(frozen=True)
class Opened:
    found: Found
    encoding: str | None = None
    sheet: str | None = None
    sheets: list[str] = field(default_factory=list)


def open_file(data: bytes, name: str, choices: Choices, max_bytes: int) -> Opened:
    suffix = Path(name).suffix.lower()
    for kind, (suffixes, signatures) in _NOT_READ.items():
        if suffix in suffixes or data.startswith(signatures):
            raise Refusal(
                f"{name} is {kind}, which Wordfold doesn't read. Save the prompts as plain text, "
                "one a line, or as CSV, Excel or JSON."
            )
    if data.startswith(workbooks.SIGNATURES):
        return _open_workbook(workbooks.read_sheets(data, name, max_bytes), name, choices)
    if not data:
        return Opened(Found([]))
    encoding = choices.encoding or guess_encoding(data)
    return Opened(_found_in_text(decode(data, name, encoding), name, choices), encoding)


def _open_workbook(sheets: dict[str, list[Cells]], name: str, choices: Choices) -> Opened:
    def table(sheet: str) -> Found:
        top = sheets[sheet][:HEADER_WITHIN]
        header = find_header(top, choices.column, choices.header)
        return table_of(sheets[sheet], top, header, choices.column, name)

    def names_the_prompts(sheet: str) -> bool:
        names = table(sheet).names
        return bool(named(choices.column, names) if choices.column else prompt_columns(names))

    if not sheets:
        return Opened(Found([]))
    if choices.sheet is None:
        sheet = next(filter(names_the_prompts, sheets), next(iter(sheets)))
    elif chosen := named(choices.sheet, list(sheets)):
        sheet = chosen
    else:
        has = ", ".join(map(quote, sheets))
        raise Refusal(f"{name} has no filled sheet {quote(choices.sheet)}. It has {has}.")
    return Opened(table(sheet), sheet=sheet, sheets=list(sheets))


def _found_in_text(text: str, name: str, choices: Choices) -> Found:
    suffix = Path(name).suffix.lower()
    if fenced := re.fullmatch(r"```\w*(\n.*\n)```\s*", text, re.DOTALL):
        text = fenced[1]  # as copied from a chat
    if not text.strip():
        return Found([])
    if suffix in (".json", ".jsonl", ".ndjson") or is_surely_json(text):
        return Found(json_records(text, name, suffix != ".json", choices.column))
    delimited = Delimited(text, name, choices.column, choices.header)
    if suffix in (".csv", ".tsv") or delimited.is_surely_a_table():
        return delimited.table()
    if suffix in workbooks.SUFFIXES:
        raise workbooks.unreadable(name)
    return Found(filled_lines(text))
