"""Examples packed end to end into batches, and the order in which a run meets those."""

import json
from collections.abc import Sequence
from pathlib import Path
from random import Random

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wordfold.engine.engine import run_alone
from wordfold.fold.input.adapter import Adapter2
from wordfold.fold.input.relations import mean_attention, neighbour_shares
from wordfold.fold.input.scorer import Forecasts, describe_tokens
from wordfold.io.storage import short_digest, write_json
from wordfold.kernels.device import send
from wordfold.model.network import Input, Integers
from wordfold.train.examples import ANSWER_TOKENS, Example, answered, answers_to
from wordfold.train.teacher import BATCHES_AT_ONCE, Teacher, runs_within


class Batch:
    def __init__(self, teacher: Teacher, examples: Sequence[Example]) -> None:
        self.teacher, self.examples = teacher, examples
        self.lengths = [len(example.ids) for example in examples]
        self.starts = np.cumsum([0, *self.lengths[:-1]])
        self.prompts = [example.ids[: example.targets[0] + 1] for example in examples]
        self.ids = np.concatenate([example.ids for example in examples])
        placed = list(zip(self.starts, examples, strict=True))
        # Places in `ids`, and the number of each one's example.
        self.user = np.concatenate([at + np.arange(x.user.start, x.user.stop) for at, x in placed])
        self.targets = np.concatenate([at + example.targets for at, example in placed])
        self.user_owner = self.owner_of(self.user)
        self.target_owner = self.owner_of(self.targets)
        self.features: Tensor | None = None  # the scorer's, made when it first needs them

    def owner_of(self, places: Integers) -> Integers:
        return np.searchsorted(self.starts, places, side="right") - 1

    def tokens(self) -> Input:
        return self.teacher.network.tokens(*(x.ids for x in self.examples), prompts=self.prompts)

    def forecasts(self, adapter: Adapter2, shown: NDArray[np.bool_] | None = None) -> Forecasts:
        """For the user's tokens. Of those that are not `shown`, the scorer has only features."""
        teacher, device = self.teacher, self.teacher.device
        ids = send(self.ids[self.user], device)
        directions = adapter.directions(teacher.network.embed(ids))
        if self.features is None:
            lengths = [len(example.user) for example in self.examples]
            self.features = describe_tokens(ids, directions, teacher.marks[ids], lengths).half()
        if shown is not None:
            directions = directions * send(shown, device)[:, None]
        owner = send(self.user_owner, device)
        return adapter.scorer(directions, self.features.float(), owner, len(self.examples))

    def shares(self) -> NDArray[np.float32]:
        """[user tokens]: the attention rule's scores."""
        model = self.teacher.model
        states = model.network.with_positions(self.tokens()).split(self.lengths)
        means = (run_alone(mean_attention(model.first_layer, x, causal=True)) for x in states)
        return torch.cat([neighbour_shares(mean) for mean in means]).numpy()[self.user]


class BatchLoader:
    """Examples are answered when they are first needed, and later revisited."""

    def __init__(
        self, teacher: Teacher, examples: Sequence[Example], folder: Path, seed: int
    ) -> None:
        """Answers are kept in `folder`, so that a run that resumes need not write them again."""
        self.teacher, self.folder, self.seed = teacher, folder, seed
        shuffled = Random(seed).sample(examples, len(examples))
        sizes = [len(example.ids) + ANSWER_TOKENS for example in shuffled]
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

    def _add(self, number: int, examples: list[Example]) -> None:
        # Named by their prompts, since written examples may be edited or written anew.
        prompts = json.dumps([example.ids.tolist() for example in examples])
        path = self.folder / f"{number}-{short_digest(prompts)}.json"
        name = f"{self.seed}/{number}"
        if not path.exists():
            write_json(path, answers_to(self.teacher, examples, Random(name)), indent=None)
        answers = json.loads(path.read_bytes())
        examples = answered(self.teacher.model, examples, answers, Random(f"{name}/quoting"))
        for part in equal_parts(examples, self.teacher.batch_tokens):
            self._batches.append(Batch(self.teacher, part))


def equal_parts(examples: list[Example], batch_tokens: int) -> list[list[Example]]:
    """Consecutive examples, about as many tokens in each part, so that none is a remainder."""
    sizes = np.array([len(example.ids) for example in examples])
    parts = -(-sizes.sum() // batch_tokens)
    part_of = (np.cumsum(sizes) - sizes) * parts // sizes.sum()
    return [[examples[i] for i in np.flatnonzero(part_of == part)] for part in np.unique(part_of)]
