"""Both ways of attending for a batch of steps, against the definition in float64."""

from types import SimpleNamespace

import pytest
import tiny
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from wordfold.model import cores, padded, stepping
from wordfold.model.cache import Cache
from wordfold.model.padded import PaddedAttention
from wordfold.model.passes import Step
from wordfold.model.ragged import RaggedAttention
from wordfold.model.stepping import take_steps

HEADS, KV_HEADS, HEAD_DIM = 6, 2, 12
STEPS = st.tuples(st.integers(0, 300), st.integers(1, 9), st.booleans())  # start, tokens, trial


def by_definition(q, keys, values):
    keys, values = (x.double().repeat_interleave(HEADS // KV_HEADS, 0) for x in (keys, values))
    scores = torch.einsum("hd,hkd->hk", q.double(), keys) / HEAD_DIM**0.5
    return scores.float(), torch.einsum("hk,hkd->hd", scores.softmax(-1), values).float()


@pytest.mark.parametrize("kind", [RaggedAttention, PaddedAttention])
@settings(max_examples=25)
@given(st.lists(STEPS, min_size=1, max_size=5))
def test_outputs_scores_and_what_the_caches_keep(kind, asked):
    torch.manual_seed(0)
    steps = []
    for start, count, trial in asked:
        store = torch.randn(1, 2, KV_HEADS, start + count + 2, HEAD_DIM)
        store[:, :, :, start:] = torch.nan  # memory that was never written may hold anything
        steps.append(Step(SimpleNamespace(store=store), start, start, [0] * count, trial=trial))
    counts = [len(step.tokens) for step in steps]
    q, k, v = (4 * torch.randn(sum(counts), n, HEAD_DIM) for n in (HEADS, KV_HEADS, KV_HEADS))
    wanted = [step.cache.store.clone() for step in steps]
    scores = torch.full((len(q), HEADS, max(step.end for step in steps)), -torch.inf)
    out = kind(steps)(0, q, k, v, scores).view_as(q)

    for step, before, tokens in zip(steps, wanted, torch.arange(len(q)).split(counts), strict=True):
        after = before.clone()
        after[0, :, :, step.start : step.end] = torch.stack([k, v])[:, tokens].transpose(1, 2)
        assert torch.allclose(step.cache.store, before if step.trial else after, equal_nan=True)
        for seen, token in enumerate(tokens, step.start + 1):
            own_scores, mixed = by_definition(q[token], *after[0, :, :, :seen])
            assert torch.allclose(out[token], mixed, atol=1e-4)
            assert torch.allclose(scores[token, :, -seen:], own_scores, atol=1e-4)
            assert (scores[token, :, :-seen] == -torch.inf).all()


@pytest.mark.parametrize(("start", "tokens"), [(1, [5]), (0, [5, 5, 5])])
def test_a_step_outside_its_cache_is_an_error(start, tokens, tiny_folding):
    with pytest.raises(ValueError, match="outside"):
        take_steps([Step(Cache(tiny_folding.model.network, 2), start, 0, tokens)])


def test_one_thread_does_all_where_torchs_cant_be_reached(service, monkeypatch):
    expected = tiny.alone(service, tiny.STORY, {"max_new_tokens": 4})
    monkeypatch.setattr(cores, "_openmp", lambda: None)
    tiny.assert_same(tiny.alone(service, tiny.STORY, {"max_new_tokens": 4}), expected)


@pytest.mark.parametrize("copied_bytes", [1, 200_000, 10**9])  # one layer at a time, up to all
def test_a_crowds_results_are_the_same_by_the_gpus_way(copied_bytes, adapted, monkeypatch):
    monkeypatch.setattr(padded, "_COPIED_BYTES", copied_bytes)
    asked = [
        (tiny.STORY * n, {"max_new_tokens": 12, "compression": 2, "decoder": decoder})
        for n, decoder in ((1, "greedy"), (2, "entropy"), (9, "sample"))
    ]
    expected = [tiny.alone(adapted, *request) for request in asked]
    monkeypatch.setattr(stepping, "RaggedAttention", PaddedAttention)
    for ticket, result in zip([adapted.compare(*each) for each in asked], expected, strict=True):
        tiny.assert_same(ticket.result(), result)
