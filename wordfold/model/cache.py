"""The keys and values of one row. A request owns its caches; the model never sees them whole."""

import torch

from wordfold.model.inputs import StepCorrector
from wordfold.model.network import Network


def bytes_per_position(network: Network) -> int:
    arch = network.arch
    numbers = arch.layers * 2 * arch.kv_heads * arch.head_dim  # a key and a value for each head
    return numbers * network.kernel.cache_dtype.itemsize


class Cache:
    def __init__(self, network: Network, capacity: int) -> None:
        arch = network.arch
        self.network = network
        self.capacity, self.length = capacity, 0
        self.step_corrector: StepCorrector | None = None  # set if it holds merged rows
        # The axis of 2 is keys, then values.
        self.store = torch.empty(
            (arch.layers, 2, arch.kv_heads, capacity, arch.head_dim),
            dtype=network.kernel.cache_dtype,
            device=network.device,
        )

    @property
    def filled(self) -> torch.Tensor:
        """[layers, 2, kv_heads, length, head_dim]"""
        return self.store[:, :, :, : self.length]

    def fork(self, capacity: int | None = None, length: int | None = None) -> "Cache":
        """A copy of the first `length` positions, or of all."""
        twin = Cache(self.network, capacity or self.capacity)
        twin.length = self.length if length is None else length
        twin.step_corrector = self.step_corrector
        twin.filled.copy_(self.store[:, :, :, : twin.length])
        return twin
