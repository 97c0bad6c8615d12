"""What a table's columns, or a JSON object's keys, stand for.

The prompts are in the column with the surest name: "prompt", then such as "Question", then such
as "Text". It is asked if there is none or two alike, or if another column holds sentences while
this one holds none or has only the last kind of name.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from string import ascii_uppercase
from typing import Any

from wordfold.schema.errors import Refusal
from wordfold.schema.settings import FIELDS

Samples = dict[str, list[Any]]  # the first filled cells of each column

# Each column is repeated in every row of a summary, so these bound what a small file can ask for.
MOST_COLUMNS, _MOST_CHARACTERS_IN_NAMES = 1000, 20_000
ENVELOPES = ("body", "params")  # what holds the request, in a file for a vendor's batch API
# A column of groups holds a class's teams. The last two are read as a reference and as a passage.
_NO_SETTING_COLUMNS = ("groups", "unfold", "expected", "document")
_SENTENCE_WORDS, _PASSAGE_CHARACTERS = 3, 150

# These are matched against a name's words, in lower case and with single spaces.
_OURS = r"prompt|messages"
_VAGUE = r"(?!.*system)(\w+ ){1,3}prompts?|text|input|instructions|body|content"
_PROMPTS = (  # surest first
    _OURS,
    r"conversations?",
    r"((your|my|the|user|student|test|input) )?(prompts?|questions?|query|problem)( text)?",
    r"instruction",
    _VAGUE,
)
_PASSAGES = (  # in the order in which they come before the prompt
    r"instructions?",
    r"(reading|source) text|reading|((reading|source|background) )?"
    r"(contexts?|passages?|documents?|article|paragraphs?|story|excerpt|background)( text)?",
)
_OPTION = r"(?:(?:option|choice|answer) ?([a-j1-9])|([a-j]))"
_REFERENCES = (  # surest first: beside "Correct answer", a bare "Answer" is a student's
    r"(expected|correct|right|reference|gold|golden|ideal|true|target|final) "
    r"(answers?|outputs?|response|result|option|choice)|expected ?\d*|answer ?key"
    r"|ground truths?|assert(ions?)?",
    r"answers?",
    r"solutions?|targets?|references?|gold|ideal|correct|model answer|outputs",
    r"answer ?\d",  # beside any of the above, these are options
)
_MAYBE_REFERENCES = (
    r".*\b(answers?|expected|outputs?|labels?|targets?|references?|solutions?|truth|gold|completions?"
    r"|responses?)\b.*"
)
_REMARKS = (  # neither a prompt nor its passage, however many words they hold
    r".*\b(notes?|comments?|feedback|explanation|rationale|response|output|summary"
    r"|title|name|student|id|url|timestamp)"
)


@dataclass(frozen=True)
class Roles:
    """Which columns make up a row. All the others only stay beside it."""

    prompt: list[str] = field(default_factory=list)  # a row has a value in one of these
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    options: list[str] = field(default_factory=list)  # one with a list, or one for each option
    references: list[list[str]] = field(default_factory=list)  # the first that a row has counts

    def joined(self) -> list[str]:
        return [*self.before, *self.prompt, *self.after, *self.options]


def column_name(cell: str) -> str:
    return cell.strip().strip('\ufeff\u200b"').casefold()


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


def named(wanted: str, names: Sequence[str]) -> str | None:
    if wanted in names:
        return wanted
    return next((name for name in names if column_name(name) == column_name(wanted)), None)


def setting_of(name: str) -> str | None:
    """Names the setting that a column sets, if it sets one."""
    spelled = re.sub("[-_ ]", " ", column_name(name))
    setting = (
        "system" if spelled in ("system prompt", "system message") else spelled.replace(" ", "_")
    )
    return setting if setting in FIELDS and setting not in _NO_SETTING_COLUMNS else None


def names_prompts(name: str, plainly: bool = False) -> bool:
    """Unlike "Write a prompt.", which is one."""
    patterns = _PROMPTS[:-1] if plainly or is_ended(name) else _PROMPTS
    return any(_spells(name, pattern) for pattern in patterns)


def may_name_references(name: str) -> bool:
    return any(_spells(name, pattern) for pattern in (*_REFERENCES, _MAYBE_REFERENCES))


def is_ended(text: str) -> bool:
    return text.rstrip().endswith(tuple('.?!…。？！؟।"”»'))


def is_sentence(cell: str) -> bool:
    """Three words, or fewer with a full stop or the like."""
    words = re.findall(r"\b[^\W\d_]+\b", cell[:_PASSAGE_CHARACTERS])
    is_short_one = bool(words) and is_ended(cell) and column_name(cell) not in ("no.", "nr.")
    return len(words) >= _SENTENCE_WORDS or is_short_one


def is_number(cell: object) -> bool:
    """Or a code such as Q12."""
    return bool(re.fullmatch(r"\s*[A-Za-z#]?\d[\d.,]*\s*", str(cell)))


def option_label(name: str) -> str | None:
    found = _spells(name, _OPTION)
    return (found[1] or found[2]).upper() if found else None


def labelled_options(value: object) -> dict[str, Any]:
    """Options as data sets store them. Nothing for whatever else goes by that name."""
    if isinstance(value, list) and all(_is_labelled(each) for each in value):
        value = {each["label"]: each["text"] for each in value if isinstance(each["label"], str)}
    elif isinstance(value, list):
        value = {letter_of(index): each for index, each in enumerate(value)}
    elif isinstance(value, dict) and _is_labelled(value):
        labels, texts = value["label"], value["text"]
        are_lists = isinstance(labels, list) and isinstance(texts, list)
        value = dict(zip(map(str, labels), texts, strict=False)) if are_lists else {}
    if not isinstance(value, dict) or any(len(label) > 2 for label in value):
        return {}
    return value if all(isinstance(each, str | int | float) for each in value.values()) else {}


def prompt_columns(samples: Samples) -> list[str]:
    """Where the prompts plainly are, or nothing. Two come together only as kinds of JSON rows."""
    names = list(samples)
    envelopes = [
        name
        for name in _spelling(names, "|".join(ENVELOPES))
        if any(isinstance(cell, dict) for cell in samples[name])
    ]
    tiers = [_spelling(names, pattern) for pattern in _PROMPTS]
    found = tiers[0] or envelopes or next(filter(None, tiers), [])
    if len(found) != 1:
        return found if set(map(column_name, found)) == {"prompt", "messages"} else []
    if any(isinstance(cell, list | dict) for cell in samples[found[0]]):
        return found
    is_doubtful = found == tiers[-1] or not _holds_sentences(samples[found[0]])
    return [] if is_doubtful and _unexplained(roles_of(found, samples), samples) else found


def roles_of(prompt: list[str], samples: Samples, context: list[str] | None = None) -> Roles:
    """`context` is what the user said comes before the prompt, if anything."""
    others = [name for name in samples if name not in prompt]
    kinds = {column_name(name) for name in prompt}
    tiers = [*_REFERENCES, *(["output|response"] if kinds & {"instruction", "input"} else [])]
    references = [found for tier in tiers if (found := _spelling(others, tier))]
    if not any(isinstance(cell, str) for name in prompt for cell in samples[name]):
        return Roles(prompt, references=references)  # a conversation is whole as it is
    texts = [name for name in others if not all(map(is_number, samples[name]))]
    before = [name for pattern in _PASSAGES for name in _spelling(texts, pattern)]
    after = [name for name in _spelling(others, "input") if samples[name]]
    if context is not None:
        before, after = context, []
    if "instruction" in kinds:
        before, after = [], before + after
    unused = [name for name in others if not references or name not in references[0]]
    return Roles(prompt, before, after, _option_columns(unused, samples), references)


def possible_passages(roles: Roles, samples: Samples) -> list[str]:
    """Sentences that the model may need: long ones, or under a name such as "Text"."""
    is_ours = bool(_spelling(roles.prompt, _OURS))  # such a prompt is usually whole
    found = []
    for name in _unexplained(roles, samples):
        length = sum(len(str(cell)) for cell in samples[name]) / len(samples[name])
        is_vague = names_prompts(name) and not names_prompts(name, plainly=True)
        if is_vague or (length > _PASSAGE_CHARACTERS and not is_ours):
            found.append(name)
    # Alpaca's "text" repeats the prompt with its answer.
    asked = next((cell for name in roles.prompt for cell in samples[name]), None)
    return [name for name in found if isinstance(asked, str) and asked not in str(samples[name][0])]


def _unexplained(roles: Roles, samples: Samples) -> list[str]:
    """The columns of sentences whose names don't say what they are for."""
    known = {*roles.joined(), *(name for tier in roles.references for name in tier)}
    rest = [name for name in samples if name not in known and _holds_sentences(samples[name])]
    return [name for name in rest if not setting_of(name) and not _spells(name, _REMARKS)]


def _option_columns(names: list[str], samples: Samples) -> list[str]:
    for name in _spelling(names, "(answer )?(options|choices)"):
        if any(isinstance(cell, str) or labelled_options(cell) for cell in samples[name]):
            return [name]
    # Without a header, a table's columns go by letters too.
    if all(name.isupper() and len(name) <= 2 for name in samples):
        return []
    lettered = [name for name in names if option_label(name) and samples[name]]
    labels = set(map(option_label, lettered))
    return lettered if labels >= {"A", "B"} or labels >= {"1", "2"} else []


def _spells(name: str, pattern: str) -> re.Match[str] | None:
    """Whatever its case and punctuation, and without a remark in brackets."""
    words = re.findall(r"[^\W_]+", name[:_PASSAGE_CHARACTERS].partition("(")[0].casefold())
    return re.fullmatch(pattern, " ".join(words))


def _spelling(names: list[str], pattern: str) -> list[str]:
    return [name for name in names if _spells(name, pattern)]


def _is_labelled(value: object) -> bool:
    return isinstance(value, dict) and value.keys() >= {"label", "text"}


def _holds_sentences(cells: list[Any]) -> bool:
    return sum(isinstance(cell, str) and is_sentence(cell) for cell in cells) > len(cells) / 2
