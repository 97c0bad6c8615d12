"""A step's attention over heads of unequal length, in as many operations for any batch.

The heads' slots lie end to end, so they can be viewed as tiles of one size, with no padding and no
copy. A tile belongs to the head of its first slot, and hides any slots of later heads. Each head is
then left with less than a tile of loose slots at its start, and only those are gathered.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

TILE = 64  # slots; smaller ones multiply more slowly, and larger ones leave more to gather


@dataclass(frozen=True)
class Tiles:
    """A head here is one key-value head of one row of the batch."""

    keys: Tensor  # [slots, head_dim]
    values: Tensor
    owners: Tensor  # [tiles]: each one's head
    tile_biases: Tensor  # [tiles, 1, TILE]
    loose: Tensor  # [heads * TILE]: the slots at each head's start
    loose_biases: Tensor  # [heads, 1, TILE], which hide those that a tile of the head has too

    @classmethod
    def of(cls, keys: Tensor, values: Tensor, biases: Tensor, counts: Tensor) -> "Tiles":
        counts = counts.to(keys.device)
        heads = torch.arange(len(counts), device=keys.device)
        head_of_slot = heads.repeat_interleave(counts)
        before_tiles = len(keys) % TILE
        head_in_tile = head_of_slot[before_tiles:].view(-1, TILE)
        owners = head_in_tile[:, 0].clone()
        is_own = head_in_tile == owners[:, None]
        tile_biases = biases[before_tiles:].view(-1, TILE).where(is_own, -torch.inf)

        offsets = torch.arange(TILE, device=keys.device)
        starts = counts.cumsum(0) - counts
        loose = (starts[:, None] + offsets).clamp(max=len(keys) - 1)
        is_in_a_tile = F.pad(is_own.flatten(), (before_tiles, 0))
        is_loose = (offsets < counts[:, None]) & ~is_in_a_tile[loose]
        loose_biases = biases[loose].where(is_loose, -torch.inf)
        return cls(
            keys,
            values,
            owners,
            tile_biases[:, None].to(keys.dtype),
            loose.flatten().int(),
            loose_biases[:, None].to(keys.dtype),
        )

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, biases: Tensor) -> Tensor:
        """Attends over the slots and over more tokens, of which every head has equally many.

        `queries`, `keys` and `values` are [heads, their number, head_dim], and `biases` is
        [heads, 1, tokens].
        """
        scale = queries.shape[-1] ** -0.5
        tile_keys, other_keys = self._split(self.keys, keys)
        tile_values, other_values = self._split(self.values, values)
        other_biases = torch.cat([self.loose_biases, biases], -1)
        tile_queries = queries.index_select(0, self.owners)
        in_tiles = self.tile_biases.baddbmm(tile_queries, tile_keys.mT, alpha=scale).float()
        in_others = other_biases.baddbmm(queries, other_keys.mT, alpha=scale).float()

        # This is one softmax for each query, over its head's tiles and its other keys.
        tile_peaks = in_tiles.amax(-1, keepdim=True)
        owners = self.owners[:, None, None].expand_as(tile_peaks)
        peaks = in_others.amax(-1, keepdim=True).scatter_reduce_(0, owners, tile_peaks, "amax")
        in_tiles.sub_(peaks.index_select(0, self.owners)).exp_()
        in_others.sub_(peaks).exp_()
        totals = in_others.sum(-1, keepdim=True)
        totals.index_add_(0, self.owners, in_tiles.sum(-1, keepdim=True))

        attended = in_others.to(values.dtype).bmm(other_values).float()
        attended.index_add_(0, self.owners, in_tiles.to(values.dtype).bmm(tile_values).float())
        return attended.div_(totals).to(values.dtype)

    def _split(self, slots: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the tiles, and each head's loose slots followed by its tokens."""
        heads, _, head_dim = tokens.shape
        tiles = slots[len(slots) % TILE :].view(-1, TILE, head_dim)
        loose = slots.index_select(0, self.loose).view(heads, TILE, head_dim)
        return tiles, torch.cat([loose, tokens], 1)
