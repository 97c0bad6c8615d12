"""Lessons packed end to end, with all that stays the same from one visit to the next."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wordfold.grouping.relations import packed_shares
from wordfold.merging.adapter2 import Adapter2
from wordfold.merging.merge import Integers
from wordfold.merging.scorer import describe_tokens
from wordfold.model.hardware import send, send_tensor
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
        self._expected: Tensor | None = None

    def owner_of(self, places: Integers) -> Integers:
        return np.searchsorted(self.starts, places, side="right") - 1

    def consult_teacher(self) -> None:
        """Once is enough. The states are kept off the GPU: a large course has gigabytes of them."""
        if self._expected is None:
            packed = self.teacher.packed
            with torch.no_grad():
                hidden = packed.read(self._tokens(), self.lengths)
            self._expected = hidden[send(self.targets, packed.device)].to(packed.dtype).cpu()

    def expected(self) -> Tensor:
        """[targets, width]: the teacher's last hidden states."""
        assert self._expected is not None
        return send_tensor(self._expected, self.teacher.device).float()

    def log_risks(self, adapter: Adapter2) -> Tensor:
        """[user tokens], from the adapter's scorer as it now stands."""
        teacher, device = self.teacher, self.teacher.device
        ids = send(self.ids[self.user], device)
        directions = adapter.directions(teacher.packed.embed(ids))
        if self._features is None:
            asks = send(teacher.asks[self.ids[self.user]], device)
            lengths = [len(lesson.user) for lesson in self.lessons]
            self._features = describe_tokens(ids, directions, asks, lengths).half()
        owner = send(self.user_owner, device)
        return adapter.scorer(directions, self._features.float(), owner, len(self.lessons))

    def shares(self) -> NDArray[np.float32]:
        """[user tokens]: the attention rule's scores."""
        packed, given = self.teacher.packed, self._tokens()
        layer, rotation = packed.network.layers[0], packed.rotation(given.positions)
        states = packed.placed(given.vectors, given.positions)
        return packed_shares(layer, states, rotation, self.lengths).cpu().numpy()[self.user]

    def _tokens(self) -> Input:
        return self.teacher.packed.tokens([lesson.ids for lesson in self.lessons], self.prompts)
