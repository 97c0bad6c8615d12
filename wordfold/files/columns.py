"""What the names of a table's columns, or of a JSON object's keys, stand for."""

import re
from collections.abc import Callable, Sequence
from string import ascii_uppercase

from wordfold.base.errors import Refusal
from wordfold.schema.settings import FIELDS

# Each column is repeated in every row of a summary, so these bound what a small file can ask for.
MOST_COLUMNS, _MOST_CHARACTERS_IN_NAMES = 1000, 20_000
ENVELOPES = ("body", "params")  # what holds the request, in a file for a vendor's batch API
_LONGEST_NAME_WORDS = 4
_USUAL_NAMES = {"question", "questions", "query", "text", "input", "instructions"}
_SYSTEM_NAMES = ("system prompt", "system message")


def column_name(cell: str) -> str:
    return cell.strip().strip('\ufeff\u200b"').casefold()


def words_of(name: str) -> list[str]:
    """Without remarks in brackets."""
    return re.findall(r"[^\W_]+", name.partition("(")[0].casefold())


def letter_of(index: int) -> str:
    """As a spreadsheet heads its columns: A to Z, then AA."""
    rounds, last = divmod(index, len(ascii_uppercase))
    return (letter_of(rounds - 1) if rounds else "") + ascii_uppercase[last]


def check_names(names: Sequence[str], file: str) -> None:
    if len(names) > MOST_COLUMNS or sum(map(len, names)) > _MOST_CHARACTERS_IN_NAMES:
        raise Refusal(
            f"{file} has too many columns: the limit is {MOST_COLUMNS:,}, with "
            f"{_MOST_CHARACTERS_IN_NAMES:,} characters in their names."
        )


def prompt_columns(names: Sequence[str]) -> list[str]:
    """Where the prompts are, or nothing if that is unclear.

    Only `prompt` and `messages` come together, since a file may have rows of both kinds.
    """
    if ours := [name for name in names if column_name(name) in ("prompt", "messages")]:
        return ours
    surest_first: list[Callable[[str], bool]] = [
        lambda name: column_name(name) in ("conversations", "conversation", *ENVELOPES),
        lambda name: column_name(name) == "instruction",
        _speaks_of_a_prompt,
        lambda name: " ".join(words_of(name)) in _USUAL_NAMES,
    ]
    for fits in surest_first:
        if found := list(filter(fits, names)):
            return found if len(found) == 1 else []
    return []


def _speaks_of_a_prompt(name: str) -> bool:
    """Such as "Your prompt:", but neither "Prompt ID" nor "System prompt"."""
    words = words_of(name)
    if not words or len(words) > _LONGEST_NAME_WORDS or "system" in words:
        return False
    return words[-1] in ("prompt", "prompts") or words == ["prompt", "text"]


def named(wanted: str, names: Sequence[str]) -> str | None:
    if wanted in names:
        return wanted
    return next((name for name in names if column_name(name) == column_name(wanted)), None)


def placed_at(wanted: str, names: Sequence[str]) -> str | None:
    """The column with that letter, or that number."""
    for index, name in enumerate(names):
        if wanted.upper() in (letter_of(index), str(index + 1)):
            return name
    return None


def setting_of(name: str) -> str | None:
    """`groups` is left out: such a column holds a class's teams, or a summary's count."""
    spelled = re.sub("[-_ ]", " ", column_name(name))
    setting = "system" if spelled in _SYSTEM_NAMES else spelled.replace(" ", "_")
    return setting if setting in FIELDS and setting != "groups" else None
