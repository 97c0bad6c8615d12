"""The frozen model: embeddings, layers and head. It holds no state of any request."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from wordfold.model.architecture import Architecture
from wordfold.model.family import FAMILIES, load_layer, tensor_names
from wordfold.model.inputs import Corrections, Input
from wordfold.model.kernels import Kernel
from wordfold.model.layer import rotation_at
from wordfold.model.memory import Memory
from wordfold.model.weights import Weights

# (layer, queries, keys, values) -> [positions, heads * head_dim]. The caller decides who sees whom.
Attend = Callable[[int, Tensor, Tensor, Tensor], Tensor]


class Network:
    def __init__(
        self,
        arch: Architecture,
        weights: Weights,
        kernel: Kernel,
        memory: Memory | None = None,
        inputs_only: bool = False,
    ) -> None:
        """With `inputs_only` there are no layers and no head, so nothing can be run."""
        self.arch, self.kernel, self.device, self.memory = arch, kernel, kernel.device, memory
        names, table = tensor_names(arch, weights), (arch.vocabulary, arch.width)
        # Looked up on the CPU, so that grouping never needs a GPU.
        self.inputs = weights.read(names.embeddings, *table)
        if memory:  # its positions take the ids after the vocabulary's
            self.inputs = torch.cat([self.inputs.float(), memory.vectors])
        self.embeddings = self.inputs[: arch.vocabulary]
        self.learned_positions = None
        if names.learned_positions:
            shape = (arch.positions, arch.width)
            self.learned_positions = weights.read(names.learned_positions, *shape).float()
        if inputs_only:
            return
        has_head = "lm_head.weight" in weights or not arch.tied_head
        head = weights.read("lm_head.weight", *table) if has_head else self.embeddings
        self.head = kernel.pack(head, None)
        self.layers = [load_layer(arch, weights, index, kernel) for index in range(arch.layers)]
        self.final_norm = FAMILIES[arch.kind].run.read_norm(arch, weights, names.final_norm, kernel)

    def embed(self, ids: Sequence[int] | Tensor) -> Tensor:
        """[..., width], on the device where `ids` are."""
        ids = torch.as_tensor(ids, dtype=torch.long)
        return self.inputs[ids.cpu()].float().to(ids.device)

    def tokens(self, ids: Sequence[int]) -> Input:
        """`ids` are a whole prompt's, since what a memory retrieves depends on them all."""
        vectors = self.embed(ids)
        if self.memory and self.retrieves and ids[0] == self.arch.vocabulary:
            place = len(self.memory.persistent)
            vectors[place] = self.memory.retrieve(vectors[place + 1 :])
        return Input(vectors, torch.arange(len(ids)))

    @property
    def retrieves(self) -> bool:
        """Whether what comes before a prompt depends on the prompt."""
        return self.memory is not None and not self.memory.is_constant

    def first_states(self, ids: Sequence[int]) -> Tensor:
        """[tokens, width]: what the first layer reads of a prompt."""
        given = self.tokens(ids)
        return self._placed(given.vectors, given.positions)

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
        x = self._placed(x, positions).to(self.device)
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
        return self.head(self.final_norm(hidden))

    def _placed(self, x: Tensor, positions: Tensor) -> Tensor:
        if self.learned_positions is None:
            return x
        return x + self.learned_positions[positions.cpu()].to(x.device)
