"""The cache fold: each head's groups, and the one slot that each group becomes."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from wordfold.fold.cache.prompt_cache import NEGLIGIBLE, PromptCache
from wordfold.model.cache import KVCache, Slots
from wordfold.model.network import Network

BIAS_BYTES = torch.float32.itemsize
_LOG_WEIGHTS = (-80.0, 20.0)  # within which their sums stay in float32


@dataclass(frozen=True)
class HeadGroups:
    """Every head's groups of one prompt. Tensors here are [heads, tokens], unless noted."""

    whole: PromptCache
    ends: Tensor  # true at each group's last token
    # [3, heads, tokens], as `merge` takes them. Without them, a group's last token alone is kept.
    weights: Tensor | None = None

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
        return list(zip(ends, self.weights.split(self.whole.kv_heads, 1), strict=True))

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
            held = slots.values.to("cpu", torch.float32)[numbered(ends)]
            spread = values.var(1).sum(-1, keepdim=True).sqrt().clamp_min(1e-6)
            losses.append((values - held).square().sum(-1) / spread)
        lasts = self.ends.flatten().nonzero()[:, 0]
        harms = group_sums(needs * torch.cat(losses), numbered(self.ends), len(lasts))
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


def merge_weights(logs: Tensor) -> Tensor:
    """Turns a forecast's logs into the weights that `merge` takes."""
    return logs.clamp(*_LOG_WEIGHTS).exp()


def merge(keys: Tensor, values: Tensor, ends: Tensor, weights: Tensor | None) -> Slots:
    """Makes one layer's slots. Each holds its group's weighted mean key and value.

    There are three sets of `weights`: for the key, for the value, and of the attention that each
    token is expected to draw. The slot's bias, which is the cross-entropy of the first and the
    last, gives it the attention that its tokens drew together.
    """
    ends = ends.to(keys.device)
    if weights is None:
        return Slots(keys[ends], values[ends], None, ends.sum(1))
    group = numbered(ends)
    count = int(ends.sum())
    by_token = weights.to(keys.device).movedim(0, -1)  # [heads, tokens, 3]
    shares = (by_token / group_sums(by_token, group, count)[group]).clamp_min(NEGLIGIBLE)
    of_key, of_value, of_attention = shares.split(1, -1)
    mean_keys = group_sums(keys * of_key, group, count).to(keys.dtype)
    mean_values = group_sums(values * of_value, group, count).to(values.dtype)
    biases = group_sums(-of_key * of_attention.log(), group, count)[:, 0]
    return Slots(mean_keys, mean_values, biases, ends.sum(1))


def numbered(ends: Tensor) -> Tensor:
    """Numbers each token's group, counting through all heads."""
    return ends.flatten().cumsum(0).view_as(ends) - ends.long()


def group_sums(numbers: Tensor, group: Tensor, groups: int) -> Tensor:
    """Adds up each group's numbers, which are [heads, tokens] or [heads, tokens, some]."""
    sums = numbers.new_zeros(groups, *numbers.shape[2:])
    return sums.index_add_(0, group.flatten(), numbers.flatten(0, 1))
