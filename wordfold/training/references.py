"""Prompts whose file says what the answer is. They show the scorer where answers stand.

The model never reads them, so they cost a hundredth of what a lesson does.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wordfold.files.rows import Row
from wordfold.merging.merge import Integers
from wordfold.model.model import Model
from wordfold.training.drawing import Floats
from wordfold.training.lessons import Lesson, tokenise_each

_MOST_PLACES = 3  # an answer that stands all over its prompt points nowhere


@dataclass(frozen=True)
class Reference:
    lesson: Lesson
    in_answer: Floats  # [user tokens]: 1 where the answer stands, and 0 elsewhere


def references_in(model: Model, rows: Sequence[Row], rng: Random) -> list[Reference]:
    """The rows whose prompt holds their answer word for word."""
    found = []
    for row, lesson in zip(rows, tokenise_each(model, rows, rng), strict=True):
        if lesson is None:
            continue
        spellings = {space + answer for answer in row.answers for space in ("", " ")}
        user = lesson.ids[lesson.user.start : lesson.user.stop]
        spans = [
            span for text in spellings for span in _spans(user, model.tokenizer.plain_ids(text))
        ]
        if 0 < len({span.stop for span in spans}) <= _MOST_PLACES:
            in_answer = np.zeros(len(user), np.float32)
            in_answer[np.r_[*spans]] = 1
            found.append(Reference(lesson, in_answer))
    return found


def _spans(ids: Integers, sought: list[int]) -> list[slice]:
    if not 0 < len(sought) < len(ids):
        return []
    starts = np.flatnonzero((sliding_window_view(ids, len(sought)) == sought).all(1))
    return [slice(start, start + len(sought)) for start in starts]
