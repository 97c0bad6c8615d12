"""Makes a row of a record: its prompt, references and settings, in our shape or a known one."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from wordfold.io.prompts.columns import (
    ENVELOPES,
    Roles,
    column_name,
    labelled_options,
    option_label,
    setting_of,
)
from wordfold.io.prompts.references import listed_in
from wordfold.io.prompts.rows import (
    TEXT_KEYS,
    BadRow,
    Record,
    Row,
    Shown,
    Unit,
    answers_in,
    row_from,
)
from wordfold.schema.errors import Refusal, quote
from wordfold.schema.folds import FOLDS
from wordfold.schema.settings import FIELDS, Settings, choices_of

Fields = dict[str, Any]
_SHAREGPT_ROLES = {"human": "user", "gpt": "assistant", "chatgpt": "assistant", "bot": "assistant"}
_ALL_REQUIRED = re.compile(r"__expected\d*|assert(ions?)?|outputs", re.I)  # promptfoo, RULER
_YES_OR_NO = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def row_of(record: Record, roles: Roles, unit: Unit) -> Row | BadRow:
    number, value = record
    others = dict(value) if isinstance(value, dict) else {}
    try:
        if isinstance(value, Refusal):
            raise value
        entry = _take_entry(others, roles) if isinstance(value, dict) else _with_roles(value)
        row = row_from(number, entry)
    except Refusal as refusal:
        row = BadRow(number, str(refusal))
    return replace(row, unit=unit, columns=as_texts(others))


def references_in(fields: Fields, roles: Roles) -> list[str]:
    had = ([name for name in tier if name in fields] for tier in roles.references)
    return [name for name in next(filter(None, had), []) if _is_read(name, fields[name])]


def _is_read(name: str, cell: object) -> bool:
    """An object without a text is no reference, under a name that is only likely to hold one."""
    is_plain = column_name(name) in ("answer", "expected") or _ALL_REQUIRED.fullmatch(name)
    parts = cell if isinstance(cell, list) else [cell]
    is_other = any(isinstance(part, dict) and not part.keys() & TEXT_KEYS for part in parts)
    return bool(is_plain) or not is_other


def setting_value(setting: str, cell: object) -> object:
    """None if the cell sets nothing. A text that means nothing for the setting stays as it is."""
    spec = FIELDS[setting]
    word = _as_text(cell.value if isinstance(cell, Shown) else cell).strip().casefold()
    if not word:
        return None
    if spec.get("type") == "boolean":
        return _YES_OR_NO.get(word)  # data sets keep a model's reasoning under "thinking"
    if setting == "fold":
        return word if word in FOLDS else None  # data sets number their folds for cross-validation
    if not isinstance(cell, str):
        return cell
    if choices_of(setting):
        return word
    with suppress(ValueError):
        if spec.get("type") == "number":
            return float(word.replace(",", "."))  # none reaches a thousand, so it is a decimal one
        if spec.get("type") == "integer":
            return int(re.sub(r"[.,]00?$", "", word))
    return cell


def as_texts(fields: Fields) -> dict[str, str]:
    return {_as_text(name): _as_text(value) for name, value in fields.items()}


def _take_entry(fields: Fields, roles: Roles) -> Fields:
    """Takes the prompt out of `fields`, and leaves what stays beside the row."""
    given = [name for name in roles.prompt if fields.get(name) is not None]
    if len(given) != 1:
        has = quote([name for name, value in fields.items() if value is not None])
        raise Refusal(f"A row needs one {' or '.join(roles.prompt)}; it has values for {has}.")
    [column] = given
    shape, prompt, settings = column_name(column), fields.pop(column), {}
    if shape in ENVELOPES and isinstance(prompt, dict):
        request = dict(prompt)
        prompt = _take(request, "messages", "input", "prompt")
        if system := _take(request, "instructions", "system"):
            settings["system"] = system
        fields |= {f"{column}.{name}": value for name, value in request.items()}
    options = _options_in(fields, roles)
    document = None
    if isinstance(prompt, str):
        document = _take_document(prompt, fields, roles)
        prompt = _take_parts(prompt, fields, roles, options)
    prompt, own = _with_roles(prompt), _take(fields, "settings") or {}
    settings |= _settings_in(fields)
    first = prompt[0] if isinstance(prompt, list) and prompt else None
    if isinstance(first, dict) and first.get("role") in ("system", "developer"):
        settings.pop("system", None)  # data sets repeat that turn in a key of its own
    settings = settings | own if isinstance(own, dict) else own
    answers = _answers(fields, roles, options)
    return {"prompt": prompt, "document": document, "answer": answers, "settings": settings}


def _options_in(fields: Fields, roles: Roles) -> Fields:
    """By their labels."""
    if len(roles.options) == 1:
        return labelled_options(fields.get(roles.options[0]))
    filled = [name for name in roles.options if _as_text(fields.get(name)).strip()]
    return {str(option_label(name)): fields[name] for name in filled}


def _take_document(prompt: str, fields: Fields, roles: Roles) -> str:
    """Joins the passages that stand before a prompt, unless it already quotes them."""
    before = [_as_passage(fields.pop(name, None)) for name in roles.before]
    return "\n\n".join(part for part in before if part.strip() not in prompt)


def _take_parts(prompt: str, fields: Fields, roles: Roles, options: Fields) -> str:
    """Returns a prompt with what follows it, and with its options unless it quotes them."""
    after = [_as_passage(fields.pop(name, None)) for name in roles.after]
    typed = "".join(_as_text(fields.pop(name, None)) for name in roles.options)
    listed = "\n".join(f"{label}. {_as_text(text)}" for label, text in options.items())
    if not prompt.strip():
        return prompt  # a passage alone asks nothing
    choices = listed or ("" if typed == "[]" else typed)
    parts = [prompt, *after, "" if choices in prompt else choices]
    return "\n\n".join(part for part in parts if part.strip())


def _as_passage(value: object) -> str:
    """Retrieval sets give a list of them."""
    return "\n\n".join(map(_as_text, value)) if isinstance(value, list) else _as_text(value)


def _answers(fields: Fields, roles: Roles, options: Fields) -> list[str]:
    """They also stay beside the row, as plain text."""
    answers: list[str] = []
    names = references_in(fields, roles)
    _check_one_is_enough(fields, names)
    for name in names:
        given = listed_in(fields[name])
        try:
            own = _option_meant(given, options) or answers_in(given)
        except Refusal as refusal:
            raise Refusal(f"Column {quote(name)}: {refusal}") from None
        answers += own
        if not isinstance(fields[name], str):
            fields[name] = " | ".join(own)
    return answers


def _check_one_is_enough(fields: Fields, names: list[str]) -> None:
    """Refuses references that must all hold, since an answer is right if it gives any one."""
    required: dict[str, set[str]] = {}
    for name in filter(_ALL_REQUIRED.fullmatch, names):
        given = listed_in(fields[name])
        if own := set(map(_as_text, given if isinstance(given, list) else [given])) - {""}:
            required[name] = own
    if sum(map(len, required.values())) > 1:
        raise Refusal(
            f"Column {' and '.join(map(quote, required))}: several things must all be in the "
            "answer, which can't be judged. If any one is enough, list them under 'answers'."
        )


def _option_meant(given: object, options: Fields) -> tuple[str, ...]:
    """The label and the text of the option that a reference points to, if it does."""
    if given in options.values():
        return ()
    label = _as_text(given).strip("(). ").upper()
    labels = {each.upper(): each for each in options}
    if label not in labels and type(given) is int and 0 <= given < len(options):
        label = list(options)[given].upper()  # data sets count from 0
    return (labels[label], _as_text(options[labels[label]])) if label in labels else ()


def _take(fields: Fields, *wanted: str) -> Any:
    keys = {column_name(key): key for key in fields}
    return next((fields.pop(keys[name]) for name in wanted if name in keys), None)


def _with_roles(prompt: object) -> object:
    return [_with_role(turn) for turn in prompt] if isinstance(prompt, list) else prompt


def _with_role(turn: object) -> object:
    if not isinstance(turn, dict) or not isinstance(turn.get("from"), str) or "value" not in turn:
        return turn
    speaker = turn["from"].casefold()
    return {"role": _SHAREGPT_ROLES.get(speaker, speaker), "content": turn["value"]}


def _settings_in(fields: Fields) -> Fields:
    settings = {}
    for name, cell in fields.items():
        setting = setting_of(name)
        if setting is None or (value := setting_value(setting, cell)) is None:
            continue
        try:
            Settings.check_alone(setting, value)
        except Refusal as refusal:
            raise Refusal(f"{refusal} If {quote(name)} is no setting, rename it.") from None
        settings[setting] = value
    return settings


def _as_text(value: object) -> str:
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="backslashreplace").decode()  # JSON may hold half a character
