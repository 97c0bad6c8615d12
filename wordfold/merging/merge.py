"""Turns groups into what the model reads: one vector and one position number for each."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from wordfold.grouping.groups import Group
from wordfold.merging.adapter1 import Adapter
from wordfold.model.network import Correction, Network


@dataclass
class Input:
    """What a lane reads. The answer's positions go on from the last one."""

    vectors: Tensor
    positions: Tensor
    adapter: Adapter | None = None
    merged: Tensor | None = None  # the rows that the adapter corrects
    summaries: Tensor | None = None  # and what it knows of each one's tokens

    def __len__(self) -> int:
        return len(self.vectors)

    def correction(self, start: int, end: int) -> Correction | None:
        """The adapter's work on rows start to end, if any of them is merged."""
        if self.adapter is None or self.merged is None or self.summaries is None:
            return None
        inside = (self.merged >= start) & (self.merged < end)
        if not inside.any():
            return None
        return self.adapter.correction(self.merged[inside] - start, self.summaries[inside])


def token_input(network: Network, ids: Sequence[int]) -> Input:
    return Input(network.embed(ids), torch.arange(len(ids)))


def last_tokens_only(network: Network, ids: Sequence[int], groups: Sequence[Group]) -> Input:
    """The dropping control: each group keeps its last token and loses the rest."""
    positions = torch.tensor([group.tokens[-1] for group in groups])
    return Input(network.embed(torch.tensor(ids)[positions]), positions)


def merged_input(
    network: Network, ids: Sequence[int], groups: Sequence[Group], adapter: Adapter | None
) -> Input:
    kept = last_tokens_only(network, ids, groups)
    sizes = torch.tensor([len(group.tokens) for group in groups])
    rows = (sizes > 1).nonzero()[:, 0]
    if not len(rows):
        return kept
    # Members are lined up from each group's end: slot 0 is its last token.
    slots = torch.arange(max(3, int(sizes.max())))
    present = slots < sizes[rows, None]
    members = torch.tensor(ids)[(kept.positions[rows, None] - slots).clamp_min(0)]
    embeddings = network.embed(members) * present[..., None]
    # Tokenizers number tokens roughly from common to rare, and a rare token says more.
    log_weights = (members.float().log1p() / 2).masked_fill(~present, -torch.inf)
    if adapter is None:
        kept.vectors[rows] = (log_weights.softmax(1)[..., None] * embeddings).sum(1)
        return kept
    device = network.device
    vectors, summaries = adapter.fold(embeddings.to(device), log_weights.to(device))
    rows = rows.to(device)
    vectors = kept.vectors.to(device).index_copy(0, rows, vectors)
    return Input(vectors, kept.positions, adapter, rows, summaries)
