"""The attention that is shown, against transformers'."""

import pytest
import tiny
import torch


@torch.no_grad()
def test_heatmaps_and_relations_are_transformers_attention(service, reference):
    prompt = tiny.STORY * 5  # more than one chunk
    result = service.groups(prompt).result()
    expected = reference(torch.tensor([tiny.ids_of(result)]), output_attentions=True).attentions
    maps = [
        (result["attention"], expected[0][0].mean(0)),
        (service.attention(prompt, None, 2, 3).result(), expected[2][0, 3]),
        (service.attention(prompt, None, 1, None).result(), expected[1][0].mean(0)),
    ]
    for ours, theirs in maps:
        assert ours["block"] == 1 and len(theirs) > 128
        for i, row in enumerate(ours["weights"]):
            assert row[: i + 1] == pytest.approx(theirs[i, : i + 1].tolist(), abs=1e-4)
            assert set(row[i + 1 :]) <= {None}
    strong = {(i, j) for i, j in (maps[0][1] > 0.1).nonzero().tolist() if i != j}
    assert {(r["source"], r["target"]) for r in result["relations"]} == strong
