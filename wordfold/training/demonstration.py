"""What the teacher does as it reads a batch from its tokens: the student's goal for one round."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from wordfold.model.hardware import send
from wordfold.training.batch import Batch

_LOOKING_UP_FROM = 0.4  # of the way through the layers; earlier ones mostly read their neighbours


@dataclass(frozen=True)
class Demonstration:
    states: Tensor  # [targets, width], from the last layer
    values: list[Tensor]  # each layer's, [tokens, kv_heads, head_dim]
    looks: Tensor  # [user tokens]: how hard the answer looks at each


@torch.no_grad()
def demonstrate(batch: Batch) -> Demonstration:
    packed, looks, values = batch.teacher.packed, _Looks(batch), []

    def watch(layer: int, q: Tensor, k: Tensor, v: Tensor) -> None:
        values.append(v.bfloat16())
        if layer >= int(_LOOKING_UP_FROM * packed.network.arch.layers):
            looks.add(q, k)

    hidden = packed.read(batch.tokens(), batch.lengths, watch)
    return Demonstration(hidden[send(batch.targets, packed.device)], values, looks.at_user_tokens())


class _Looks:
    """Sums the squares of the answers' attention, so that a sharp look outweighs many glances."""

    def __init__(self, batch: Batch) -> None:
        self.batch, device = batch, batch.teacher.device
        first = np.array([lesson.targets[0] for lesson in batch.lessons])[:, None]
        last = first + np.array([lesson.answer_steps for lesson in batch.lessons])[:, None] - 1
        # Padded to the longest, as places within a lesson.
        asking, seen = first + np.arange((last - first).max() + 1), np.arange(last.max() + 1)
        self._queries = send(batch.starts[:, None] + np.minimum(asking, last), device)
        self._keys = send(batch.starts[:, None] + np.minimum(seen, last), device)
        self._is_later = send(seen > asking[..., None], device)  # [lessons, queries, keys]
        self._is_real = send((asking <= last).astype(np.float32), device)  # [lessons, queries]
        self._totals = torch.zeros(self._keys.shape, device=device)

    def add(self, q: Tensor, k: Tensor) -> None:
        queries = q[self._queries].unflatten(2, (k.shape[1], -1)) * q.shape[-1] ** -0.5
        scores = torch.einsum("lqgsd,lkgd->gslqk", queries, k[self._keys])
        squares = scores.masked_fill_(self._is_later, -torch.inf).softmax(-1).square_().sum((0, 1))
        self._totals += (squares * self._is_real[..., None]).sum(1)

    def at_user_tokens(self) -> Tensor:
        batch, device = self.batch, self.batch.teacher.device
        self._totals[:, 0] = 0  # the attention sink
        places = batch.user - batch.starts[batch.user_owner]
        return self._totals[send(batch.user_owner, device), send(places, device)]
