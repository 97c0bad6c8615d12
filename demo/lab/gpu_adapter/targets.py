"""What the teacher shows of a large batch."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from wordfold.kernels.device import send
from wordfold.train.batches import Batch
from wordfold.train.distillation import LOOKING_UP_FROM, Looks, TeacherOutput

from .packed import forward_flash, packed_tokens

_BAND_EDGES = (180, 450)  # tokens; looks are padded, so examples of like length go together


@torch.no_grad()
def read_targets(batch: Batch, looks: Tensor | None) -> TeacherOutput:
    """The examples must be in order of length. `looks` are an earlier epoch's, if there was one."""
    network = batch.teacher.network
    bands = _bands(batch) if looks is None else {}
    values = []

    def watch(layer: int, q: Tensor, k: Tensor, v: Tensor) -> None:
        values.append(v)
        if layer >= int(LOOKING_UP_FROM * network.arch.layers):
            for start, band in bands.items():
                band.add(q[start:], k[start:])

    given = packed_tokens(network, batch.ids, batch.lengths)
    hidden = forward_flash(network, given, batch.lengths, watch)
    if looks is None:
        looks = torch.cat([band.at_user_tokens() for band in bands.values()])
    return TeacherOutput(hidden[send(batch.targets, network.device)], values, looks)


def _bands(batch: Batch) -> dict[int, Looks]:
    """By the row at which each begins."""
    edges = np.unique([0, *np.searchsorted(batch.lengths, _BAND_EDGES), len(batch.lengths)])
    return {
        int(batch.starts[first]): Looks(Batch(batch.teacher, batch.examples[first:stop]))
        for first, stop in pairwise(edges)
    }
