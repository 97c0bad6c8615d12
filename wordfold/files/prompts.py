"""The one reader of prompt files: text, CSV, TSV, workbooks, JSON and JSON Lines."""

from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from wordfold.base import limits
from wordfold.base.errors import Refusal, quote
from wordfold.base.storage import read_bytes
from wordfold.files.columns import check_names, named, prompt_columns
from wordfold.files.kinds import Choices, Opened, open_file
from wordfold.files.rows import BadRow, Record, Row
from wordfold.files.shapes import row_of

NO_CHOICES = Choices()
_MOST_NAMES_LISTED = 30


@dataclass(frozen=True)
class Reading:
    """What a file holds, and how it was read."""

    name: str
    opened: Opened
    records: list[Record]
    names: list[str]  # of all its columns
    taken: list[str]  # those that hold the prompts

    def is_unclear(self) -> bool:
        """Whether the user has to choose the column."""
        needs_one = (isinstance(record.value, dict | Refusal) for record in self.records)
        return bool(self.names) and not self.taken and all(needs_one)

    def rows(self) -> list[Row | BadRow]:
        if self.is_unclear():
            may_be_prose = self.name.lower().endswith(".csv")
            raise Refusal(
                f"Which column of {self.name}{self._read_as()} holds the prompts? "
                f"Give --column one of {_listed(self.names)}."
                + (" If each whole line is a prompt, save it as .txt." if may_be_prose else "")
            )
        columns, unit = self.taken or ["prompt"], self.opened.found.unit
        return [row_of(record, columns, unit) for record in self.records]

    def good_rows(self) -> list[Row]:
        """For work whose outcome would silently change if a row were passed over."""
        rows = self.rows()
        for row in rows:
            if isinstance(row, BadRow):
                raise Refusal(f"{self.name}, {row.place}: {row.error}")
        return [row for row in rows if isinstance(row, Row)]

    def describe(self) -> str:
        """Every guess that was made, for the command line."""
        opened, total = self.opened, len(self.records)
        text = f"{self.name}: {total:,} {'row' if total == 1 else 'rows'}"
        if self.taken:
            text += f" from column {_listed(self.taken)}"
        if opened.found.header is False:
            text += " with no header"
        text += self._read_as()
        if others := [sheet for sheet in opened.sheets if sheet != opened.sheet]:
            text += f"; --sheet reads another: {_listed(others)}"
        return text

    def _read_as(self) -> str:
        sheet, encoding = self.opened.sheet, self.opened.encoding
        return f" (sheet {quote(sheet)})" if sheet else f" (encoding {encoding})"


def read_file(path: Path, choices: Choices = NO_CHOICES) -> Reading:
    data = read_bytes(path, limits.FILE_BYTES)
    return examine(data, path.name, choices, limits.FILE_ROWS, limits.FILE_BYTES)


def read_good_prompts(path: Path) -> list[Row]:
    return read_file(path).good_rows()


def examine(data: bytes, name: str, choices: Choices, max_rows: int, max_bytes: int) -> Reading:
    opened = open_file(data, name, choices, max_bytes)
    records = list(islice(opened.found.records, max_rows + 1))
    if len(records) > max_rows:
        raise Refusal(f"{name} has more rows than the limit of {max_rows:,}. Split it.")
    if not records:
        raise Refusal(f"{name} holds no prompts.")
    objects = (record.value for record in records if isinstance(record.value, dict))
    names = list(dict.fromkeys(chain(opened.found.names, *objects)))
    check_names(names, name)
    column = opened.found.column or choices.column
    if not column or not names:
        return Reading(name, opened, records, names, prompt_columns(names))
    if chosen := named(column, names):
        return Reading(name, opened, records, names, [chosen])
    raise Refusal(f"{name} has no column {quote(column)}. It has {_listed(names)}.")


def _listed(names: list[str]) -> str:
    """Whole, since one of them is to be typed."""
    more = ", and more" if len(names) > _MOST_NAMES_LISTED else ""
    return ", ".join(map(repr, names[:_MOST_NAMES_LISTED])) + more
