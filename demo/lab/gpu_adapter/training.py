"""Self-distillation in rounds. While one runs, workers draw the groups of the next."""

import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from random import Random

import numpy as np
import torch
from torch import Tensor

from wordfold.fold.input.adapter import Adapter2
from wordfold.fold.input.merge import merged_input
from wordfold.kernels.device import send
from wordfold.train.batches import Batch, equal_parts
from wordfold.train.distillation import Emphasis, TeacherOutput, student_loss
from wordfold.train.examples import Example, Reference
from wordfold.train.optimiser import Optimiser
from wordfold.train.recipe import VISITS, Budget, Recipe
from wordfold.train.scorer_fit import (
    REFERENCES_AT_ONCE,
    Findings,
    findings_loss,
    findings_of,
    reference_loss,
)
from wordfold.train.teacher import Teacher

from .packed import forward_flash
from .targets import read_targets
from .workers import Drawn, Inherited, Workers

_ROUND_BATCHES = 6
_SCORER_PACE = 3  # times the adapter's learning rate
_STEPS_PER_REFERENCE = 2  # a batch of references comes this seldom, and counts this many times
# The states and the values count for less as the run ends, since the KL is what matters.
_FIRST_EMPHASIS = Emphasis(states=1, values=0.15)
_LAST_EMPHASIS = Emphasis(states=0.25, values=0.015)
_RECENT_STEPS = 64


class Trainer:
    def __init__(
        self, teacher: Teacher, recipe: Recipe, examples: list[Example], references: list[Reference]
    ) -> None:
        self.network = network = teacher.network
        self.recipe = recipe
        self.steps = 0
        self.tokens = 0
        self.seconds = 0.0
        self._kls = deque[Tensor](maxlen=_RECENT_STEPS)
        self._rng = np.random.default_rng(recipe.seed)

        # The batches of one epoch come first, and then those of the references.
        parts = equal_parts(examples, recipe.batch_tokens)
        self._epoch = len(parts)
        self._references = _in_sets(references, Random(recipe.seed))
        parts = [sorted(part, key=lambda example: len(example.ids)) for part in parts]
        parts += [[reference.example for reference in some] for some in self._references]
        self._batches = [Batch(teacher, part) for part in parts]

        torch.manual_seed(recipe.seed)
        self.adapter = adapter = Adapter2.untrained(network)
        directions = adapter.directions(network.embeddings.float().cpu())
        adapter.to(network.device)
        adapter.product_type = network.kernel.product_dtype
        self._merge = Optimiser(adapter.parameters(recurse=False), adapter.product_type)
        self._scorer = Optimiser(adapter.scorer.parameters(), adapter.product_type)

        self._workers = Workers(Inherited(self._batches, directions, teacher.marks.cpu()))
        as_needed = sorted(range(len(parts)), key=self._place_in_its_kind)
        self._descriptions = {number: self._workers.describe(number) for number in as_needed}
        self._copied: dict[int, Tensor] = {}
        self._looks: dict[int, Tensor] = {}

    def recent_kl(self) -> float:
        """In bits."""
        return float(torch.stack(list(self._kls)).mean())

    def train(self, budget: Budget) -> Iterator[float]:
        """Yields the part of the budget that is spent, after each round."""
        try:
            coming = self._plan(0)
            began = time.monotonic()
            done = 0.0
            while done < 1:
                current = coming
                coming = self._plan(self.steps + len(current))
                targets: dict[int, TeacherOutput] = {}
                for number, drawn in current:
                    if number not in targets:
                        targets[number] = read_targets(self._batch(number), self._looks.get(number))
                        self._looks[number] = targets[number].looks
                    self._step(number, targets[number], drawn.result(), min(done, 1))
                    self.steps += 1
                    self.seconds = time.monotonic() - began
                    done = budget.part_done(self.steps, self.seconds)
                yield done
        finally:
            self._workers.close()

    def _place_in_its_kind(self, number: int) -> int:
        return number if number < self._epoch else number - self._epoch

    def _batch(self, number: int) -> Batch:
        """Waits for its description, the first time."""
        batch = self._batches[number]
        if description := self._descriptions.pop(number, None):
            features, copied = description.result()
            batch.features = send(features, self.network.device)
            self._copied[number] = send(copied, self.network.device)
        return batch

    @torch.no_grad()
    def _plan(self, first_step: int) -> list[tuple[int, Future[Drawn]]]:
        """For each step of a round: its batch's number, and its groups."""
        first = first_step // VISITS
        numbers = [self._number_at(turn) for turn in range(first, first + _ROUND_BATCHES)]
        risks = [self._batch(number).forecasts(self.adapter).log_risks() for number in numbers]
        visits = [(number, own.cpu().numpy()) for number, own in zip(numbers, risks, strict=True)]
        return [
            (number, self._workers.draw(number, own, step))
            for step, (number, own) in enumerate(visits * VISITS, first_step)
        ]

    def _number_at(self, turn: int) -> int:
        epoch, at = divmod(turn, self._epoch)
        return int(np.random.default_rng(epoch).permutation(self._epoch)[at]) if epoch else at

    def _step(self, number: int, target: TeacherOutput, drawn: Drawn, done: float) -> None:
        batch = self._batch(number)
        layout, weights = drawn
        self.tokens += len(batch.ids)
        given = merged_input(self.network.embed, layout, self.adapter, self.network.device)
        if given.summaries is None:  # nothing in it could be merged
            return
        given.summaries.retain_grad()
        emphasis = _emphasis_at(done)
        loss, kl = student_loss(batch, target, layout, given, weights, emphasis, forward_flash)
        loss.backward()
        rate = self.recipe.rate_at(self.steps, done)
        self._merge.step(rate)
        self._kls.append(kl)
        self._scorer_loss(findings_of(number, target.looks, layout, given.summaries)).backward()
        self._scorer.step(_SCORER_PACE * rate)

    def _scorer_loss(self, findings: Findings) -> Tensor:
        number = findings["batch"]
        batch = self._batch(number)
        loss = findings_loss(self.adapter, batch, findings, self._copied[number], self._rng)
        if self.steps % _STEPS_PER_REFERENCE:
            return loss
        at = self.steps // _STEPS_PER_REFERENCE % len(self._references)
        asked = self._batch(self._epoch + at)
        at_answers = reference_loss(self.adapter, asked, self._references[at], self._rng)
        return loss + _STEPS_PER_REFERENCE * at_answers


def _in_sets(references: list[Reference], rng: Random) -> list[list[Reference]]:
    shuffled = rng.sample(references, len(references))
    starts = range(0, len(shuffled), REFERENCES_AT_ONCE)
    return [shuffled[start : start + REFERENCES_AT_ONCE] for start in starts]


def _emphasis_at(done: float) -> Emphasis:
    states = (1 - done) * _FIRST_EMPHASIS.states + done * _LAST_EMPHASIS.states
    values = (1 - done) * _FIRST_EMPHASIS.values + done * _LAST_EMPHASIS.values
    return Emphasis(states, values)
