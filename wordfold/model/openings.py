"""Finds the rows that packed prompts have in common: a system turn, or a few worked examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import torch
from torch import Tensor

from wordfold.model.inputs import Input

_TELLING_ROWS = 8  # prompts that agree this far are compared further


@dataclass(frozen=True)
class Openings:
    distinct: Tensor  # the rows that must be worked out
    sources: Tensor  # [rows]: each one's place among those


def shared_openings(given: Input, lengths: Sequence[int]) -> Openings:
    """A row is shared only before any merge, so no adapter has acted on it."""
    vectors, origins = given.vectors.detach(), torch.arange(len(given))
    firsts: dict[bytes, tuple[int, int]] = {}
    for start, length in zip(accumulate(lengths, initial=0), lengths, strict=False):
        places = torch.arange(length)
        unmerged = int((given.positions[start : start + length] == places).sum())
        opening = vectors[start : start + min(unmerged, _TELLING_ROWS)].numpy().tobytes()
        first, most = firsts.setdefault(opening, (start, unmerged))
        rows = min(most, unmerged)
        alike = (vectors[start : start + rows] == vectors[first : first + rows]).all(1)
        shared = int(alike.cumprod(0).sum())
        origins[start : start + shared] = first + places[:shared]
    return Openings(*origins.unique(return_inverse=True))
