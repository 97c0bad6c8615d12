"""The one reader of prompt files: text, CSV, TSV, workbooks, JSON and JSON Lines.

It reads what is plain. Where two readings are likely it has a `Question`, and gives no rows.
"""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from wordfold.io.prompts import columns, tables, workbooks
from wordfold.io.prompts.columns import Roles, Samples, named, setting_of
from wordfold.io.prompts.encodings import decode, detect_encoding, encoding_note
from wordfold.io.prompts.records import is_surely_json, json_records, text_prompts
from wordfold.io.prompts.rows import BadRow, Choices, Found, Question, Record, Row
from wordfold.io.prompts.shapes import references_in, row_of, setting_value
from wordfold.io.storage import read_bytes
from wordfold.schema import limits
from wordfold.schema.errors import Refusal, quote

NO_CHOICES = Choices()
NO_CONTEXT = "none"
_MOST_NAMES_LISTED = 30
_CELLS_SAMPLED = 50
# Read a line at a time, these would give their markup as prompts.
# Each kind of file has its suffixes, and the bytes that it starts with.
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
    "a Pages or Numbers document": ((".pages", ".numbers"), ()),
    "a PDF": ((".pdf",), (b"%PDF-",)),
    "a picture": ((".png", ".jpg", ".jpeg", ".heic"), (b"\x89PNG", b"\xff\xd8\xff")),
    "a Parquet file": ((".parquet",), ()),
    "a zip archive": ((".zip",), ()),
    "compressed with gzip": ((".gz",), (b"\x1f\x8b",)),
}


@dataclass(frozen=True)
class PromptFile:
    """What a file holds, and how it was read."""

    name: str
    found: Found
    records: list[Record]
    names: list[str]  # of all its columns
    roles: Roles
    questions: list[Question]

    def rows(self) -> list[Row | BadRow]:
        """Returns every row, good or bad, and refuses while a question is open."""
        if self.questions:
            raise Refusal(" ".join(f"{each.text} {each.flags}" for each in self.questions))
        roles = self.roles if self.roles.prompt else Roles(["prompt"])
        return [row_of(record, roles, self.found.unit) for record in self.records]

    def good_rows(self) -> list[Row]:
        """Returns the rows, and refuses a bad one, for work that must not pass over any."""
        rows = self.rows()
        for row in rows:
            if isinstance(row, BadRow):
                raise Refusal(f"{self.name}, {row.place}: {row.error}")
        return [row for row in rows if isinstance(row, Row)]

    def describe(self) -> str:
        """Says how the file was read, for the command line."""
        found = self.found
        total = len(self.records)
        text = f"{self.name}: {total:,} {'row' if total == 1 else 'rows'}"
        if self.roles.prompt:
            text += f" from column {_listed(self.roles.prompt)}"
            text += " with no header" if found.header is False else ""
        text += f" (sheet {quote(found.sheet)})" if found.sheet else f" (encoding {found.encoding})"
        if others := [sheet for sheet in found.sheets if sheet != found.sheet]:
            text += f"; --sheet reads another: {_listed(others)}"
        if found.encoding_note:
            text += "; --encoding names another"
        return " ".join([f"{text}.", *self.notes()])

    def notes(self) -> list[str]:
        """Lists what decides a run besides the prompts' column, to be told before it starts."""
        roles = self.roles
        found = self.found
        notes = []
        if found.encoding_note:
            notes.append(found.encoding_note)
        if found.skipped == 1:
            notes.append(f"A {found.unit} is passed over at the top.")
        elif found.skipped:
            notes.append(f"{found.skipped} {found.unit}s are passed over at the top.")
        if roles.joined() != roles.prompt:
            notes.append(f"Each prompt is joined from {_listed(roles.joined())}.")
        references = (name for row in _objects(self.records) for name in references_in(row, roles))
        if used := list(dict.fromkeys(references)):
            notes.append(f"References come from {_listed(used)}.")
        others = (name for name in self.names if name not in (*used, *roles.joined()))
        if unused := [name for name in others if columns.may_name_references(name)]:
            notes.append(f"No reference is taken from {_listed(unused)}.")
        for name in self.names:
            if name not in roles.joined() and (what := self._set_by(name)):
                notes.append(f"Column {name!r} sets {what} for each row that has a value there.")
        return notes

    def _set_by(self, name: str) -> str | None:
        """Names the settings that a column sets, if it sets any."""
        cells = (row.get(name) for row in _objects(self.records))
        if named("settings", [name]):
            keys = dict.fromkeys(key for cell in cells if isinstance(cell, dict) for key in cell)
            known = [key for key in keys if setting_of(key) or key == "document"]
            return ", ".join(known) or ("settings" if keys else None)
        setting = setting_of(name)
        if setting and any(setting_value(setting, cell) is not None for cell in cells):
            return "the system message" if setting == "system" else setting
        return None


def read_file(path: Path, choices: Choices = NO_CHOICES) -> PromptFile:
    data = read_bytes(path, limits.FILE_BYTES)
    return examine(data, path.name, choices, limits.FILE_ROWS, limits.FILE_BYTES)


def read_good_prompts(path: Path) -> list[Row]:
    """Reads a file for a program, which hears of a legacy encoding through a warning."""
    file = read_file(path)
    if file.found.encoding_note:
        warnings.warn(f"{file.name}: {file.found.encoding_note}", stacklevel=2)
    return file.good_rows()


def examine(data: bytes, name: str, choices: Choices, max_rows: int, max_bytes: int) -> PromptFile:
    """Finds a file's records and the roles of its columns, or else what to ask about them."""
    found = _open(data, name, choices, max_bytes)
    records = list(islice(found.records, max_rows + 1))
    names = list(dict.fromkeys(chain(found.names, *_objects(records))))
    columns.check_names(names, name)
    questions = list(found.questions)
    roles = Roles()
    if not questions and len(records) > max_rows:
        raise Refusal(f"{name} has more rows than the limit of {max_rows:,}. Split it.")
    if not questions and not records:
        raise Refusal(f"{name} holds no prompts.")
    if questions and questions[0].choice == "sheet":
        del questions[1:]  # all else depends on the answer
    elif names:
        roles, asked = _roles(records, names, name, found.column or choices.column, choices.context)
        questions += asked
    return PromptFile(name, found, records, names, roles, questions)


def kind_by_signature(data: bytes) -> str | None:
    """Names the kind of a file whose first bytes show that it is no plain text."""
    if data.startswith(workbooks.SIGNATURES):
        return "an Office file or a zip archive"
    kinds = (kind for kind, (_, signatures) in _NOT_READ.items() if data.startswith(signatures))
    return next(kinds, None)


def _open(data: bytes, name: str, choices: Choices, max_bytes: int) -> Found:
    """Reads the bytes as a workbook or as text, and refuses other kinds of file by name."""
    for kind, (suffixes, signatures) in _NOT_READ.items():
        if name.lower().endswith(suffixes) or data.startswith(signatures):
            raise Refusal(
                f"{name} is {kind}, which Wordfold doesn't read. Save the prompts as plain text, "
                "one a line, or as CSV, Excel or JSON."
            )
    if not data:
        return Found([])
    if data.startswith(workbooks.SIGNATURES):
        return workbooks.read_workbook(data, name, choices, max_bytes)
    encoding = choices.encoding or detect_encoding(data)
    try:
        text = decode(data, name, encoding)
    except Refusal as refusal:
        if choices.encoding:
            raise
        flags = "Name it with --encoding."
        return Found([], encoding=encoding, questions=(Question("encoding", str(refusal), flags),))
    found = _found_in_text(text, name, choices)
    return replace(found, encoding=encoding, encoding_note=encoding_note(text, encoding))


def _found_in_text(text: str, name: str, choices: Choices) -> Found:
    """Reads a text as JSON, as a table or as plain prompts, by its suffix and its content."""
    suffix = Path(name).suffix.lower()
    if fenced := re.fullmatch(r"```\w*(\n.*\n)```\s*", text, re.DOTALL):
        text = fenced[1]  # as copied from a chat
    if not text.strip():
        return Found([])
    if suffix in (".json", ".jsonl", ".ndjson") or is_surely_json(text):
        return Found(json_records(text, name, suffix != ".json", choices.column))
    if suffix in (".csv", ".tsv") or tables.is_surely_a_table(text, choices):
        return tables.read_delimited(text, name, choices)
    if suffix in workbooks.SUFFIXES:
        raise workbooks.unreadable(name)
    return text_prompts(text, name, choices)


def _roles(
    records: list[Record], names: list[str], file: str, column: str | None, context: str | None
) -> tuple[Roles, list[Question]]:
    """Works out which columns make up the prompt, or what to ask about them."""
    samples = _samples(records, names)
    prompt = [_column(column, names, file)] if column else columns.prompt_columns(samples)
    if not prompt:
        # Among plain texts, the few objects of a JSON list are only bad rows.
        are_objects = all(isinstance(record.value, dict | Refusal) for record in records)
        return Roles(), [_ask_column(names, file)] if are_objects else []
    if context is not None:
        before = [] if context == NO_CONTEXT else [_column(context, names, file)]
        return columns.roles_of(prompt, samples, [] if before == prompt else before), []
    roles = columns.roles_of(prompt, samples)
    if passages := columns.possible_passages(roles, samples):
        text = f"Does the model need {_listed(passages)} of {file} before each prompt?"
        flags = f"Give --context {passages[0]!r}, or --context {NO_CONTEXT}."
        return roles, [Question("context", text, flags)]
    return roles, []


def _objects(records: list[Record]) -> Iterator[dict[str, Any]]:
    return (record.value for record in records if isinstance(record.value, dict))


def _samples(records: list[Record], names: list[str]) -> Samples:
    """Collects the first filled cells of each column."""
    samples: Samples = {name: [] for name in names}
    for row in _objects(records):
        for name, cell in row.items():
            is_filled = bool(cell.strip()) if isinstance(cell, str) else cell is not None
            if is_filled and len(samples[name]) < _CELLS_SAMPLED:
                samples[name].append(cell)
    return samples


def _column(wanted: str, names: list[str], file: str) -> str:
    if chosen := named(wanted, names):
        return chosen
    raise Refusal(f"{file} has no column {quote(wanted)}. It has {_listed(names)}.")


def _ask_column(names: list[str], file: str) -> Question:
    flags = f"Give --column one of {_listed(names)}."
    if file.lower().endswith(".csv"):
        flags += " If each whole line is a prompt, save it as .txt."
    return Question("column", f"Which column of {file} holds the prompts?", flags)


def _listed(names: list[str]) -> str:
    """Lists names without shortening any, since the user may have to type one."""
    more = ", and more" if len(names) > _MOST_NAMES_LISTED else ""
    return ", ".join(map(repr, names[:_MOST_NAMES_LISTED])) + more
