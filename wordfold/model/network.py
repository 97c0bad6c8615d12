"""The frozen model: embeddings, layers and head. It holds no state of any request."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from wordfold.model.architecture import Architecture
from wordfold.model.family import load_layer
from wordfold.model.inputs import Corrections, Input
from wordfold.model.kernels import Kernel
from wordfold.model.layer import rms_norm, rotation_at
from wordfold.model.weights import Weights

# (layer, queries, keys, values) -> [positions, heads * head_dim]. The caller decides who sees whom.
Attend = Callable[[int, Tensor, Tensor, Tensor], Tensor]


class Network:
    def __init__(self, arch: Architecture, weights: Weights, kernel: Kernel) -> None:
        self.arch, self.kernel, self.device = arch, kernel, kernel.device
        table = (arch.vocabulary, arch.width)
        # Looked up on the CPU, so that grouping never needs a GPU.
        self.embeddings = weights.read("model.embed_tokens.weight", *table)
        has_head = "lm_head.weight" in weights or not arch.tied_head
        head = weights.read("lm_head.weight", *table) if has_head else self.embeddings
        self.head = kernel.pack(head, None)
        self.layers = [load_layer(arch, weights, index, kernel) for index in range(arch.layers)]
        self.final_norm = weights.read("model.norm.weight", arch.width).float().to(self.device)

    def embed(self, ids: Sequence[int] | Tensor) -> Tensor:
        """[..., width], on the device where `ids` are."""
        ids = torch.as_tensor(ids, dtype=torch.long)
        return self.embeddings[ids.cpu()].float().to(ids.device)

    def tokens(self, ids: Sequence[int]) -> Input:
        return Input(self.embed(ids), torch.arange(len(ids)))

    def forward(
        self,
        x: Tensor,
        positions: Tensor,
        attend: Attend,
        corrections: Corrections | None = None,
        depth: int | None = None,
        keep: slice = slice(None),
        see_states: Callable[[int, Tensor], None] | None = None,
    ) -> Tensor:
        """Hidden states after `depth` layers (all, by default), at the positions in `keep`.

        `x` is [positions, width]. The positions may belong to many rows: only `attend` knows.
        `see_states` is shown each depth, from 1, with the states there.
        """
        x = x.to(self.device)
        rotation = rotation_at(self.arch, positions, self.device)
        layers = self.layers[:depth]
        for index, layer in enumerate(layers):
            x, adjust = corrections[index](x) if corrections else (x, None)
            attended = attend(index, *layer.project(x, rotation, adjust))
            if layer is layers[-1]:
                x, attended = x[keep], attended[keep]
            x = layer.finish(x, attended)
            if see_states:
                see_states(index + 1, x)
        return x

    def logits(self, hidden: Tensor) -> Tensor:
        """[positions, vocabulary] from [positions, width]."""
        return self.head(rms_norm(hidden, self.final_norm, self.arch.norm_eps))
