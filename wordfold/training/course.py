"""The order of a run's batches. Lessons are answered when first needed, and later revisited."""

import json
from collections.abc import Sequence
from pathlib import Path
from random import Random

import numpy as np

from wordfold.base.digests import short_digest
from wordfold.base.storage import write_json
from wordfold.model.generation import runs_within
from wordfold.training.batch import Batch
from wordfold.training.lessons import ANSWER_TOKENS, Lesson, answered, answers_to
from wordfold.training.teacher import BATCHES_AT_ONCE, Teacher


class Course:
    def __init__(
        self, teacher: Teacher, lessons: Sequence[Lesson], folder: Path, seed: int
    ) -> None:
        """Answers are kept in `folder`, so that a run that resumes need not write them again."""
        self.teacher, self.folder, self.seed = teacher, folder, seed
        shuffled = Random(seed).sample(lessons, len(lessons))
        sizes = [len(lesson.ids) + ANSWER_TOKENS for lesson in shuffled]
        runs = runs_within(sizes, BATCHES_AT_ONCE * teacher.batch_tokens)
        self._unanswered = enumerate(shuffled[run] for run in runs)
        self._batches: list[Batch] = []

    def batch(self, number: int) -> Batch:
        while number >= len(self._batches) and (volume := next(self._unanswered, None)):
            self._add(*volume)
        epoch, at = divmod(number, len(self._batches))
        if epoch:
            at = np.random.default_rng([self.seed, epoch]).permutation(len(self._batches))[at]
        return self._batches[at]

    def _add(self, number: int, lessons: list[Lesson]) -> None:
        # Named by their prompts, since written lessons may be edited or written anew.
        prompts = json.dumps([lesson.ids.tolist() for lesson in lessons])
        path = self.folder / f"{number}-{short_digest(prompts)}.json"
        name = f"{self.seed}/{number}"
        if not path.exists():
            write_json(path, answers_to(self.teacher, lessons, Random(name)), indent=None)
        answers = json.loads(path.read_bytes())
        lessons = answered(self.teacher.model, lessons, answers, Random(f"{name}/quoting"))
        # Equal parts, so that no batch is a small remainder.
        sizes = np.array([len(lesson.ids) for lesson in lessons])
        parts = -(-sizes.sum() // self.teacher.batch_tokens)
        part_of = (np.cumsum(sizes) - sizes) * parts // sizes.sum()
        for part in np.unique(part_of):
            chosen = np.flatnonzero(part_of == part)
            self._batches.append(Batch(self.teacher, [lessons[i] for i in chosen]))
