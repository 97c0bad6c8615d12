"""Folds a batch of caches so that the KL has a gradient, also for where the groups end.

A cache is folded twice, a little more finely and a little more coarsely than its budget allows.
Each coarse group and its fine parts then share their attention, by a gate that is set at random.
The KL's gradient at a gate says what splitting that group gains, and it raises or lowers the
stakes of the tokens that would be parted.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from wordfold.fold.cache.groups import BIAS_BYTES, group_sums, merge, merge_weights, numbered
from wordfold.kernels.compiled.ward import joins

from .branches import Caches

_BAND = 1.4  # the fine fold has so many times the budget, and the coarse one as many times less
_WIDEST_GATE = 5.0  # in logits
_OPEN = 30.0  # the logit of a group that has no parts
_HEADS_IN_A_TASK = 32
_threads = ThreadPoolExecutor(8)


class BatchFold:
    """All tensors here count the heads of every text as one axis: [texts * heads, tokens]."""

    def __init__(self, whole: Caches, stakes: Tensor, weights: Tensor) -> None:
        """Takes a forecast's logs, with the first token's."""
        self._whole = whole
        self._keys = whole.keys.flatten(0, 2)
        self._values = whole.values.flatten(0, 2)
        self._stakes = stakes.double().exp()
        self._weights = merge_weights(weights)
        self._ranks = _ranks(self._values, self._stakes.detach(), len(whole.keys))

    def exact(self, compressions: Tensor) -> Caches:
        """Returns what the product's fold gives, with each slot at its group's last token."""
        return self._merged(self._ends(compressions), 0.0)

    def gated(self, compressions: Tensor) -> Caches:
        fine = self._ends(compressions / _BAND)
        coarse = self._ends(compressions * _BAND)
        parent = numbered(coarse)[fine]  # of each fine group
        logits = self._gate_logits(fine, coarse, parent)
        parts = self._merged(fine, F.logsigmoid(logits)[parent])
        wholes = self._merged(coarse, F.logsigmoid(-logits))
        keys, values, biases = (
            torch.cat(pair, 3) for pair in zip(parts[:3], wholes[:3], strict=True)
        )
        return Caches(keys, values, biases, self._whole.tokens)

    def _gate_logits(self, fine: Tensor, coarse: Tensor, parent: Tensor) -> Tensor:
        """Draws each coarse group's gate. Its gradient is that of its joins' costs in Ward's."""
        totals = group_sums(self._stakes, numbered(fine), len(parent))
        costs = -(1 / totals + 1 / totals.roll(-1)).log()  # of joining each group with the next
        is_inner = ~coarse[fine]
        moves = (costs - costs.detach()).float()[is_inner]  # which are zero, but have a gradient

        # The budget is fixed, so only a cost's distance from its text's cut-off counts.
        heads = len(fine) // len(self._whole.keys)
        text = (fine & ~coarse).nonzero()[:, 0] // heads
        moves = moves - _means(moves, text, len(self._whole.keys))[text]

        groups = int(coarse.sum())
        drawn = _WIDEST_GATE * (2 * torch.rand(groups, device=moves.device) - 1)
        has_parts = torch.bincount(parent, minlength=groups) > 1
        return torch.where(has_parts, drawn + _means(moves, parent[is_inner], groups), _OPEN)

    def _ends(self, compressions: Tensor) -> Tensor:
        slot_bytes = 2 * self._keys[0, 0].nbytes
        slots = self._ranks[0].numel()
        budgets = (slots * slot_bytes / (slot_bytes + BIAS_BYTES) / compressions).long()
        return (self._ranks >= slots - budgets[:, None, None]).flatten(0, 1)

    def _merged(self, ends: Tensor, extra_biases: Tensor | float) -> Caches:
        slots = merge(self._keys, self._values, ends, self._weights)
        assert slots.biases is not None
        places = ends.nonzero(as_tuple=True)
        keys = torch.zeros_like(self._keys).index_put_(places, slots.keys)
        values = torch.zeros_like(self._values).index_put_(places, slots.values)
        biases = keys.new_full(ends.shape, -torch.inf).index_put_(
            places, slots.biases + extra_biases
        )
        shape = self._whole.keys.shape
        return Caches(
            keys.view(shape), values.view(shape), biases.view(shape[:-1]), self._whole.tokens
        )


def _ranks(values: Tensor, stakes: Tensor, texts: int) -> Tensor:
    """Says how many joins of its text come before each token's: [texts, heads, tokens]."""
    heads, tokens = stakes.shape
    fixed = np.isin(np.arange(tokens), [0, tokens - 1])
    order = np.empty((heads, tokens - 2), np.int64)
    heights = np.empty((heads, tokens - 2))
    points = torch.empty(values.shape, pin_memory=values.is_cuda).copy_(values).numpy()
    weights = stakes.cpu().contiguous().numpy()

    def cluster(first: int) -> None:
        own = slice(first, first + _HEADS_IN_A_TASK)
        joins(points[own], weights[own], fixed, order[own], heights[own])

    list(_threads.map(cluster, range(0, heads, _HEADS_IN_A_TASK)))
    by_text = torch.from_numpy(heights).to(values.device).view(texts, -1)
    of_joins = by_text.argsort(dim=1, stable=True).argsort(dim=1).view(heads, -1)
    never = torch.full((heads, tokens), heads * tokens, device=values.device)
    places = torch.from_numpy(order).to(values.device)
    return never.scatter_(1, places, of_joins).view(texts, -1, tokens)


def _means(numbers: Tensor, owner: Tensor, owners: int) -> Tensor:
    sums = numbers.new_zeros(owners).index_add(0, owner, numbers)
    return sums / torch.bincount(owner, minlength=owners).clamp_min(1)
