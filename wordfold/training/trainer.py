"""Self-distillation, a round at a time. A round depends only on the state and its own number."""

import copy
import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from wordfold.grouping import groups as grouping
from wordfold.grouping.groups import Group
from wordfold.merging.adapter1 import Adapter
from wordfold.merging.risk import CROWDING
from wordfold.model.model import Model
from wordfold.model.tokenizer import Prompt
from wordfold.schema.settings import Settings
from wordfold.training.optimiser import muon_step
from wordfold.training.risk_fit import fit_risk
from wordfold.training.student import attempt
from wordfold.training.teacher import Demonstration, demonstrate

_PROMPTS_PER_STEP = 2
_PASSES = 2  # over a round's demonstrations, each time with other groups
_WARM_UP_STEPS = 5
_FULL_RATE_STEPS = 150  # then the rate falls with the square root of the step
_REFIT_ROUNDS = 2
_ROUNDS_TO_REPLACE_RISK = 10


@dataclass(frozen=True)
class Recipe:
    seed: int = 0
    rank: int = 64
    learning_rate: float = 1.5e-4
    round_prompts: int = 16

    @property
    def round_steps(self) -> int:
        return _PASSES * self.round_prompts // _PROMPTS_PER_STEP


class Trainer:
    def __init__(
        self, model: Model, prompts: Iterator[Prompt], recipe: Recipe, start: Adapter | None = None
    ) -> None:
        self.model, self.prompts, self.recipe = model, prompts, recipe
        torch.manual_seed(recipe.seed)
        self.live = Adapter(model.network.arch, recipe.rank).place(model.network.device)
        if start:
            self.live.load_state_dict(start.state_dict())
        self._start_risk = start.risk if start else None
        # A risk model that came with the start is better than one fitted to a few rounds.
        self._first_refit = _ROUNDS_TO_REPLACE_RISK if start else 0
        # The running average is what ships: it smooths the last steps, so any stop is good.
        self.average = copy.deepcopy(self.live).requires_grad_(False)
        own = dict(self.live.named_parameters(recurse=False))
        small = [p for name, p in own.items() if name.startswith("slot_")]
        self.matrices = [p for name, p in own.items() if not name.startswith("slot_")]
        self.momenta = [torch.zeros_like(matrix) for matrix in self.matrices]
        self.adam = torch.optim.Adam(small, lr=2 * recipe.learning_rate)
        self.blamed: list[tuple[Tensor, Tensor, Tensor]] = []
        self.losses: list[float] = []  # each step's KL on the answer, in bits

    @property
    def steps(self) -> int:
        return len(self.losses)

    def state(self) -> dict[str, Any]:
        return {
            "live": self.live.state_dict(),
            "average": self.average.state_dict(),
            "adam": self.adam.state_dict(),
            "momenta": self.momenta,
            "blamed": self.blamed,
            "losses": self.losses,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.live.load_state_dict(state["live"])
        self.average.load_state_dict(state["average"])
        self.adam.load_state_dict(state["adam"])
        self.momenta = [momentum.to(self.model.network.device) for momentum in state["momenta"]]
        self.blamed, self.losses = state["blamed"], state["losses"]
        used = self.steps // self.recipe.round_steps * self.recipe.round_prompts
        self.prompts = islice(self.prompts, used, None)

    def run_round(self) -> Iterator[None]:
        """Yields after each step."""
        recipe = self.recipe
        number = self.steps // recipe.round_steps
        rng = random.Random(f"{recipe.seed}/{number}")
        torch.manual_seed(rng.getrandbits(32))
        batch = list(islice(self.prompts, recipe.round_prompts))
        shown = demonstrate(self.model, batch, rng) * _PASSES
        for start in range(0, len(shown), _PROMPTS_PER_STEP):
            self._step(shown[start : start + _PROMPTS_PER_STEP], rng)
            yield
        if self.blamed and number + 1 >= self._first_refit and (number + 1) % _REFIT_ROUNDS == 0:
            ids, features, blame = (torch.cat(part) for part in zip(*self.blamed, strict=True))
            self.blamed = [(ids, features, blame)]
            self.average.risk = fit_risk(self.model.network, ids, features, blame, self._start_risk)

    def _step(self, batch: list[Demonstration], rng: random.Random) -> None:
        self.live.zero_grad()
        kls = []
        for shown in batch:
            ids, features = shown.pairs
            groups = self._draw_groups(shown, rng)
            merged = [group.tokens for group in groups if len(group.tokens) > 1]
            if not merged:
                continue
            tried = attempt(self.model.network, self.live, shown, groups)
            tried.loss.backward()
            kls.append(tried.answer_kl)
            pairs = torch.tensor([i for tokens in merged for i in tokens[1:]])
            joins = torch.tensor([len(tokens) - 1 for tokens in merged])
            # Damped by its prompt's loss: only the order of pairs within a prompt matters.
            each = tried.blame.cpu() / joins**1.5 * len(pairs) / (tried.answer_kl + 1)
            self.blamed.append((ids[pairs], features[pairs], each.repeat_interleave(joins)))
        self.losses.append(sum(kls) / max(1, len(kls)))
        if kls:
            self._update()

    def _update(self) -> None:
        torch.nn.utils.clip_grad_norm_(self.live.parameters(), 1.0, error_if_nonfinite=True)
        schedule = min(1, self.steps / _WARM_UP_STEPS, (_FULL_RATE_STEPS / self.steps) ** 0.5)
        for matrix, momentum in zip(self.matrices, self.momenta, strict=True):
            muon_step(matrix, momentum, self.recipe.learning_rate * schedule)
        self.adam.step()
        pace = min(1, 6 / self.steps)
        for name, parameter in self.live.named_parameters(recurse=False):
            self.average.get_parameter(name).lerp_(parameter.detach(), pace)

    @torch.no_grad()
    def _draw_groups(self, shown: Demonstration, rng: random.Random) -> list[Group]:
        """Mostly the default rule with noise, which also tries pairs that look risky."""
        prompt, kind = shown.prompt, rng.random()
        settings = Settings(compression=rng.triangular(1.15, 2, 1.3))
        if kind < 0.08:
            fixed = grouping.frame(prompt)
            starts = grouping.by_words(prompt, self.model.tokenizer, fixed, settings.max_group)
            return grouping.groups_from(starts)
        ids, features = shown.pairs
        log_risk = self.average.risk(self.model.network.embed(ids), features)
        noise = torch.randn(len(ids)) * (5 if kind < 0.2 else 0.6)
        scores = (shown.shares * (noise - 1.5 * log_risk).exp()).tolist()
        starts = grouping.by_score(prompt, settings, scores, ["apart"] * len(scores), CROWDING)
        return grouping.groups_from(starts)
