"""Finds a record's prompt, answer and settings, in our shape, Alpaca's, ShareGPT's or OpenAI's."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from wordfold.base.errors import Refusal, quote
from wordfold.files.columns import ENVELOPES, column_name, setting_of
from wordfold.files.rows import BadRow, Record, Row, Unit, answers_in, row_from
from wordfold.schema.settings import FIELDS, Settings

Fields = dict[str, Any]
_SHAREGPT_ROLES = {"human": "user", "gpt": "assistant", "chatgpt": "assistant", "bot": "assistant"}
_ANSWERS_OF = {"instruction": ("output", "response"), "input": ("output",)}
_YES_OR_NO = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def row_of(record: Record, columns: Sequence[str], unit: Unit) -> Row | BadRow:
    """`columns` are those that may hold the prompt."""
    number, text_line, value = record
    others = dict(value) if isinstance(value, dict) else {}
    try:
        if isinstance(value, Refusal):
            raise value
        entry = _take_entry(others, columns) if isinstance(value, dict) else _with_roles(value)
        row = row_from(number, entry)
    except Refusal as refusal:
        row = BadRow(number, str(refusal))
    return replace(row, unit=unit, text_line=text_line, columns=as_texts(others))


def as_texts(fields: Fields) -> dict[str, str]:
    return {_as_text(name): _as_text(value) for name, value in fields.items()}


def is_turn(value: object) -> bool:
    keys = value.keys() if isinstance(value, dict) else set()
    return keys >= {"role", "content"} or keys >= {"from", "value"}


def _take_entry(fields: Fields, columns: Sequence[str]) -> Fields:
    """Takes the prompt out of `fields`, and leaves what stays beside the row."""
    given = [name for name in columns if fields.get(name) is not None]
    if len(given) != 1:
        has = quote([name for name, value in fields.items() if value is not None])
        raise Refusal(f"A row needs one {' or '.join(columns)}; it has values for {has}.")
    [column] = given
    shape, prompt, settings = column_name(column), fields.pop(column), {}
    if shape in ENVELOPES and isinstance(prompt, dict):
        request = dict(prompt)
        prompt = _take(request, "messages", "input", "prompt")
        if system := _take(request, "instructions", "system"):
            settings["system"] = system
        fields |= {f"{column}.{name}": value for name, value in request.items()}
    if shape == "instruction" and isinstance(prompt, str):
        prompt = _with_input(prompt, _as_text(_take(fields, "input", "context")))
    prompt, own = _with_roles(prompt), _take(fields, "settings") or {}
    settings |= _settings_in(fields)
    if _has_system_turn(prompt):
        settings.pop("system", None)  # data sets repeat that turn in a key of its own
    settings = settings | own if isinstance(own, dict) else own
    return {"prompt": prompt, "answer": _answers(fields, shape), "settings": settings}


def _answers(fields: Fields, shape: str) -> list[str]:
    """They also stay beside the row, as plain text."""
    name = _key_of(fields, "answer", "answers", *_ANSWERS_OF.get(shape, ()))
    if name is None:
        return []
    try:
        answers = answers_in(fields[name])
    except Refusal:
        if column_name(name) == "answer":
            raise
        return []  # the other names are only likely to hold an answer
    fields[name] = " | ".join(answers)
    return list(answers)


def _key_of(fields: Fields, *wanted: str) -> str | None:
    keys = {column_name(key): key for key in fields}
    return next((keys[name] for name in wanted if name in keys), None)


def _take(fields: Fields, *wanted: str) -> Any:
    key = _key_of(fields, *wanted)
    return None if key is None else fields.pop(key)


def _with_input(instruction: str, given: str) -> str:
    return "\n\n".join(part for part in (instruction, given) if part.strip())


def _with_roles(prompt: object) -> object:
    return [_with_role(turn) for turn in prompt] if isinstance(prompt, list) else prompt


def _with_role(turn: object) -> object:
    if not isinstance(turn, dict) or not isinstance(turn.get("from"), str) or "value" not in turn:
        return turn
    speaker = turn["from"].casefold()
    return {"role": _SHAREGPT_ROLES.get(speaker, speaker), "content": turn["value"]}


def _has_system_turn(prompt: object) -> bool:
    first = prompt[0] if isinstance(prompt, list) and prompt else None
    return isinstance(first, dict) and first.get("role") in ("system", "developer")


def _settings_in(fields: Fields) -> Fields:
    settings = {}
    for name, cell in fields.items():
        setting = setting_of(name)
        if setting is None or not _as_text(cell).strip():
            continue
        value = _typed(setting, cell) if isinstance(cell, str) else cell
        if FIELDS[setting].type is bool and not isinstance(value, bool):
            continue  # data sets keep a model's reasoning under "thinking"
        try:
            Settings.parse({setting: value})
        except Refusal as refusal:
            raise Refusal(f"{refusal} If {quote(name)} is no setting, rename it.") from None
        settings[setting] = value
    return settings


def _typed(setting: str, cell: str) -> object:
    """What a cell's text means for that setting. One that means nothing stays as it is."""
    spec, word = FIELDS[setting], cell.strip().casefold()
    if spec.type is bool:
        return _YES_OR_NO.get(word, cell)
    if spec.metadata.keys() & {"choices", "options"}:
        return word
    with suppress(ValueError):
        if spec.type is float:
            return float(word.replace(",", "."))  # none reaches a thousand, so it is a decimal one
        if spec.type is int:
            return int(re.sub(r"[.,]00?$", "", word))
    return cell


def _as_text(value: object) -> str:
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="backslashreplace").decode()  # JSON may hold half a character
