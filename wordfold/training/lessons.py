"""A lesson is a prompt's tokens, then the model's own answer, and sometimes a quotation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

import numpy as np

from wordfold.files.rows import Row
from wordfold.merging.merge import Integers
from wordfold.model.model import Model
from wordfold.schema.conversation import Conversation
from wordfold.schema.settings import Settings
from wordfold.training.teacher import Teacher

LONGEST_PROMPT = 2000  # tokens of the user's text
ANSWER_TOKENS = 48
_QUOTED_TOKENS = 56
_SHORTEST_QUOTED = 12
_QUOTING_SHARE = 0.3
_BEFORE_QUOTATION = '\n\nYou wrote: "'
_LEAD_IN = 3  # nobody can guess where a quotation starts
_ROOM = ANSWER_TOKENS + _QUOTED_TOKENS + len(_BEFORE_QUOTATION)
_TOKENISED_AT_ONCE = 4096
_TEMPERATURES = (0.0, 0.0, 0.0, 0.7)
_SYSTEM_MESSAGES = (
    *[""] * 9,
    *["You are a helpful assistant."] * 3,
    *["Answer briefly."] * 2,
    "You are a patient teacher. Explain things simply.",
    "Answer the question directly, in one or two sentences.",
)


@dataclass(frozen=True)
class Lesson:
    ids: Integers
    user: range
    targets: Integers  # the places whose predictions the student must match
    answer_steps: int = 0  # the first targets; the rest are a quotation's


def longest_prompt(model: Model) -> int:
    """The model's positions must hold an answer and a quotation too."""
    return min(LONGEST_PROMPT, model.network.arch.positions - _ROOM)


def tokenise(model: Model, rows: Sequence[Row], rng: Random) -> list[Lesson]:
    """The rows that fit, not yet answered."""
    return [lesson for lesson in tokenise_each(model, rows, rng) if lesson]


def tokenise_each(model: Model, rows: Sequence[Row], rng: Random) -> list[Lesson | None]:
    """None for a row that doesn't fit. Those without settings vary their system turn."""
    has_system_turn = model.tokenizer.takes_system_message()
    usual = [Settings(system=text if has_system_turn else "") for text in _SYSTEM_MESSAGES]

    def request(row: Row) -> tuple[Conversation, Settings]:
        is_plain = not row.settings and not row.conversation.history
        return row.conversation, rng.choice(usual) if is_plain else Settings.parse(row.settings)

    longest = min(2 * LONGEST_PROMPT, model.network.arch.positions - _ROOM)
    lessons = []
    for start in range(0, len(rows), _TOKENISED_AT_ONCE):
        requests = [request(row) for row in rows[start : start + _TOKENISED_AT_ONCE]]
        lessons += [
            Lesson(np.array(ids), user, np.array([len(ids) - 1]))
            if 1 < len(user) <= LONGEST_PROMPT and len(ids) <= longest
            else None
            for ids, user in model.tokenizer.encode_many(requests)
        ]
    return lessons


def answers_to(teacher: Teacher, lessons: Sequence[Lesson], rng: Random) -> list[list[int]]:
    temperatures = rng.choices(_TEMPERATURES, k=len(lessons))
    prompts = [lesson.ids for lesson in lessons]
    return teacher.continue_(prompts, ANSWER_TOKENS, temperatures, rng.getrandbits(32))


def answered(
    model: Model, lessons: Sequence[Lesson], answers: Sequence[list[int]], rng: Random
) -> list[Lesson]:
    """An answer touches few of its prompt's tokens, so quoting teaches the adapter the rest."""
    bridge, done = model.tokenizer.plain_ids(_BEFORE_QUOTATION), []
    for lesson, answer in zip(lessons, answers, strict=True):
        ids = np.concatenate([lesson.ids, answer])[:-1]  # the last is predicted, but never read
        lesson = Lesson(ids, lesson.user, np.arange(len(lesson.ids) - 1, len(ids)), len(answer))
        if len(lesson.user) > _SHORTEST_QUOTED and rng.random() < _QUOTING_SHARE:
            lesson = _with_quotation(lesson, bridge, rng)
        done.append(lesson)
    return done


def _with_quotation(lesson: Lesson, bridge: list[int], rng: Random) -> Lesson:
    user = lesson.user
    start = rng.randint(user.start, max(user.start, user.stop - _QUOTED_TOKENS))
    quoted = lesson.ids[start : min(start + _QUOTED_TOKENS, user.stop)]
    ids = np.concatenate([lesson.ids, bridge, quoted])
    targets = np.append(lesson.targets, np.arange(len(ids) - len(quoted) + _LEAD_IN, len(ids)) - 1)
    return replace(lesson, ids=ids, targets=targets)
