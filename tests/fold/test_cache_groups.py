"""The cache fold's arithmetic, against its definition."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from wordfold.fold.cache.forecaster import Forecaster2, Sizes
from wordfold.fold.cache.groups import HeadGroups
from wordfold.fold.cache.heads import choose_groups
from wordfold.fold.cache.prompt_cache import PromptCache
from wordfold.kernels.compiled.ward import joins
from wordfold.schema.settings import Settings

HEADS, HEAD_DIM = 6, 8


def cache_of(tokens):
    torch.manual_seed(0)
    keys, values = torch.randn(2, HEADS, tokens, HEAD_DIM)
    queries = torch.randn(HEADS, 2, min(tokens, 24), HEAD_DIM)
    return PromptCache(keys.split(2), values.split(2), queries.split(2))


def test_a_slot_on_paper():
    keys = torch.tensor([[[1.0], [2.0], [6.0]]])
    whole = PromptCache([keys], [10 * keys], [torch.ones(1, 1, 1, 1)])
    for_key, for_value, of_attention = [5.0, 3.0, 1.0], [5.0, 1.0, 1.0], [5.0, 1.0, 4.0]
    weights = torch.tensor([[for_key], [for_value], [of_attention]])
    fold = HeadGroups(whole, torch.tensor([[True, False, True]]), weights)
    slots = fold.slots()
    assert slots.keys.flatten().tolist() == [1, 3] and slots.values.flatten().tolist() == [10, 40]
    assert slots.biases.tolist() == pytest.approx([0, 0.75 * math.log(5) + 0.25 * math.log(5 / 4)])
    assert fold.ratio == 3 * 8 / (2 * 12)
    evicted = HeadGroups(whole, fold.ends).slots()
    assert evicted.keys.flatten().tolist() == [1, 6] and evicted.biases is None


def test_a_slot_weighted_by_a_querys_attention_gives_what_its_tokens_did_whatever_its_key():
    whole = cache_of(10)
    query = torch.randn(HEAD_DIM)
    scores = torch.cat(whole.keys) @ query
    weights = torch.stack([torch.rand_like(scores), scores.exp(), scores.exp()])
    slots = HeadGroups(whole, (torch.arange(10) == 9).expand(HEADS, -1), weights).slots()
    attended = (scores.softmax(1)[..., None] * torch.cat(whole.values)).sum(1)
    assert torch.allclose(slots.values, attended, atol=1e-5)
    assert torch.allclose(slots.keys @ query + slots.biases, scores.logsumexp(1), atol=1e-5)


@settings(max_examples=30)
@given(st.lists(st.booleans(), min_size=1, max_size=14))
def test_each_join_is_the_one_that_adds_least_to_the_squared_distances(stays_apart):
    rng, fixed = np.random.default_rng(0), np.array([*stays_apart, True])
    points, weights = rng.normal(size=(len(fixed), 3)).astype(np.float32), rng.random(len(fixed))
    order, heights = np.empty((1, (~fixed).sum()), np.int64), np.empty((1, (~fixed).sum()))
    joins(points[None], weights[None], fixed, order, heights)

    def distances(ends):
        groups = np.split(np.arange(len(fixed)), [end + 1 for end in sorted(ends)[:-1]])
        means = [np.average(points[g], 0, weights[g]) for g in groups]
        return sum(
            weights[g] @ ((points[g] - m) ** 2).sum(1) for g, m in zip(groups, means, strict=True)
        )

    ends, highest = set(range(len(fixed))), 0
    for joined, height in zip(order[0], heights[0], strict=True):
        costs = {end: distances(ends - {end}) - distances(ends) for end in ends if not fixed[end]}
        highest = max(highest, min(costs.values()))
        assert joined == min(costs, key=costs.get) and height == pytest.approx(highest, rel=1e-4)
        ends.remove(joined)


@pytest.mark.parametrize(("rule", "merge"), tiny.CACHE_METHODS)
@pytest.mark.parametrize("compression", [1.2, 4, 16])
def test_every_method_takes_the_same_bytes_and_protecting_only_adds(rule, merge, compression):
    asked = Settings(fold="cache", rule=rule, merge=merge, compression=compression)
    whole, forecaster = cache_of(400), Forecaster2(Sizes(HEADS, HEAD_DIM)).eval()
    fold = choose_groups(whole, forecaster, asked, ())
    held = sum(part.nbytes for part in fold.slots()[:3] if part is not None)
    assert held * fold.ratio == pytest.approx(HEADS * 400 * 2 * HEAD_DIM * 4)
    assert compression <= fold.ratio < 1.01 * compression

    expected = fold.ends.clone()
    expected[:, 50 if merge == "drop" else 49 : 52] = True
    assert torch.equal(choose_groups(whole, forecaster, asked, {50, 51}).ends, expected)


def kept_by(rule, keys, queries, slots):
    asked = Settings(fold="cache", rule=rule, compression=keys.shape[1] / slots)
    ends = choose_groups(PromptCache([keys], [keys], [queries]), None, asked, ()).ends
    return [own.nonzero().flatten().tolist() for own in ends]


def test_snapkv_keeps_its_window_and_what_that_votes_for():
    keys, queries = torch.zeros(1, 100, 2), torch.ones(1, 1, 24, 2)
    keys[0, 7:33] = 9
    assert kept_by("snapkv", keys, queries, 50) == [[*range(7, 33), *range(76, 100)]]


def test_the_whole_window_votes_however_small_the_budget():
    keys, queries = torch.zeros(1, 32, 2), torch.zeros(1, 1, 24, 2)
    keys[0, 3] = 9
    queries[0, 0, 0] = 1  # only the window's first token looks there
    assert kept_by("snapkv", keys, queries, 2) == [[3, 31]]


def test_ada_kv_moves_slots_to_the_head_that_votes_for_more():
    keys, queries = torch.zeros(2, 80, 2), torch.ones(2, 1, 24, 2)
    keys[0, 10:29] = 9
    keys[1, 50] = 9
    latest = range(70, 80)
    assert kept_by("ada-snapkv", keys, queries, 20) == [[*range(10, 29), *latest], [50, *latest]]


@pytest.mark.parametrize("rule", ["snapkv", "ada-snapkv"])
def test_the_controls_keep_the_tokens_that_kvpress_kept(rule, small):
    recorded = json.loads(Path(__file__).with_name("kept_by_kvpress.json").read_text())
    result = small.groups(
        recorded["prompt"], {"fold": "cache", "rule": rule, "compression": 2}
    ).result()
    ours = [np.cumsum(sizes) - 1 for layer in result["cache"]["groups"] for sizes in layer]
    ours, theirs = ours[::7], recorded["kept"][rule]  # every seventh head was recorded
    shared = sum(len(np.intersect1d(*pair)) for pair in zip(ours, theirs, strict=True))
    assert sum(map(len, ours)) == sum(map(len, theirs)) <= 1.01 * shared  # rounding breaks ties
