"""Lessons packed end to end, with all that stays the same from one visit to the next."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from wordfold.grouping.relations import packed_shares
from wordfold.merging.adapter2 import Adapter2
from wordfold.merging.merge import Integers
from wordfold.merging.scorer import Forecasts
from wordfold.merging.token_features import describe_tokens
from wordfold.model.hardware import send
from wordfold.model.inputs import Input
from wordfold.training.lessons import Lesson
from wordfold.training.teacher import Teacher


class Batch:
    def __init__(self, teacher: Teacher, lessons: Sequence[Lesson]) -> None:
        self.teacher, self.lessons = teacher, lessons
        self.lengths = [len(lesson.ids) for lesson in lessons]
        self.starts = np.cumsum([0, *self.lengths[:-1]])
        self.prompts = [lesson.ids[: lesson.targets[0] + 1] for lesson in lessons]
        self.ids = np.concatenate([lesson.ids for lesson in lessons])
        placed = list(zip(self.starts, lessons, strict=True))
        # Places in `ids`, and the number of each one's lesson.
        self.user = np.concatenate([at + np.arange(x.user.start, x.user.stop) for at, x in placed])
        self.targets = np.concatenate([at + lesson.targets for at, lesson in placed])
        self.user_owner = self.owner_of(self.user)
        self.target_owner = self.owner_of(self.targets)
        self._features: Tensor | None = None

    def owner_of(self, places: Integers) -> Integers:
        return np.searchsorted(self.starts, places, side="right") - 1

    def tokens(self) -> Input:
        return self.teacher.packed.tokens([lesson.ids for lesson in self.lessons], self.prompts)

    def forecasts(self, adapter: Adapter2, shown: NDArray[np.bool_] | None = None) -> Forecasts:
        """For the user's tokens. Of those that are not `shown`, the scorer has only features."""
        teacher, device = self.teacher, self.teacher.device
        ids = send(self.ids[self.user], device)
        directions = adapter.directions(teacher.packed.embed(ids))
        if self._features is None:
            lengths = [len(lesson.user) for lesson in self.lessons]
            self._features = describe_tokens(ids, directions, teacher.marks[ids], lengths).half()
        if shown is not None:
            directions = directions * send(shown, device)[:, None]
        owner = send(self.user_owner, device)
        return adapter.scorer(directions, self._features.float(), owner, len(self.lessons))

    def shares(self) -> NDArray[np.float32]:
        """[user tokens]: the attention rule's scores."""
        packed, given = self.teacher.packed, self.tokens()
        layer, rotation = packed.network.layers[0], packed.rotation(given.positions)
        states = packed.placed(given.vectors, given.positions)
        return packed_shares(layer, states, rotation, self.lengths).cpu().numpy()[self.user]
