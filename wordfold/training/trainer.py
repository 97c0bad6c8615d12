"""Self-distillation, a round at a time. A round depends only on the state and its own number."""

import copy
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wordfold.merging.adapter import Adapter
from wordfold.merging.adapter2 import Adapter2
from wordfold.merging.merge import Layout, merged_input
from wordfold.training.batch import Batch
from wordfold.training.course import Course
from wordfold.training.drawing import Floats, draw_groups
from wordfold.training.optimiser import Optimiser
from wordfold.training.recipe import ROUND_STEPS
from wordfold.training.student import scorer_loss, student_loss


class Trainer:
    def __init__(self, course: Course, start: Adapter | None) -> None:
        """A format 1 `start` stays in its format, and keeps its risk model as it is."""
        self.course, self.packed = course, course.teacher.packed
        torch.manual_seed(course.seed)
        self.adapter = copy.deepcopy(start) or Adapter2.untrained(self.packed.network)
        self.adapter.to(self.packed.device)
        merge = [p for name, p in self.adapter.named_parameters(recurse=False) if name != "centre"]
        self._optimisers = [Optimiser(p.requires_grad_() for p in merge)]
        if isinstance(self.adapter, Adapter2):
            self._optimisers.append(Optimiser(self.adapter.scorer.requires_grad_().parameters()))
        self.losses: list[float] = []  # each step's KL, in bits
        self.tokens = 0

    @property
    def steps(self) -> int:
        return len(self.losses)

    def state(self) -> dict[str, Any]:
        return {
            "adapter": self.adapter.state_dict(),
            "optimisers": [optimiser.state() for optimiser in self._optimisers],
            "losses": self.losses,
            "tokens": self.tokens,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.adapter.load_state_dict(state["adapter"])
        for optimiser, saved in zip(self._optimisers, state["optimisers"], strict=True):
            optimiser.restore(saved)
        self.losses, self.tokens = state["losses"], state["tokens"]

    def run_round(self, rate_at: Callable[[int], float]) -> Iterator[int]:
        """Yields each step's number. All that must wait for a GPU is done before the first."""
        steps = range(self.steps, self.steps + ROUND_STEPS)
        batches = [self.course.batch(step) for step in steps]
        for batch in batches:
            batch.consult_teacher()
        kls = []
        for step, batch, log_risks in zip(steps, batches, self._score(batches), strict=True):
            rng = np.random.default_rng([self.course.seed, step])
            kls.append(self._learn(batch, *draw_groups(batch, log_risks, rng), rate_at(step)))
            self.tokens += len(batch.ids)
            yield step + 1
        self.losses += torch.stack(kls).tolist()

    @torch.no_grad()
    def _score(self, batches: list[Batch]) -> list[Floats | None]:
        if not isinstance(self.adapter, Adapter2):
            return [None] * len(batches)
        log_risks = [batch.log_risks(self.adapter) for batch in batches]
        return [scores.cpu().numpy() for scores in log_risks]

    def _learn(
        self, batch: Batch, joined: NDArray[np.bool_], weights: Floats, rate: float
    ) -> Tensor:
        packed, adapter = self.packed, self.adapter
        layout = Layout.of(batch.ids, joined, batch.lengths)
        given = merged_input(packed.embed, layout, adapter, packed.device)
        if given.summaries is None:  # nothing in it could be merged
            return torch.zeros((), device=packed.device)
        given.summaries.retain_grad()
        lengths = layout.lengths.tolist()
        hidden = packed.read(packed.with_retrieved(given, lengths, batch.prompts), lengths)
        loss, kl = student_loss(batch, layout, hidden, weights)
        loss.backward()
        if isinstance(adapter, Adapter2):
            # A group's blame is how hard the loss pulls on its summary.
            assert given.summaries.grad is not None
            blame = given.summaries.grad.norm(dim=-1).nan_to_num(0, 0, 0)
            log_risks, exponent = batch.log_risks(adapter), adapter.scorer.size_exponent
            scorer_loss(batch, layout, log_risks, exponent, blame).backward()
        for optimiser in self._optimisers:
            optimiser.step(rate)
        return kl
