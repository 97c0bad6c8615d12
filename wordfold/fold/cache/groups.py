"""The cache fold: each head's groups, and the one slot that each group becomes."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from wordfold.fold.cache.prompt_cache import NEGLIGIBLE, PromptCache
from wordfold.model.cache import KVCache, Slots
from wordfold.model.network import Network

BIAS_BYTES = torch.float32.itemsize


@dataclass(frozen=True)
class HeadGroups:
    """Every head's groups of one prompt. All tensors here are [heads, tokens]."""

    whole: PromptCache
    ends: Tensor  # true at each group's last token
    weights: Tensor | None = None  # of tokens in their groups; without, only the last is kept

    # The rest tells a reader how they were chosen.
    evicts: bool = False
    credit: str = ""  # a sentence on what chose
    measure: str = ""  # what the scores are
    scores: Tensor | None = None  # a group ends above 1, the cut-off; infinite where one must
    needs: Tensor | None = None  # by which the most telling head is picked
    window: int = 0  # how many of the last tokens' attention went into the scores
    forecaster: str | None = None  # its digest

    @property
    def whole_bytes(self) -> int:
        return self.ends.numel() * self.whole.slot_bytes

    @property
    def nbytes(self) -> int:
        """What the slots take, with their biases."""
        bias_bytes = 0 if self.weights is None else BIAS_BYTES
        return int(self.ends.sum()) * (self.whole.slot_bytes + bias_bytes)

    @property
    def ratio(self) -> float:
        """Of the cache's bytes, unfolded to folded."""
        return self.whole_bytes / self.nbytes

    @property
    def saves(self) -> bool:
        return self.ratio > 1

    def described(
        self, credit: str, measure: str, needs: Tensor | None = None, window: int = 0
    ) -> "HeadGroups":
        return replace(self, credit=credit, measure=measure, needs=needs, window=window)

    def slots(self) -> Slots:
        """Merges every layer, and lays the slots of all heads end to end."""
        keys, values, biases, counts = zip(*self._merged_layers(), strict=True)
        all_biases = None if self.weights is None else torch.cat(biases)
        return Slots(torch.cat(keys), torch.cat(values), all_biases, torch.cat(counts))

    def by_layer(self) -> list[tuple[Tensor, Tensor | None]]:
        """Returns each layer's `ends` and `weights`."""
        ends = self.ends.split(self.whole.kv_heads)
        if self.weights is None:
            return [(own, None) for own in ends]
        return list(zip(ends, self.weights.split(self.whole.kv_heads), strict=True))

    def as_cache(self, network: Network, capacity: int) -> KVCache:
        return KVCache.holding(network, self.slots(), self.whole.tokens, capacity)

    def unfolded(self, stretches: Iterable[Sequence[int]]) -> "HeadGroups":
        """Gives each token of these stretches a slot. Each is [layer, head, start, stop]."""
        alone = torch.zeros_like(self.ends)
        for layer, head, start, stop in stretches:
            alone[layer * self.whole.kv_heads + head, start:stop] = True
        return self._with_alone(alone)

    def protecting(self, places: Collection[int]) -> "HeadGroups":
        """Gives the tokens at these places a slot in every head, and takes no other's away."""
        alone = torch.zeros_like(self.ends)
        alone[:, list(places)] = True
        return self._with_alone(alone)

    def most_harmful(self, needs: Tensor, most: int) -> list[list[int]]:
        """Ranks the merged groups, as stretches, by the true `needs` of the tokens they lose."""
        losses = []
        layers = zip(self.whole.values, self._merged_layers(), self.by_layer(), strict=True)
        for values, slots, (ends, _) in layers:
            values = values.to("cpu", torch.float32)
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
            head, token = divmod(last, self.whole.tokens)
            stretches.append([*divmod(head, self.whole.kv_heads), token + 1 - size, token + 1])
        return stretches

    def _merged_layers(self) -> list[Slots]:
        layers = zip(self.whole.keys, self.whole.values, self.by_layer(), strict=True)
        return [merge(keys, values, ends, weights) for keys, values, (ends, weights) in layers]

    def _with_alone(self, alone: Tensor) -> "HeadGroups":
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


def _numbered(ends: Tensor) -> Tensor:
    """Numbers each token's group, counting through all heads."""
    return ends.flatten().cumsum(0).view_as(ends) - ends.long()


def _sums(numbers: Tensor, group: Tensor, groups: int) -> Tensor:
    """Adds up each group's numbers, which are [heads, tokens] or [heads, tokens, head_dim]."""
    sums = numbers.new_zeros(groups, *numbers.shape[2:])
    return sums.index_add_(0, group.flatten(), numbers.flatten(0, 1))
