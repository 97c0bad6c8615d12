"""The attention that is shown, against transformers'."""

from base64 import b64decode
from itertools import accumulate, chain, pairwise

import pytest
import tiny
import torch

from wordfold.schema.errors import Refusal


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


@torch.no_grad()
@pytest.mark.parametrize(("layer", "head"), [(0, None), (2, 3)])
def test_a_long_prompts_relations_and_windows_are_exact(service, reference, layer, head):
    prompt = tiny.STORY * 10
    ids = tiny.ids_of(service.groups(prompt).result())
    heads = reference(torch.tensor([ids]), output_attentions=True).attentions[layer][0]
    expected = heads.mean(0) if head is None else heads[head]
    whole = service.attention(prompt, None, layer, head).result()
    assert whole["block"] > 1 and whole["listed_above"] < 0.05
    listed = {(r["source"], r["target"]) for r in whole["relations"] if r["weight"] > 0.05}
    assert listed == {(i, j) for i, j in (expected > 0.05).nonzero().tolist() if i != j}
    window = service.attention(prompt, None, layer, head, {"top": 90, "left": 80, "side": 40})
    for i, row in enumerate(window.result()["weights"], 90):
        seen = expected[i, 80 : min(i + 1, 120)].tolist()
        assert row[: len(seen)] == pytest.approx(seen, abs=1e-4)
        assert row[len(seen) :] == [None] * (40 - len(seen))
    with pytest.raises(Refusal, match="top must be"):
        service.attention(prompt, None, layer, head, {"top": len(ids), "left": 0, "side": 1})


@torch.no_grad()
@pytest.mark.parametrize(("fold", "sharing"), [("input", 1), ("cache", 2)])
def test_the_overview_has_each_heads_strongest_weights(service, reference, fold, sharing):
    prompt, settings = tiny.STORY * 5, {"fold": fold}
    ids = tiny.ids_of(service.groups(prompt).result())
    heads = reference(torch.tensor([ids]), output_attentions=True).attentions[2][0]
    expected = heads[sharing : 2 * sharing].mean(0)
    exact = service.attention(prompt, settings, 2, 1).result()["weights"]
    assert exact[-1] == pytest.approx(expected[-1].tolist(), abs=1e-4)
    overview = service.overview(prompt, settings).result()
    expected[:, 0], block = 0, overview["block"]
    starts = range(0, len(ids), block)
    cells = [expected[i : i + block, j : j + block].max() for i in starts for j in starts if j <= i]
    levels = list(b64decode(overview["maps"][2][1]))
    assert levels == pytest.approx([255 * float(cell) ** 0.5 for cell in cells], abs=0.6)
    assert len(overview["maps"][2]) == len(heads) // sharing


@pytest.mark.parametrize("compression", [1.3, 2, 2.5])
@pytest.mark.parametrize("how", ["learned", "attention", "random", "drop"])
def test_the_cut_off_parts_the_joined_pairs_from_those_that_had_room(adapted, how, compression):
    asked = {"merge": how} if how == "drop" else {"rule": how}
    result = adapted.groups(tiny.STORY * 2, asked | {"compression": compression}).result()
    choice, groups = result["choice"], result["groups"]
    sign = 1 if choice["joins"] == "above" else -1

    def margins(places):
        scores = (choice["scores"][place] for place in places)
        return [sign * (score - choice["cutoff"]) for score in scores if score is not None]

    assert min(margins(place for group in groups for place in group["tokens"][:-1])) == 0
    with_room = [a for a, b in pairwise(groups) if len(a["tokens"]) + len(b["tokens"]) <= 4]
    assert max(margins(group["tokens"][-1] for group in with_room), default=0) <= 0


@pytest.mark.parametrize(("rule", "merge"), tiny.CACHE_METHODS)
def test_a_heads_groups_end_where_its_scores_pass_the_cut_off(service, rule, merge):
    cache = service.groups(tiny.STORY * 2, {"fold": "cache", "rule": rule, "merge": merge})
    cache = cache.result()["cache"]
    for sizes, packed in zip(chain(*cache["groups"]), chain(*cache["scores"]), strict=True):
        ends = [at + 1 for at, level in enumerate(b64decode(packed)) if not 0 < level <= 128]
        assert ends == list(accumulate(sizes))


@pytest.mark.parametrize("prompt", ["a", tiny.STORY * 9])
def test_a_kept_prompts_heads_are_drawn_without_reading_it_again(prompt, service, monkeypatch):
    def drawn():
        maps = service.attention(prompt, {"fold": "cache"}, 2, 1).result()
        overview = service.overview(prompt, {"fold": "cache"}).result()
        levels = b"".join(b64decode(head) for layer in overview["maps"] for head in layer)
        return tiny.matrix(maps), torch.tensor(list(levels))

    read_anew = drawn()
    service.compare(prompt, {"fold": "cache", "max_new_tokens": 2}).result()
    monkeypatch.setattr(service.folding.model.network, "forward", None)
    weights, levels = drawn()
    assert torch.allclose(weights, read_anew[0], atol=2e-5)
    assert (levels - read_anew[1]).abs().max() <= 1
