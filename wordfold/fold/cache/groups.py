"""The cache fold: each head's groups, and the one slot that each group becomes."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from wordfold.fold.cache import snapkv
from wordfold.fold.cache.forecaster import Evidence, Forecaster
from wordfold.fold.cache.reading import NEGLIGIBLE, Reading
from wordfold.model.cache import KVCache, Slots, bytes_per_position
from wordfold.model.network import Network
from wordfold.schema.registry import EVICTING_RULES
from wordfold.schema.settings import Settings

BIAS_BYTES = torch.float32.itemsize
# Both powers of the need were chosen on the tune half of English XQuAD. A key is found only if
# it is nearly whole, so a group's most needed token must all but own it.
_HARM_POWER, _WEIGHT_POWER = 1.3, 4.0
_LOG_NEEDS = (-20.0, 5.0)  # within which no power of one leaves float32

Chosen = tuple[Tensor, Tensor]  # a fold's `ends` and `scores`


@dataclass(frozen=True)
class CacheFold:
    reading: Reading
    ends: Tensor  # [heads, tokens], true at each group's last token
    weights: Tensor | None = None  # of tokens in their groups; without, only the last is kept
    forecaster: str | None = None  # its digest
    # These tell of the choice. Each is [heads, tokens].
    needs: Tensor | None = None
    scores: Tensor | None = None  # a group ends above 1, the cut-off; infinite where one must
    window: int = 0  # how many of the last tokens' attention went into them

    @property
    def whole_bytes(self) -> int:
        return self.ends.numel() * self.reading.slot_bytes

    @property
    def nbytes(self) -> int:
        """What the slots take, with their biases."""
        bias_bytes = 0 if self.weights is None else BIAS_BYTES
        return int(self.ends.sum()) * (self.reading.slot_bytes + bias_bytes)

    @property
    def ratio(self) -> float:
        """Of the cache's bytes, unfolded to folded."""
        return self.whole_bytes / self.nbytes

    @property
    def saves(self) -> bool:
        return self.ratio > 1

    def slots(self) -> Slots:
        """Merges every layer, and lays the slots of all heads end to end."""
        keys, values, biases, counts = zip(*self._merged_layers(), strict=True)
        all_biases = None if self.weights is None else torch.cat(biases)
        return Slots(torch.cat(keys), torch.cat(values), all_biases, torch.cat(counts))

    def by_layer(self) -> list[tuple[Tensor, Tensor | None]]:
        """Returns each layer's `ends` and `weights`."""
        ends = self.ends.split(self.reading.kv_heads)
        if self.weights is None:
            return [(own, None) for own in ends]
        return list(zip(ends, self.weights.split(self.reading.kv_heads), strict=True))

    def as_cache(self, network: Network, capacity: int) -> KVCache:
        return KVCache.holding(network, self.slots(), self.reading.tokens, capacity)

    def unfolded(self, stretches: Iterable[Sequence[int]]) -> "CacheFold":
        """Gives each token of these stretches a slot. Each is [layer, head, start, stop]."""
        alone = torch.zeros_like(self.ends)
        for layer, head, start, stop in stretches:
            alone[layer * self.reading.kv_heads + head, start:stop] = True
        return self._with_alone(alone)

    def protecting(self, places: Collection[int]) -> "CacheFold":
        """Gives the tokens at these places a slot in every head, and takes no other's away."""
        alone = torch.zeros_like(self.ends)
        alone[:, list(places)] = True
        return self._with_alone(alone)

    def most_harmful(self, needs: Tensor, most: int) -> list[list[int]]:
        """Ranks the merged groups, as stretches, by the true `needs` of the tokens they lose."""
        losses = []
        layers = zip(self.reading.values, self._merged_layers(), self.by_layer(), strict=True)
        for whole, slots, (ends, _) in layers:
            values = whole.to("cpu", torch.float32)
            held = slots.values.to("cpu", torch.float32)[_numbered(ends)]
            spread = values.var(1).sum(-1, keepdim=True).sqrt().clamp_min(1e-6)
            losses.append((values - held).square().sum(-1) / spread)
        lasts = self.ends.flatten().nonzero()[:, 0]
        harms = _sums(needs * torch.cat(losses), _numbered(self.ends), len(lasts))
        sizes = lasts.diff(prepend=lasts.new_tensor([-1]))
        merged = (sizes > 1).nonzero()[:, 0]
        worst = merged[harms[merged].argsort(descending=True, stable=True)[:most]]

        stretches = []
        for last, size in zip(lasts[worst].tolist(), sizes[worst].tolist(), strict=True):
            head, token = divmod(last, self.reading.tokens)
            stretches.append([*divmod(head, self.reading.kv_heads), token + 1 - size, token + 1])
        return stretches

    def _merged_layers(self) -> list[Slots]:
        layers = zip(self.reading.keys, self.reading.values, self.by_layer(), strict=True)
        return [merge(keys, values, ends, weights) for keys, values, (ends, weights) in layers]

    def _with_alone(self, alone: Tensor) -> "CacheFold":
        ends = self.ends | alone
        if self.weights is not None:  # the group before such a token must end, too
            ends[:, :-1] |= alone[:, 1:]
        if self.scores is None:
            return replace(self, ends=ends)
        scores = self.scores.masked_fill(ends != self.ends, torch.inf)
        return replace(self, ends=ends, scores=scores)


def merge(keys: Tensor, values: Tensor, ends: Tensor, weights: Tensor | None) -> Slots:
    """Makes one layer's slots. Each holds its group's weighted mean key and value.

    A slot's bias, the entropy of the weights, gives it the attention that its tokens drew together.
    """
    ends = ends.to(keys.device)
    if weights is None:
        return Slots(keys[ends], values[ends], None, ends.sum(1))
    group = _numbered(ends)
    count = int(ends.sum())
    weights = weights.to(keys.device)
    shares = (weights / _sums(weights, group, count)[group]).clamp_min(NEGLIGIBLE)
    mean_keys = _sums(keys * shares[..., None], group, count).to(keys.dtype)
    mean_values = _sums(values * shares[..., None], group, count).to(values.dtype)
    biases = _sums(-shares.xlogy(shares), group, count)
    return Slots(mean_keys, mean_values, biases, ends.sum(1))


@torch.no_grad()
def choose(
    reading: Reading, forecaster: Forecaster | None, settings: Settings, protected: Collection[int]
) -> CacheFold:
    """Chooses every head's groups. The slots of `protected` tokens come on top of the budget."""
    whole = CacheFold(reading, torch.ones(reading.heads, reading.tokens, dtype=torch.bool))
    if settings.rule == "none" or settings.compression == 1 or reading.tokens <= 2:
        return whole
    slot_bytes = reading.slot_bytes + (0 if settings.evicts else BIAS_BYTES)
    budget = int(whole.nbytes / settings.compression / slot_bytes)
    if settings.rule in EVICTING_RULES:
        fold = _by_votes(reading, settings.rule, budget)
    else:
        assert forecaster
        fold = _by_forecast(reading, forecaster, settings, budget)
    fold = fold.protecting(protected).unfolded(settings.unfold or ())
    return fold if fold.saves else whole


def most_bytes(network: Network, tokens: int, settings: Settings, protected: int) -> int:
    """Returns the most bytes that a folded cache can come to hold, with its answer."""
    heads = network.arch.layers * network.arch.kv_heads
    unfolded = sum(stop - start + 1 for *_, start, stop in settings.unfold or ()) / heads
    positions = max(tokens / settings.compression, 2) + 2 * protected + unfolded
    with_biases = bytes_per_position(network) + heads * BIAS_BYTES
    return int((min(tokens, positions) + settings.max_new_tokens) * with_biases)


def _by_forecast(
    reading: Reading, forecaster: Forecaster, settings: Settings, budget: int
) -> CacheFold:
    """One budget of slots serves all heads, so each takes the room that it needs."""
    fixed = torch.zeros(reading.tokens, dtype=torch.bool)
    fixed[[0, -1]] = True  # the attention sink stands alone, and the last token ends a group
    seen = Evidence.of(reading)
    log_needs = F.pad(forecaster(seen).nan_to_num().clamp(*_LOG_NEEDS), (1, 0))
    needs = (_HARM_POWER * log_needs).exp()
    spread = seen.spread()[:, None]
    if settings.rule == "random":
        draw = torch.Generator().manual_seed(settings.seed)
        ends, scores = _highest(torch.rand(needs.shape, generator=draw), budget, fixed)
    elif settings.evicts:
        ends, scores = _highest(needs * spread, budget, fixed)
    else:
        ends, scores = _ward(reading, needs.double() / spread, budget, fixed)
    weights = None if settings.evicts else (_WEIGHT_POWER * log_needs).exp()
    window = 0 if settings.rule == "random" else reading.window
    return CacheFold(reading, ends, weights, forecaster.digest, needs, scores, window)


def _by_votes(reading: Reading, rule: str, budget: int) -> CacheFold:
    """SnapKV gives every head an equal budget. Ada-KV lets the heads of a layer share theirs."""
    per_head = max(1, budget // reading.heads)
    votes = snapkv.votes(reading, per_head)
    if rule == "ada-snapkv":
        rivals = snapkv.safeguarded(votes, per_head).split(reading.kv_heads)
    else:
        rivals = votes.split(1)
    last = torch.arange(reading.tokens) == reading.tokens - 1
    ends, scores = zip(*(_highest(own, per_head * len(own), last) for own in rivals), strict=True)
    return CacheFold(
        reading,
        torch.cat(ends),
        needs=votes.nan_to_num(posinf=0),
        scores=torch.cat(scores),
        window=min(snapkv.WINDOW, reading.window),
    )


def _ward(reading: Reading, weights: Tensor, budget: int, fixed: Tensor) -> Chosen:
    """Joins neighbours where that moves the needed values least, until `budget` groups are left."""
    from wordfold.kernels.compiled.ward import joins

    heads, tokens = weights.shape
    shape = heads, int((~fixed).sum())
    order = np.empty(shape, np.int64)
    heights = np.empty(shape)
    for layer, values in enumerate(reading.values):
        own = slice(layer * reading.kv_heads, (layer + 1) * reading.kv_heads)
        points = values.to("cpu", torch.float32).numpy()
        joins(points, weights[own].numpy(), fixed.numpy(), order[own], heights[own])
    taken = np.argsort(heights, axis=None, kind="stable")[: heads * tokens - budget]
    ends = np.ones((heads, tokens), bool)
    ends[taken // max(1, shape[1]), order.flat[taken]] = False
    costs = np.full((heads, tokens), np.inf)
    np.put_along_axis(costs, order, heights, 1)
    return _with_scores(torch.from_numpy(ends), torch.from_numpy(costs))


def _highest(scores: Tensor, count: int, fixed: Tensor) -> Chosen:
    """True at the `fixed` tokens, and at the highest scores of all rows up to `count` in all."""
    scores = scores.masked_fill(fixed, torch.inf)
    best = scores.flatten().topk(count, sorted=False).indices
    chosen = torch.zeros(scores.numel(), dtype=torch.bool).index_fill_(0, best, True)
    return _with_scores(chosen.view_as(scores) | fixed, scores)


def _with_scores(ends: Tensor, scores: Tensor) -> Chosen:
    cutoff = scores.masked_fill(ends, 0).max().clamp_min(torch.finfo(scores.dtype).tiny)
    return ends, scores / cutoff


def _numbered(ends: Tensor) -> Tensor:
    """Each token's group, counted through all heads."""
    return ends.flatten().cumsum(0).view_as(ends) - ends.long()


def _sums(numbers: Tensor, group: Tensor, groups: int) -> Tensor:
    """Adds up each group's numbers, which are [heads, tokens] or [heads, tokens, head_dim]."""
    sums = numbers.new_zeros(groups, *numbers.shape[2:])
    return sums.index_add_(0, group.flatten(), numbers.flatten(0, 1))
