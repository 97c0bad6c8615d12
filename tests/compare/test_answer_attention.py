"""Where the answers look, against transformers' attention."""

import json
from contextlib import ExitStack
from itertools import accumulate

import pytest
import tiny
import torch

from wordfold import Wordfold
from wordfold.io.results import open_result
from wordfold.schema.errors import Refusal

SETTINGS = {"document": tiny.STORY * 2, "compression": 3, "max_new_tokens": 5}


def compared(service, **settings):
    result = service.compare("WHO", SETTINGS | settings).result()
    answers = result["standard"]["token_ids"], result["grouped"]["token_ids"]
    found = service.answer_attention("WHO", result["settings"], *answers).result()
    return result | {"answer_attention": found}


def hiding_dropped_tokens(reference, result, length):
    """Hides from each head what it dropped, in the rows that come after the fold."""
    tokens = len(result["tokens"])
    stack = ExitStack()
    for number, layer in enumerate(reference.model.layers):
        if cache := result.get("cache"):
            by_head, covered = cache["groups"][number], cache["covered"]
            first_row = covered
        else:
            by_head, covered = [[len(group["tokens"]) for group in result["groups"]]], tokens
            first_row = 0
        visible = torch.ones(len(by_head), length, length, dtype=torch.bool).tril()
        for head, sizes in enumerate(by_head):
            dropped = sorted(set(range(covered)) - {end - 1 for end in accumulate(sizes)})
            visible[head, first_row:, dropped] = False
        sharing = reference.config.num_attention_heads // len(by_head)
        mask = torch.where(visible, 0.0, -1e9).repeat_interleave(sharing, 0)[None]

        def masked(_, arguments, options, mask=mask):
            return arguments, options | {"attention_mask": mask}

        stack.enter_context(layer.self_attn.register_forward_pre_hook(masked, with_kwargs=True))
    return stack


def assert_attended(steps, output, result):
    tokens = len(result["tokens"])
    heads = result["answer_attention"]["heads"]
    mean = torch.stack([output.attentions[layer][0, head] for layer, head in heads]).mean(0)
    for spans, row in zip(steps, mean[tokens - 1 :, :tokens], strict=True):
        assert spans and spans[0]["weight"] == pytest.approx(float(row[1:].max()), abs=2e-4)
        for span in spans:
            assert span["stop"] == span["start"] + 1
            assert span["weight"] == pytest.approx(float(row[span["start"]]), abs=2e-4)


@torch.no_grad()
@pytest.mark.parametrize("fold", ["input", "document", "cache"])
def test_both_answers_before_and_after_dropping_tokens(service, reference, fold):
    result = compared(service, fold=fold, merge="drop")
    found = result["answer_attention"]
    for lane in ("standard", "grouped"):
        ids = torch.tensor([tiny.ids_of(result) + result[lane]["token_ids"][:-1]])
        whole = reference(ids, output_attentions=True)
        assert_attended(found[lane]["whole"], whole, result)
        with hiding_dropped_tokens(reference, result, ids.shape[1]):
            folded = reference(ids, output_attentions=True)
        assert_attended(found[lane]["folded"], folded, result)

    logits = whole.logits[0, len(result["tokens"]) - 1 :]
    bits = torch.distributions.Categorical(logits=logits).entropy() / torch.tensor(2.0).log()
    assert found["unfolded_entropies"] == pytest.approx(bits.tolist(), abs=1e-3)


@pytest.mark.parametrize("fold", ["input", "document", "cache"])
def test_a_folded_span_is_a_group_of_one_of_the_heads(adapted, fold):
    result = compared(adapted, fold=fold)
    found = result["answer_attention"]
    if cache := result.get("cache"):
        sharing = result["model"]["heads"] // result["model"]["kv_heads"]
        by_head = [cache["groups"][layer][head // sharing] for layer, head in found["heads"]]
    else:
        by_head = [[len(group["tokens"]) for group in result["groups"]]]
    groups = {
        (stop - size, stop)
        for sizes in by_head
        for size, stop in zip(sizes, accumulate(sizes), strict=True)
    }
    spans = {(span["start"], span["stop"]) for step in found["grouped"]["folded"] for span in step}
    merged = {(start, stop) for start, stop in spans if stop - start > 1}
    assert merged and merged <= groups
    assert open_result(json.dumps(result).encode(), "r.json") == result


def test_it_leaves_the_kept_prompt_as_it_was(service):
    before = compared(service, fold="cache")
    after = service.compare("WHO", before["settings"]).result()
    entropies = tiny.column(before["grouped"]["steps"])
    assert tiny.column(after["grouped"]["steps"]) == pytest.approx(entropies, abs=1e-4)


def test_bad_answers_and_damaged_files_are_refused(service):
    with pytest.raises(Refusal, match="A token id must be"):
        service.answer_attention("WHO", None, [1], [10**9])
    with pytest.raises(Refusal, match="Another forecaster"):
        service.answer_attention("WHO", {"fold": "cache"}, [1], [1], "another's digest").result()
    result = compared(service)
    result["answer_attention"]["grouped"]["folded"][0][0]["stop"] = 10**6
    with pytest.raises(Refusal, match="points outside its tokens"):
        open_result(json.dumps(result).encode(), "r.json")


def test_a_notebook_gets_it_from_the_model_that_made_the_result(tiny_folder):
    model = Wordfold(tiny_folder)
    result = model.compare("WHO", **SETTINGS)
    assert "&quot;unfolded_entropies&quot;:[" in result._repr_html_()
    assert "answer_attention" not in result
    assert model.with_heads(result)["answer_attention"]["heads"]
