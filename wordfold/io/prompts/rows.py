"""A row of a file of prompts: as it was found, and once it is checked."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Literal, NamedTuple

from wordfold.io.prompts.references import asserted, final_answer, is_assertion
from wordfold.schema.conversation import Conversation
from wordfold.schema.errors import Refusal, quote
from wordfold.schema.settings import check_text

Unit = Literal["row", "line"]

TEXT_KEYS = ("text", "value", "content")  # of an object that is an answer
_KEYS = {"prompt", "messages", "document", "answer", "settings", "columns"}


@dataclass(frozen=True)
class Choices:
    """What the user says about a file. Whatever is None is read from it, or asked."""

    column: str | None = None
    header: bool | None = None
    sheet: str | None = None
    encoding: str | None = None
    context: str | None = None
    split: str | None = None


class Question(NamedTuple):
    """A file has two likely readings, and nothing runs until the user has chosen."""

    choice: str  # the field of Choices that answers it
    text: str
    flags: str  # how to answer on the command line


class Shown(str):
    """A number, a date or a time, as its cell in a workbook shows it."""

    value: str  # without its format
    spellings: list[str]  # other ways to write the same


class Record(NamedTuple):
    number: int
    value: Any  # a text, a list of turns, an object by its columns, or a Refusal


@dataclass(frozen=True)
class Found:
    """What a file holds, before a column is picked."""

    records: Iterable[Record]
    unit: Unit = "line"
    names: list[str] = field(default_factory=list)  # of the columns
    column: str | None = None  # where the user chose one, or there is no other
    header: bool | None = None  # whether a table has one
    skipped: int = 0  # filled rows above the header
    split: str | None = None  # how a text was cut into prompts
    encoding: str | None = None
    encoding_note: str | None = None  # shows a word of a file that isn't Unicode
    sheet: str | None = None
    sheets: list[str] = field(default_factory=list)
    questions: tuple[Question, ...] = ()


@dataclass(frozen=True)
class _Placed:
    line: int  # as the user's own program numbers it: a spreadsheet's row, an editor's line
    _: KW_ONLY
    unit: Unit = "line"
    columns: dict[str, str] = field(default_factory=dict)  # all but the prompt; never run

    def label(self) -> dict[str, Any]:
        """What goes with whatever becomes of the row."""
        return {"line": self.line} | ({"columns": self.columns} if self.columns else {})

    @property
    def place(self) -> str:
        return f"{self.unit} {self.line}"


@dataclass(frozen=True)
class Row(_Placed):
    conversation: Conversation
    answers: tuple[str, ...] = ()
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def document(self) -> str:
        return str(self.settings.get("document") or "")

    def joined(self) -> "Row":
        """Returns the same text for the model, with the document as a part of its turn."""
        settings = {name: value for name, value in self.settings.items() if name != "document"}
        conversation = self.conversation.with_document(self.document)
        return replace(self, conversation=conversation, settings=settings)


@dataclass(frozen=True)
class BadRow(_Placed):
    error: str


def row_from(line: int, entry: Any) -> Row | BadRow:
    """Checks a prompt, or {prompt or messages, document, answer, settings, columns}."""
    if not isinstance(entry, dict):
        entry = {"prompt": entry}
    try:
        conversation = Conversation.parse(entry.get("messages") or entry.get("prompt"))
        settings = entry.get("settings") or {}
        if not isinstance(settings, dict):
            raise Refusal(f"A row's settings must be a JSON object, not {quote(settings)}.")
        settings = _with_document(settings, entry.get("document"))
        answers, columns = answers_in(entry.get("answer")), check_columns(entry.get("columns"))
        return Row(line, conversation, answers, settings, columns=columns)
    except Refusal as refusal:
        return BadRow(line, str(refusal))


def _with_document(settings: dict[str, Any], document: object) -> dict[str, Any]:
    given = [each for each in (document, settings.get("document")) if each not in (None, "")]
    if len(given) > 1:
        raise Refusal("The row has a passage, and also a document in its settings: drop one.")
    return settings | {"document": check_text(given[0], "document")} if given else settings


def good_rows_from(entries: Iterable[Any]) -> list[Row]:
    """A program's own list. No key is passed over, since a passage or an answer might be in it."""
    rows = []
    for number, entry in enumerate(entries, 1):
        if isinstance(entry, dict) and (other := entry.keys() - _KEYS):
            known = ", ".join(sorted(_KEYS))
            raise Refusal(
                f"Prompt {number} has the key {quote(min(map(str, other)))}. Known: {known}."
            )
        if isinstance(entry, dict):  # a data frame's empty cell is NaN
            entry = {key: value for key, value in entry.items() if value == value}
        if isinstance(row := row_from(number, entry), BadRow):
            raise Refusal(f"Prompt {number}: {row.error}")
        rows.append(row)
    if not rows:
        raise Refusal("There are no prompts.")
    return rows


def answers_in(given: object) -> tuple[str, ...]:
    """One answer or several, each a text, a number, or an object with a text as SQuAD has."""
    if isinstance(given, list):
        return tuple(answer for each in given for answer in answers_in(each))
    if isinstance(given, dict):
        if isinstance(kind := given.get("type"), str) and is_assertion(f"{kind}:"):
            values = answers_in(given.get("value"))
            return tuple(text for value in values or [""] for text in asserted(f"{kind}: {value}"))
        for key in TEXT_KEYS:
            if key in given:
                return answers_in(given[key])
        raise Refusal(f"An answer is a text, or an object with a text, not {quote(given)}.")
    if isinstance(given, Shown):
        return tuple(dict.fromkeys([str(given), *given.spellings]))
    text = "" if given is None else final_answer(str(given))
    return tuple(asserted(text)) if text else ()


def check_columns(given: object) -> dict[str, str]:
    if given is None:
        return {}
    if not isinstance(given, dict) or not all(isinstance(text, str) for text in given.values()):
        raise Refusal(f"A row's columns must be an object of texts, not {quote(given)}.")
    return given
