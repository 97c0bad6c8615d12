"""The KV cache of one sequence. A request owns its caches; the model holds none."""

from copy import copy
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from wordfold.kernels.device import empty_block
from wordfold.model.network import Integers, Network, StepCorrector


def bytes_per_position(network: Network) -> int:
    arch = network.arch
    numbers = arch.layers * 2 * arch.kv_heads * arch.head_dim  # a key and a value for each head
    return numbers * network.kernel.cache_dtype.itemsize


class Slots(NamedTuple):
    """A folded prompt. The heads' slots lie end to end, and `counts` has each head's number."""

    keys: Tensor  # [slots, head_dim]
    values: Tensor
    biases: Tensor | None  # [slots], added to a slot's attention score
    counts: Tensor  # [layers * kv_heads]


class KVCache:
    """Each layer's each key-value head has its own run of slots in one flat store.

    A head may be `shorter` than the sequence by some slots. It then counts as lacking that many
    of the first positions, so a new position has the same number in every head.
    """

    def __init__(self, network: Network, capacity: int, shorter: Integers | None = None) -> None:
        arch, heads = network.arch, (network.arch.layers, network.arch.kv_heads)
        self.network, self.capacity, self.length = network, capacity, 0
        self.step_corrector: StepCorrector | None = None  # set if it holds merged rows
        self.shorter = np.zeros(heads, np.int64) if shorter is None else shorter
        room = capacity - self.shorter
        self.starts = room.cumsum().reshape(heads) - room  # each head's first slot
        shape = (2, int(room.sum()), arch.head_dim)  # keys, then values
        self.store = empty_block(shape, network.kernel.cache_dtype, network.device)
        self.biases: Tensor | None = None  # one for each slot, if any stands for several tokens
        self._origins = torch.from_numpy(self.starts - self.shorter).to(network.device)

    @classmethod
    def holding(cls, network: Network, slots: Slots, tokens: int, capacity: int) -> "KVCache":
        """A folded prompt of so many `tokens`, with room for the positions after it."""
        counts = slots.counts.cpu().numpy()
        cache = cls(network, capacity, tokens - counts.reshape(network.arch.layers, -1))
        gaps = np.repeat(np.arange(len(counts)) * (capacity - tokens), counts)
        places = torch.from_numpy(np.arange(len(gaps)) + gaps).to(network.device)
        for part, given in zip(cache.store, (slots.keys, slots.values), strict=True):
            part.index_copy_(0, places, given.to(part.dtype))
        if slots.biases is not None:
            cache.biases = slots.biases.new_zeros(cache.store.shape[1])
            cache.biases[places] = slots.biases
        cache.length = tokens
        return cache

    @property
    def nbytes(self) -> int:
        """Of the slots that are filled."""
        bias_bytes = 0 if self.biases is None else self.biases.itemsize
        return int((self.length - self.shorter).sum()) * (self.store[:, 0].nbytes + bias_bytes)

    def slots(self, layer: int) -> slice:
        """All of a layer's, filled or not."""
        end = self.starts[layer, -1] + self.capacity - self.shorter[layer, -1]
        return slice(int(self.starts[layer, 0]), int(end))

    def write(self, layers: int | slice, start: int, keys_and_values: Tensor) -> None:
        """From position `start` on. The shape is [2, any layers, kv_heads, positions, head_dim]."""
        positions = torch.arange(keys_and_values.shape[-2], device=self.store.device) + start
        slots = self._origins[layers, :, None] + positions
        self.store[:, slots] = keys_and_values.to(self.store.dtype)

    def read(self, layer: int, length: int) -> tuple[Tensor, Tensor | None]:
        """[2, kv_heads, length, head_dim], and for a folded cache the biases, [kv_heads, length].

        A position that a head lacks has a bias of minus infinity.
        """
        if self.biases is None and not self.shorter[layer].any():
            dense = self.store[:, self.slots(layer)].unflatten(1, (-1, self.capacity))
            return dense[:, :, :length], None
        positions = torch.arange(length, device=self.store.device)
        first = positions.new_tensor(self.shorter[layer, :, None])
        slots = self._origins[layer, :, None] + positions.maximum(first)
        biases = 0.0 if self.biases is None else self.biases[slots]
        return self.store[:, slots], torch.where(positions >= first, biases, -torch.inf)

    def first(self, length: int) -> "KVCache":
        """A view of the first positions, to be read or forked. It copies nothing."""
        view = copy(self)
        view.length = length
        return view

    def fork(self, capacity: int | None = None, length: int | None = None) -> "KVCache":
        """A copy of the first `length` positions, or of all."""
        twin = KVCache(self.network, capacity or self.capacity, self.shorter)
        twin.length = self.length if length is None else length
        twin.step_corrector = self.step_corrector
        parts = [(twin.store.transpose(0, 1), self.store.transpose(0, 1))]
        if self.biases is not None:
            twin.biases = self.biases.new_zeros(twin.store.shape[1])
            parts.append((twin.biases, self.biases))
        for source, target, lacking in np.nditer([self.starts, twin.starts, self.shorter]):
            count = twin.length - int(lacking)
            for new, own in parts:
                new.narrow(0, int(target), count).copy_(own.narrow(0, int(source), count))
        return twin
