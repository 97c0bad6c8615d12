"""The keys and values of one row. A request owns its caches; the model never sees them whole."""

import torch

from wordfold.model.inputs import StepCorrector
from wordfold.model.network import Network


def bytes_per_position(network: Network) -> int:
    arch = network.arch
    return arch.layers * 2 * arch.kv_heads * arch.head_dim * network.kernel.cache_dtype.itemsize


class Cache:
    def __init__(self, network: Network, capacity: int) -> None:
        arch = network.arch
        self.network = network
        self.length = 0
        self.step_corrector: StepCorrector | None = None  # set if it holds merged rows
        self.store = torch.empty(
            (arch.layers, 2, arch.kv_heads, capacity, arch.head_dim),
            dtype=network.kernel.cache_dtype,
            device=network.device,
        )

    @property
    def filled(self) -> torch.Tensor:
        return self.store[:, :, :, : self.length]

    def fork(self, capacity: int | None = None) -> "Cache":
        twin = Cache(self.network, capacity or self.store.shape[3])
        twin.length, twin.step_corrector = self.length, self.step_corrector
        twin.filled.copy_(self.filled)
        return twin
