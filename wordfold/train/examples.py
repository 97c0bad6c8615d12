"""A training example is a prompt's tokens, the model's own answer, and sometimes a quotation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from wordfold.io.prompts.rows import Row
from wordfold.model.loading import Model
from wordfold.model.network import Integers
from wordfold.schema.conversation import Conversation
from wordfold.schema.settings import Settings
from wordfold.train.teacher import Teacher

Floats = NDArray[np.floating]
LONGEST_PROMPT = 2000  # tokens of the user's text
ANSWER_TOKENS = 48
_QUOTED_TOKENS = 56
_SHORTEST_QUOTED = 12
_QUOTING_SHARE = 0.3
_BEFORE_QUOTATION = '\n\nYou wrote: "'
_LEAD_IN = 3  # nobody can guess where a quotation starts
_ROOM = ANSWER_TOKENS + _QUOTED_TOKENS + len(_BEFORE_QUOTATION)
_TOKENIZED_AT_ONCE = 4096
_TEMPERATURES = (0.0, 0.0, 0.0, 0.7)
SYSTEM_MESSAGES = (
    *[""] * 9,
    *["You are a helpful assistant."] * 3,
    *["Answer briefly."] * 2,
    "You are a patient teacher. Explain things simply.",
    "Answer the question directly, in one or two sentences.",
)

_MOST_PLACES = 3  # an answer that stands all over its prompt points nowhere


@dataclass(frozen=True)
class Example:
    ids: Integers
    user: range
    targets: Integers  # the places whose predictions the student must match
    answer_steps: int = 0  # the first targets; the rest are a quotation's


def longest_prompt(model: Model) -> int:
    """The model's positions must hold an answer and a quotation too."""
    return min(LONGEST_PROMPT, model.network.arch.positions - _ROOM)


def tokenize(model: Model, rows: Sequence[Row], rng: Random) -> list[Example]:
    """The rows that fit, not yet answered."""
    return [example for example in tokenize_each(model, rows, rng) if example]


def tokenize_each(model: Model, rows: Sequence[Row], rng: Random) -> list[Example | None]:
    """None for a row that doesn't fit. Those without settings vary their system turn."""
    has_system_turn = model.tokenizer.takes_system_message()
    usual = [Settings(system=text if has_system_turn else "") for text in SYSTEM_MESSAGES]

    def request(row: Row) -> tuple[Conversation, Settings]:
        is_plain = not row.settings and not row.conversation.history
        return row.conversation, rng.choice(usual) if is_plain else Settings.parse(row.settings)

    longest = min(2 * LONGEST_PROMPT, model.network.arch.positions - _ROOM)
    examples = []
    for start in range(0, len(rows), _TOKENIZED_AT_ONCE):
        requests = [request(row) for row in rows[start : start + _TOKENIZED_AT_ONCE]]
        examples += [
            Example(np.array(ids), user, np.array([len(ids) - 1]))
            if 1 < len(user) <= LONGEST_PROMPT and len(ids) <= longest
            else None
            for ids, user in model.tokenizer.encode_many(requests)
        ]
    return examples


def answers_to(teacher: Teacher, examples: Sequence[Example], rng: Random) -> list[list[int]]:
    temperatures = rng.choices(_TEMPERATURES, k=len(examples))
    prompts = [example.ids.tolist() for example in examples]
    return teacher.generate(prompts, ANSWER_TOKENS, temperatures, rng.getrandbits(32))


def answered(
    model: Model, examples: Sequence[Example], answers: Sequence[list[int]], rng: Random
) -> list[Example]:
    """An answer touches few of its prompt's tokens, so quoting teaches the adapter the rest."""
    bridge, done = model.tokenizer.plain_ids(_BEFORE_QUOTATION), []
    for example, answer in zip(examples, answers, strict=True):
        ids = np.concatenate([example.ids, answer])[:-1]  # the last is predicted, but never read
        example = Example(ids, example.user, np.arange(len(example.ids) - 1, len(ids)), len(answer))
        if len(example.user) > _SHORTEST_QUOTED and rng.random() < _QUOTING_SHARE:
            example = _with_quotation(example, bridge, rng)
        done.append(example)
    return done


def _with_quotation(example: Example, bridge: list[int], rng: Random) -> Example:
    user = example.user
    start = rng.randint(user.start, max(user.start, user.stop - _QUOTED_TOKENS))
    quoted = example.ids[start : min(start + _QUOTED_TOKENS, user.stop)]
    ids = np.concatenate([example.ids, bridge, quoted])
    targets = np.append(example.targets, np.arange(len(ids) - len(quoted) + _LEAD_IN, len(ids)) - 1)
    return replace(example, ids=ids, targets=targets)


@dataclass(frozen=True)
class Reference:
    """Shows the scorer where an answer stands. The model never reads it, so it costs little."""

    example: Example
    in_answer: Floats  # [user tokens]: 1 where the answer stands, and 0 elsewhere


def references_in(model: Model, rows: Sequence[Row], rng: Random) -> list[Reference]:
    """The rows whose prompt holds their answer word for word."""
    found = []
    for row, example in zip(rows, tokenize_each(model, rows, rng), strict=True):
        if example is None:
            continue
        spellings = {space + answer for answer in row.answers for space in ("", " ")}
        user = example.ids[example.user.start : example.user.stop]
        spans = [
            span for text in spellings for span in _spans(user, model.tokenizer.plain_ids(text))
        ]
        if 0 < len({span.stop for span in spans}) <= _MOST_PLACES:
            in_answer = np.zeros(len(user), np.float32)
            in_answer[np.r_[*spans]] = 1
            found.append(Reference(example, in_answer))
    return found


def _spans(ids: Integers, sought: list[int]) -> list[slice]:
    if not 0 < len(sought) < len(ids):
        return []
    starts = np.flatnonzero((sliding_window_view(ids, len(sought)) == sought).all(1))
    return [slice(start, start + len(sought)) for start in starts]
