"""Fits the scorer to what each step showed. Its steps are cheap, so it goes over old ones too."""

from collections import deque
from collections.abc import Sequence
from typing import Any, TypedDict

import numpy as np
import torch
from torch import Tensor

from wordfold.fold.input.adapter import Adapter2
from wordfold.fold.input.merge import Layout
from wordfold.fold.input.scorer import prompt_totals, rarity_of
from wordfold.kernels.device import send
from wordfold.model.network import Integers
from wordfold.train.batches import Batch, BatchLoader
from wordfold.train.examples import Example, Reference
from wordfold.train.optimiser import Optimiser

_REMEMBERED_TOKENS = 2**22
_REVISED = 3  # earlier steps, beside each new one
REFERENCES_AT_ONCE = 24
_PACE = 6  # times the adapter's learning rate
_SHOWN = 0.7  # of the tokens; with all of them it would learn its examples by heart
_LONE_TOKEN = 0.3  # one that the answer has without its neighbours may be chance
_SLIGHT_COPYING = 4.0  # an example that quotes less than a rare token or so counts for less


class Findings(TypedDict):
    """Of one step."""

    batch: int  # its number in the loader
    looks: Tensor  # [user tokens]
    places: Tensor  # [merged groups, slots], as in their layout
    blame: Tensor  # [merged groups]: how hard the loss pulled on each one's summary


def findings_of(batch: int, looks: Tensor, layout: Layout, summaries: Tensor) -> Findings:
    """After a backward pass in which `summaries` retained their gradient."""
    assert summaries.grad is not None
    blame = summaries.grad.norm(dim=-1).nan_to_num(0, 0, 0)
    return Findings(batch=batch, looks=looks, places=torch.from_numpy(layout.places), blame=blame)


class ScorerFit:
    def __init__(
        self, loader: BatchLoader, adapter: Adapter2, references: Sequence[Reference]
    ) -> None:
        self.loader, self.adapter, self.references = loader, adapter, references
        self._optimiser = Optimiser(
            adapter.scorer.requires_grad_().parameters(), adapter.product_type
        )
        self._memory = deque[Findings](maxlen=_REMEMBERED_TOKENS // loader.teacher.batch_tokens)

    def step(self, new: Findings, rate: float, rng: np.random.Generator) -> None:
        self._memory.append(new)
        earlier = (self._memory[at] for at in rng.integers(len(self._memory), size=_REVISED))
        for findings in (new, *earlier):
            self._loss(findings, rng).backward()
        if self.references:
            self._reference_loss(rng).backward()
        self._optimiser.step(_PACE * rate)

    def state(self) -> dict[str, Any]:
        return {"optimiser": self._optimiser.state(), "memory": list(self._memory)}

    def restore(self, state: dict[str, Any]) -> None:
        self._optimiser.restore(state["optimiser"])
        self._memory.extend(state["memory"])

    def _loss(self, findings: Findings, rng: np.random.Generator) -> Tensor:
        batch = self.loader.batch(findings["batch"])
        copied = send(torch.cat(list(map(copying, batch.examples))), batch.teacher.device)
        return findings_loss(self.adapter, batch, findings, copied, rng)

    def _reference_loss(self, rng: np.random.Generator) -> Tensor:
        numbers = rng.integers(len(self.references), size=REFERENCES_AT_ONCE)
        drawn = [self.references[at] for at in numbers]
        batch = Batch(self.loader.teacher, [reference.example for reference in drawn])
        return reference_loss(self.adapter, batch, drawn, rng)


def findings_loss(
    adapter: Adapter2, batch: Batch, findings: Findings, copied: Tensor, rng: np.random.Generator
) -> Tensor:
    """Each forecast's cross-entropy, summed over the examples. `copied` is their `copying`."""
    device = batch.teacher.device
    forecasts = batch.forecasts(adapter, rng.random(len(batch.user)) < _SHOWN)
    looks = _join_shares(batch, findings["looks"].to(device), slight=1e-9)
    copied = _join_shares(batch, copied, _SLIGHT_COPYING)
    places, blame = findings["places"].numpy(), findings["blame"].to(device)
    damage = _damage_loss(adapter, batch, forecasts.disturbing, places, blame)
    return damage - looks @ forecasts.consulted - copied @ forecasts.copied


def reference_loss(
    adapter: Adapter2, batch: Batch, references: Sequence[Reference], rng: np.random.Generator
) -> Tensor:
    """The cross-entropy of the forecast of copying. `batch` holds the references' examples."""
    forecasts = batch.forecasts(adapter, rng.random(len(batch.user)) < _SHOWN)
    in_answer = np.concatenate([reference.in_answer for reference in references])
    shares = _join_shares(batch, send(in_answer, batch.teacher.device), slight=1e-9)
    return -shares @ forecasts.copied


def _damage_loss(
    adapter: Adapter2, batch: Batch, by_join: Tensor, places: Integers, blame: Tensor
) -> Tensor:
    """A group's damage is the sum of its joins', and grows with its size."""
    device, examples = batch.teacher.device, len(batch.examples)
    is_join = places[:, 1:] >= 0  # every member but the first joined the one before it
    joins = np.searchsorted(batch.user, places[:, :-1].clip(0))
    members = by_join.index_select(0, send(joins.ravel(), device)).view(joins.shape)
    by_group = members.masked_fill(send(~is_join, device), -torch.inf).logsumexp(1)
    exponent = 0.5 + adapter.scorer.size_exponent
    by_group = by_group + exponent * send(is_join.sum(1), device).log()
    owner = send(batch.owner_of(places[:, 0]), device)
    log_shares = by_group - prompt_totals(by_group.exp(), owner, examples).log()
    return -(blame / (prompt_totals(blame, owner, examples) + 1e-20)) @ log_shares


def copying(example: Example) -> Tensor:
    """[user tokens]: how surely the answer took each from its place in the prompt."""
    user = example.ids[example.user.start : example.user.stop]
    answer = example.ids[example.targets[1 : example.answer_steps]]
    same = user[:, None] == answer
    in_pair = (same[:-1, :-1] & same[1:, 1:]).any(1)
    in_phrase = np.append(in_pair, False) | np.append(False, in_pair)
    # A word that occurs twice is mostly the question's own, which the answer only restates.
    repeats = (user[:, None] == user).sum(1)
    sureness = np.where(in_phrase, 1, _LONE_TOKEN * same.any(1)) / repeats**2
    return rarity_of(torch.from_numpy(user)).clamp_min(0.2) * torch.from_numpy(sureness).float()


def _join_shares(batch: Batch, by_token: Tensor, slight: float) -> Tensor:
    """A join puts both of its tokens at stake. An example's shares make 1, or less if `slight`."""
    owner = send(batch.user_owner, batch.teacher.device)
    is_join = send(np.diff(batch.user_owner, prepend=-1) == 0, batch.teacher.device)
    by_join = (by_token + by_token.roll(1)) * is_join
    return by_join / (prompt_totals(by_join, owner, len(batch.examples)) + slight)
