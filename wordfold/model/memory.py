"""Memory as context, after Titans (Behrouz and others, 2024): vectors read before the prompt."""

import hashlib

import torch
import torch.nn.functional as F
from torch import Tensor

from wordfold.model.architecture import MemorySizes
from wordfold.model.weights import Weights

BODY = "llama."  # the prefix of the tensors that are not the memory's


class Memory:
    """On the CPU, as the embeddings are. It is never written."""

    def __init__(self, sizes: MemorySizes, width: int, weights: Weights) -> None:
        def read(name: str, *shape: int) -> Tensor:
            return weights.read(f"mac_module.{name}", *shape).float()

        self.persistent = read("persistent_memory", sizes.persistent, width)
        self._rows = read("long_term_memory", sizes.rows, width)
        self._query = read("mac_query.weight", width, width), read("mac_query.bias", width)
        self.is_constant = bool((self._rows == self._rows[0]).all())
        tensors = (self.persistent, self._rows, *self._query)
        self.parameters = sum(tensor.numel() for tensor in tensors)
        self.digest = hashlib.sha256(b"".join(t.numpy().tobytes() for t in tensors)).hexdigest()

    @property
    def labels(self) -> list[str]:
        """One for each of its positions."""
        return [*(f"[persistent {n + 1}]" for n in range(len(self.persistent))), "[retrieved]"]

    @property
    def vectors(self) -> Tensor:
        """[its positions, width]. Unless the memory is constant, the last is only a stand-in."""
        return torch.cat([self.persistent, self._rows[:1]])

    def retrieve(self, embeddings: Tensor) -> Tensor:
        """[width], from a prompt's [tokens, width]."""
        query = F.linear(embeddings.mean(0), *self._query)
        return (self._rows @ query * len(query) ** -0.5).softmax(0) @ self._rows
