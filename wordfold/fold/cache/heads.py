"""What a rule of the cache fold is shown of a prompt, and the ways in which it can answer."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from wordfold.fold.cache.forecast.features import Features
from wordfold.fold.cache.forecaster import Forecast, Forecaster
from wordfold.fold.cache.groups import BIAS_BYTES, HeadGroups, merge_weights
from wordfold.fold.cache.prompt_cache import PromptCache
from wordfold.schema.errors import Refusal, quote
from wordfold.schema.registry import CACHE_RULES
from wordfold.schema.settings import Settings


@torch.no_grad()
def choose_groups(
    whole: PromptCache,
    forecaster: Forecaster | None,
    settings: Settings,
    protected: Collection[int] = (),
) -> HeadGroups:
    """Runs the request's rule. The slots of `protected` tokens come on top of its budget."""
    heads = Heads(whole, forecaster, settings)
    if settings.compression == 1 or whole.tokens <= 2:
        return heads.keep_all()

    rule = CACHE_RULES[settings.rule]
    groups = rule.run(heads)
    if not isinstance(groups, HeadGroups):
        groups = heads.keep_best(groups)
    if not groups.credit:
        credit = f"The rule {settings.rule} chose: it {rule.help.rstrip('.')}."
        groups = groups.described(credit, f"The rank of each token under {settings.rule}")

    groups = groups.protecting(protected).unfolded(settings.unfold or ())
    if not groups.saves:  # the biases can outweigh the few slots that were merged
        return replace(heads.keep_all(), evicts=groups.evicts, credit=groups.credit)
    return replace(groups, forecaster=forecaster.digest if forecaster else None)


def needs_forecaster(settings: Settings) -> bool:
    return settings.compression > 1 and CACHE_RULES[settings.rule].says_it_uses("forecaster")


class Heads:
    """The key-value heads of all layers, in order. Nothing is worked out until it is asked for."""

    def __init__(
        self, whole: PromptCache, forecaster: Forecaster | None, settings: Settings
    ) -> None:
        self._whole = whole
        self._forecaster = forecaster
        self._shape = whole.heads, whole.tokens
        self.settings = settings
        self.window = whole.window
        self.budget = max(1, self._slots_in_all(whole.slot_bytes) // whole.heads)  # of one head

    @cached_property
    def keys(self) -> Tensor:
        """The keys, already rotated: [heads, tokens, head_dim]."""
        return torch.cat(list(self._whole.keys))

    @cached_property
    def values(self) -> Tensor:
        return torch.cat(list(self._whole.values))

    @property
    def positions(self) -> Tensor:
        """Each token's place in the prompt: [heads, tokens]."""
        return torch.arange(self._whole.tokens).expand(self._shape)

    def attention(self, last: int) -> Tensor:
        """Returns the mean attention that the `last` tokens give each token: [heads, tokens]."""
        by_layer = [weights[:, :, -last:].mean((1, 2)) for weights in self._whole.attention()]
        return torch.cat(by_layer).cpu()

    @property
    def repetition(self) -> Tensor:
        """The largest attention on each token while the text is repeated: [heads, tokens]."""
        if self._whole.repetition is None:
            raise Refusal(
                f"The rule {self.settings.rule} needs a second pass through the model. It must "
                'name "repetition" in its uses, and folded_cache can\'t run it.'
            )
        return self._whole.repetition

    def draws(self) -> Tensor:
        """Returns random numbers from 0 up to 1, seeded by the request: [heads, tokens]."""
        generator = torch.Generator().manual_seed(self.settings.seed)
        return torch.rand(self._shape, generator=generator)

    @cached_property
    def needs(self) -> Tensor:
        """How much later tokens are forecast to need each token: [heads, tokens]."""
        return self._forecast.needs.exp()

    @property
    def harms(self) -> Tensor:
        """What losing each token altogether is forecast to cost: [heads, tokens]."""
        return self._stakes * self._features.spread()[:, None].square()

    def keep_all(self) -> HeadGroups:
        ends = torch.ones(self._shape, dtype=torch.bool)
        credit = "Nothing is grouped, so attention played no part."
        return HeadGroups(self._whole, ends, evicts=self.settings.merge == "drop", credit=credit)

    def keep_best(
        self,
        scores: Tensor,
        shared_by: Literal["head", "layer", "model"] = "head",
        keeps_first: bool = False,
    ) -> HeadGroups:
        """Keeps the tokens with the highest scores, and the last token. The others are evicted.

        `shared_by` says which heads compete for one budget of slots.
        """
        scores = self._checked(scores)
        fixed = self._fixed(keeps_first)
        if shared_by == "model":
            ends, relative = _highest(scores, self._slots_in_all(self._whole.slot_bytes), fixed)
        else:
            rivals = {"head": 1, "layer": self._whole.kv_heads}[shared_by]
            parts = [_highest(own, rivals * self.budget, fixed) for own in scores.split(rivals)]
            ends, relative = map(torch.cat, zip(*parts, strict=True))
        return HeadGroups(self._whole, ends, scores=relative, evicts=True)

    def merge_up_to_best(self, scores: Tensor) -> HeadGroups:
        """Ends a group at each of the highest scores of all heads, and merges by the forecast."""
        budget = self._slots_in_all(self._whole.slot_bytes + BIAS_BYTES)
        return self._merged(*_highest(self._checked(scores), budget, self._fixed(True)))

    def merge_least_needed(self) -> HeadGroups:
        """Joins neighbours where that moves the needed values least, in whichever head it is."""
        budget = self._slots_in_all(self._whole.slot_bytes + BIAS_BYTES)
        return self._merged(*_ward(self._whole, self._stakes, budget, self._fixed(True)))

    @cached_property
    def _features(self) -> Features:
        return Features.of(self._whole, sees_question=self.settings.spec.sees_question)

    @cached_property
    def _forecast(self) -> Forecast:
        if not self._forecaster:
            raise Refusal(f'The rule {self.settings.rule} must name "forecaster" in its uses.')
        forecast: Forecast = self._forecaster(self._features)
        return forecast.with_first_token()

    @property
    def _stakes(self) -> Tensor:
        return self._forecast.stakes.double().exp()

    def _merged(self, ends: Tensor, scores: Tensor) -> HeadGroups:
        weights = merge_weights(self._forecast.weights)
        return HeadGroups(self._whole, ends, weights, scores=scores)

    def _slots_in_all(self, slot_bytes: int) -> int:
        whole_bytes = self._whole.heads * self._whole.tokens * self._whole.slot_bytes
        return int(whole_bytes / self.settings.compression / slot_bytes)

    def _fixed(self, keeps_first: bool) -> Tensor:
        """Marks where a group must end: at the last token, and perhaps at the attention sink."""
        fixed = torch.zeros(self._whole.tokens, dtype=torch.bool)
        fixed[0] = keeps_first
        fixed[-1] = True
        return fixed

    def _checked(self, scores: object) -> Tensor:
        """Checks a rule's scores. Negative ones become ranks, since the page draws their logs."""
        rule = self.settings.rule
        if not isinstance(scores, Tensor) or scores.shape != self._shape:
            given = list(scores.shape) if isinstance(scores, Tensor) else quote(scores)
            raise Refusal(
                f"The rule {rule} must give a tensor with a score for each head and token, "
                f"of shape {list(self._shape)}, and not {given}."
            )
        on_cpu = scores.cpu().to(torch.promote_types(scores.dtype, torch.float32))
        if on_cpu.isnan().any():
            raise Refusal(f"Some scores of the rule {rule} are NaN.")
        if (on_cpu >= 0).all():
            return on_cpu
        ranks = on_cpu.flatten().argsort(stable=True).argsort()
        return ranks.view(self._shape).double() + 1


def _highest(scores: Tensor, count: int, fixed: Tensor) -> tuple[Tensor, Tensor]:
    """Marks the `fixed` tokens, and then the highest scores of all rows, up to `count` in all."""
    ranked = scores.clamp_max(torch.finfo(scores.dtype).max).masked_fill(fixed, torch.inf)
    best = ranked.flatten().topk(count, sorted=False).indices
    chosen = torch.zeros(scores.numel(), dtype=torch.bool).index_fill_(0, best, True)
    ends = chosen.view_as(scores) | fixed
    return ends, _relative_to_cutoff(ends, scores.masked_fill(fixed, torch.inf))


def _ward(whole: PromptCache, weights: Tensor, budget: int, fixed: Tensor) -> tuple[Tensor, Tensor]:
    """Clusters each head's values by Ward's method, until `budget` groups are left in all."""
    from wordfold.kernels.compiled.ward import joins

    heads, tokens = weights.shape
    joins_per_head = int((~fixed).sum())
    order = np.empty((heads, joins_per_head), np.int64)
    heights = np.empty((heads, joins_per_head))
    for layer, values in enumerate(whole.values):
        own = slice(layer * whole.kv_heads, (layer + 1) * whole.kv_heads)
        points = values.to("cpu", torch.float32).numpy()
        joins(points, weights[own].numpy(), fixed.numpy(), order[own], heights[own])

    cheapest = np.argsort(heights, axis=None, kind="stable")[: heads * tokens - budget]
    ends = torch.ones(heads, tokens, dtype=torch.bool)
    ends.numpy()[cheapest // joins_per_head, order.flat[cheapest]] = False
    costs = np.full((heads, tokens), np.inf)
    np.put_along_axis(costs, order, heights, 1)
    return ends, _relative_to_cutoff(ends, torch.from_numpy(costs))


def _relative_to_cutoff(ends: Tensor, scores: Tensor) -> Tensor:
    """Divides the scores by the highest one that didn't end a group."""
    bounds = torch.finfo(scores.dtype)
    return scores / scores.masked_fill(ends, 0).max().clamp(bounds.tiny, bounds.max)
