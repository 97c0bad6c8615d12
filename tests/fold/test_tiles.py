"""A step over tiles gives what torch's attention gives on each head by itself."""

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from wordfold.fold.cache.in_transformers.tiles import TILE, Tiles

COUNTS = {
    "less than a tile in all": [2, 5, 3],
    "whole tiles": [TILE, 2 * TILE, TILE],
    "several heads in one tile": [TILE + 3, 2, 7, 3 * TILE - 1, 2],
    "a head without slots": [0, TILE + 9, 0, 2 * TILE, 0],
    "a long head last": [1, 1, 5 * TILE + 1],
}


@pytest.mark.parametrize("counts", COUNTS.values(), ids=COUNTS)
@pytest.mark.parametrize(
    ("dtype", "loudness", "tolerance"),
    [(torch.float32, 1, 1e-5), (torch.float32, 100, 1e-3), (torch.bfloat16, 1, 0.03)],
)
def test_it_is_each_heads_own_attention(counts, dtype, loudness, tolerance):
    torch.manual_seed(0)
    slot_keys, slot_values = torch.randn(2, sum(counts), 8).to(dtype)
    slot_biases = torch.rand(sum(counts))
    queries = loudness * torch.randn(len(counts), 3, 8).to(dtype)
    keys, values = torch.randn(2, len(counts), 4, 8).to(dtype)
    biases = torch.tensor([0, -torch.inf, 0, 0]).expand(len(counts), 1, 4).to(dtype)

    tiles = Tiles.of(slot_keys, slot_values, slot_biases, torch.tensor(counts))
    attended = tiles.attend(queries, keys, values, biases)

    assert attended.dtype == dtype
    for head, own in enumerate(torch.arange(sum(counts)).split(counts)):
        expected = F.scaled_dot_product_attention(
            queries[head].double(),
            torch.cat([slot_keys[own], keys[head]]).double(),
            torch.cat([slot_values[own], values[head]]).double(),
            torch.cat([slot_biases[own], biases[head, 0]]).double(),
        )
        assert_close(attended[head].double(), expected, atol=tolerance, rtol=0)
