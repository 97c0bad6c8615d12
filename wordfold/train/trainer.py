"""Self-distillation, a round at a time. A round depends only on the state and its own number."""

import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wordfold.fold.input.adapter import Adapter2
from wordfold.fold.input.merge import Layout, merged_input
from wordfold.fold.input.pairs import best_joins
from wordfold.train.batches import Batch, BatchLoader
from wordfold.train.distillation import Emphasis, TeacherOutput, student_loss, teacher_output
from wordfold.train.examples import Floats, Reference
from wordfold.train.optimiser import Optimiser
from wordfold.train.recipe import CPU_BATCH, ROUND_STEPS, VISITS
from wordfold.train.scorer_fit import ScorerFit, findings_of

# How often each way of choosing is drawn, and its examples' weight: bad groups make large losses.
_WAYS = {"learned": (0.8, 1.0), "random": (0.14, 0.5), "words": (0.06, 1.0)}
_BY_ATTENTION = 0.06  # of the batches take attention shares in place of the scorer's choice
# The share of positions folded away, as (how often, least, most). 3× is two thirds.
_REMOVED = ((0.05, 0.0, 0.15), (0.72, 0.15, 0.55), (0.19, 0.55, 0.68), (0.04, 0.68, 0.76))
_LARGEST = (4, 4, 4, 4, 4, 4, 3, 6, 8, 2)
_LARGEST_WHEN_TIGHT = (4, 4, 6, 8)
_NOISE = (0.1, 0.3, 0.8)  # on the scorer's log risks, so that it goes on learning
_BY_HAND = 0.08  # of the examples may join digits, as a visitor may


class _Prepared(NamedTuple):
    number: int  # of its batch in the loader
    target: TeacherOutput
    log_risks: Floats


class Trainer:
    def __init__(
        self, loader: BatchLoader, start: Adapter2 | None, references: Sequence[Reference] = ()
    ) -> None:
        self.loader, self.network = loader, loader.teacher.network
        torch.manual_seed(loader.seed)
        self.adapter = adapter = copy.deepcopy(start) or Adapter2.untrained(self.network)
        adapter.to(self.network.device).product_type = self.network.kernel.product_dtype
        merge = [parameter.requires_grad_() for parameter in adapter.parameters(recurse=False)]
        self._optimiser = Optimiser(merge, adapter.product_type)
        self._scorer_fit = ScorerFit(loader, adapter, references)
        self.losses: list[float] = []  # each step's KL, in bits
        self.tokens = 0

    @property
    def steps(self) -> int:
        return len(self.losses)

    def state(self) -> dict[str, Any]:
        return {
            "adapter": self.adapter.state_dict(),
            "optimiser": self._optimiser.state(),
            "scorer_fit": self._scorer_fit.state(),
            "losses": self.losses,
            "tokens": self.tokens,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.adapter.load_state_dict(state["adapter"])
        self._optimiser.restore(state["optimiser"])
        self._scorer_fit.restore(state["scorer_fit"])
        self.losses, self.tokens = state["losses"], state["tokens"]

    def run_round(self, rate_at: Callable[[int], float]) -> Iterator[int]:
        """Yields each step's number."""
        numbers = range(self.steps // VISITS, (self.steps + ROUND_STEPS) // VISITS)
        batches, kls = [self._prepare(number) for number in numbers], []
        for step, prepared in enumerate(batches * VISITS, self.steps):
            rng = np.random.default_rng([self.loader.seed, step])
            kls.append(self._step(prepared, rate_at(step), rng))
            yield step + 1
        self.losses += torch.stack(kls).tolist()

    @torch.no_grad()
    def _prepare(self, number: int) -> _Prepared:
        batch = self.loader.batch(number)
        log_risks = batch.forecasts(self.adapter).log_risks().cpu().numpy()
        return _Prepared(number, teacher_output(batch), log_risks)

    def _step(self, prepared: _Prepared, rate: float, rng: np.random.Generator) -> Tensor:
        network, batch = self.network, self.loader.batch(prepared.number)
        self.tokens += len(batch.ids)
        joined, weights = draw_groups(batch, prepared.log_risks, rng)
        layout = Layout.of(batch.ids, joined, batch.lengths)
        given = merged_input(network.embed, layout, self.adapter, network.device)
        if given.summaries is None:  # nothing in it could be merged
            return torch.zeros((), device=network.device)
        given.summaries.retain_grad()
        # A large batch has less noise to fight, so there the values count for less.
        emphasis = Emphasis(states=1, values=min(1, CPU_BATCH / batch.teacher.batch_tokens) ** 0.5)
        loss, kl = student_loss(batch, prepared.target, layout, given, weights, emphasis)
        loss.backward()
        self._optimiser.step(rate)
        findings = findings_of(prepared.number, prepared.target.looks, layout, given.summaries)
        self._scorer_fit.step(findings, rate, rng)
        return kl


def draw_groups(
    batch: Batch, log_risks: Floats, rng: np.random.Generator, by_attention: float = _BY_ATTENTION
) -> tuple[NDArray[np.bool_], Floats]:
    """Which tokens join the one before them, [tokens], and each example's weight, [examples].

    One adapter must serve every rule, and groups made by hand.
    """
    teacher, owner, count = batch.teacher, batch.user_owner, len(batch.examples)
    ids, tokens = batch.ids[batch.user], np.bincount(owner)
    chances, weights = np.array(list(_WAYS.values())).T
    drawn = rng.choice(len(_WAYS), count, p=chances)
    way = np.array(list(_WAYS))[drawn]
    by_words, by_scorer = way == "words", way == "learned"
    if rng.random() < by_attention:
        log_risks = -np.log(batch.shares() + 1e-9)

    often, least, most = np.array(_REMOVED).T
    band = rng.choice(len(often), count, p=often)
    removed = rng.uniform(least[band], most[band])
    is_tight = removed > 0.55
    largest = np.where(
        is_tight, rng.choice(_LARGEST_WHEN_TIGHT, count), rng.choice(_LARGEST, count)
    )
    joins = np.where(by_words, tokens, np.maximum(1, removed * tokens)).astype(int)
    crowding = np.where(by_scorer, rng.uniform(0, 1.2, count), 0)

    noise = rng.choice(_NOISE, count)[owner] * rng.gumbel(size=len(ids))
    scores = np.where(by_scorer[owner], np.exp(noise - log_risks), rng.random(len(ids)))
    may_join_digits = by_words | (rng.random(count) < _BY_HAND)
    barred = np.where(may_join_digits[owner], teacher.breaks_line[ids], teacher.protected[ids])
    allowed = ~(barred | np.roll(barred, 1) | (by_words[owner] & teacher.starts_word[ids]))
    firsts = np.cumsum(tokens) - tokens
    allowed[firsts] = False
    allowed[batch.user - batch.starts[owner] == 1] = False  # position 0 is the attention sink

    joined = np.zeros(len(batch.ids), bool)
    for example, first in enumerate(firsts):
        own = slice(first, first + tokens[example])
        free = np.flatnonzero(allowed[own]).tolist()
        limits = int(joins[example]), int(largest[example]), float(crowding[example])
        joined[batch.user[own][best_joins(scores[own].tolist(), free, *limits)[0]]] = True
    # Gentle folding makes small losses, which matter no less.
    return joined, weights[drawn] * np.where(by_words, 1, 0.4 / removed.clip(0.2))
