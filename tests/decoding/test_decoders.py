"""The decoders against transformers."""

import pytest
import tiny
import torch
import transformers

from wordfold.decoding import decoders
from wordfold.schema.settings import Settings


def logs(*chances):
    return torch.tensor(chances).log()


@pytest.mark.parametrize(("heat", "k", "p"), [(0.7, 20, 0.8), (2, 0, 0.5), (0.3, 3, 1.0)])
def test_sampling_chances_are_transformers(heat, k, p):
    logits = torch.randn(100, generator=torch.Generator().manual_seed(0))
    theirs = transformers.TemperatureLogitsWarper(float(heat))(None, logits[None])
    theirs = transformers.TopKLogitsWarper(k or 100)(None, theirs)
    theirs = transformers.TopPLogitsWarper(p)(None, theirs)[0].softmax(-1)
    settings = Settings(temperature=heat, top_k=k, top_p=p)
    ids, chances = decoders.sampling_probabilities(logits, settings)
    assert torch.allclose(theirs[ids], chances.float(), atol=1e-6)
    generator = torch.Generator().manual_seed(0)
    drawn = [decoders.sample(logits, settings, generator) for _ in range(2000)]
    assert torch.allclose(
        torch.bincount(torch.tensor(drawn), minlength=100) / 2000, theirs, atol=0.04
    )


def test_where_the_entropy_decoders_branch():
    previous = (None, "\n", ".\n\n", "a")
    assert [decoders.branches("entropy", p) for p in previous] == [True, True, True, False]
    assert [decoders.branches("entropy-original", p) for p in previous] == [
        True,
        True,
        False,
        False,
    ]
    assert not decoders.branches("greedy", None)


def test_only_the_newer_decoder_has_a_probability_floor():
    logits, scores = logs(0.9, 0.05), [logs(0.4, 0.4, 0.2)[None], logs(0.01, 0.01, 0.98)[None]]
    candidates = decoders.weigh("entropy", logits, [0, 1], scores)
    assert candidates[1].value < candidates[0].value and decoders.winner(candidates).id == 0
    assert all(c.eligible for c in decoders.weigh("entropy-original", logits, [0, 1], scores))


@torch.no_grad()
def test_candidates_are_judged_on_transformers_attention(service, reference):
    settings = {"decoder": "entropy", "candidates": 4, "max_new_tokens": 3}
    result = service.compare(tiny.STORY, settings).result()
    ids, steps = tiny.ids_of(result), result["standard"]["steps"]

    def diff(tokens):
        row = reference(torch.tensor([tokens]), output_attentions=True).attentions[1][0, :, -1]
        rest = row[:, :-1] / row[:, :-1].sum(-1, keepdim=True)
        return float(((rest * rest.log2()).sum(-1) - (row * row.log2()).sum(-1)).mean())

    tried = steps[0]["candidates"]
    likeliest = reference(torch.tensor([ids])).logits[0, -1].topk(4).indices.tolist()
    assert [c["id"] for c in tried] == likeliest
    assert [c["value"] for c in tried] == pytest.approx(
        [diff([*ids, i]) for i in likeliest], abs=1e-4
    )
    assert (
        steps[0]["id"] == min((c for c in tried if c["eligible"]), key=lambda c: c["value"])["id"]
    )
    # The trials left nothing behind in the cache.
    whole = ids + result["standard"]["token_ids"]
    assert steps[-1]["attention_entropy_diff"] == pytest.approx(diff(whole), abs=1e-4)
    original = service.compare(tiny.STORY, settings | {"decoder": "entropy-original"}).result()
    value = min(c["value"] for c in original["standard"]["steps"][0]["candidates"])
    assert original["standard"]["score"] == round((100 / value) ** 0.33, 4)
