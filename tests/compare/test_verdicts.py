"""Coin tosses, right answers, and the drift's scale."""

import pytest
import tiny
import torch

from wordfold.compare import verdicts


@pytest.mark.parametrize(
    ("before", "after", "is_toss"),
    [
        ((0.31, 0.30), (0.29, 0.33), True),
        ((0.94, 0.04), (0.01, 0.78), False),
        ((0.31, 0.30), (0.02, 0.90), False),  # undecided at first, but grouping made it sure
        ((0.20, 0.70), (0.20, 0.70), True),  # as when sampling
    ],
)
def test_a_coin_toss_is_where_the_odds_hardly_moved(before, after, is_toss):
    rivals = [{"from_tokens": a, "from_groups": b} for a, b in zip(before, after, strict=True)]
    assert verdicts.parting(*rivals)["coin_toss"] is is_toss


@torch.no_grad()
def test_the_rivals_chances_and_the_marks(service, reference):
    settings = {"max_new_tokens": 6, "compression": 2}
    plain = service.compare(tiny.STORY, settings).result()
    assert "right" not in plain["standard"]
    result = service.compare(
        tiny.STORY, settings | {"expected": plain["standard"]["text"]}
    ).result()
    assert (result["standard"]["right"], result["grouped"]["right"]) == (True, False)
    step, parting = result["agreement"]["first_divergence"], result["agreement"]["parting"]
    read = tiny.ids_of(result) + result["standard"]["token_ids"][:step]
    chances = reference(torch.tensor([read])).logits[0, -1].softmax(-1).tolist()
    for lane in ("standard", "grouped"):
        assert parting[lane]["id"] == result[lane]["token_ids"][step]
        assert parting[lane]["from_tokens"] == pytest.approx(chances[parting[lane]["id"]], abs=1e-4)
    assert (
        parting["grouped"]["from_groups"]
        == result["grouped"]["steps"][step]["top"][0]["probability"]
    )


def test_the_scale_is_that_of_this_adapter_at_a_near_compression(monkeypatch):
    model = {"name": "m", "adapter": "a"}
    rows = [{"compression": 1.5, "kl_each": [0.1, 0.2, 0.3]}, {"compression": 2, "kl_each": [0.9]}]
    report = {"file": "xquad_en.jsonl", "model": model, "rows": rows}
    monkeypatch.setattr(verdicts, "shipped_evaluations", lambda: [report])
    assert verdicts.scale(model, 1.55, 0.25) == {"lower": 2, "prompts": 3, "compression": 1.5}
    assert verdicts.scale(model, 4, 0.25) is None
    assert verdicts.scale(model | {"adapter": "b"}, 1.5, 0.25) is None
