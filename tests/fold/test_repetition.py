"""KVzip's second pass, against attention that transformers works out."""

from itertools import accumulate, chain

import pytest
import tiny
import torch

import wordfold
from wordfold.fold.cache import repetition
from wordfold.schema.errors import Refusal

ASKED = {"fold": "document", "rule": "kvzip", "document": tiny.STORY * 3}


@torch.no_grad()
def largest_attention(reference, ids, opening, ending, chunk_size):
    """The paper's scores, for all but the `opening`: [heads, tokens]."""
    encode = tiny.make_tokenizer().encode
    by_chunk = []
    for start in range(opening, len(ids), chunk_size):
        chunk = range(start, min(start + chunk_size, len(ids)))
        request = encode("\n\nRepeat the previous context exactly.")
        if start > opening:
            request = encode("\n\nRepeat the part of the previous context exactly, starting with")
            request += ids[start - 8 : start]
        text = ids + request + ending + ids[chunk.start : chunk.stop]
        attentions = reference(torch.tensor([text]), output_attentions=True).attentions
        weights = torch.cat(attentions)[:, :, len(ids) :]  # [layers, query heads, rows, keys]
        rivals = [*range(max(opening, min(4, start))), *chunk, *range(len(ids), len(text))]
        shares = weights[..., chunk] / weights[..., rivals].sum(-1, keepdim=True)
        by_chunk.append(shares.reshape(6, -1, len(chunk)).amax(1))
    return torch.cat(by_chunk, dim=1)


@pytest.mark.parametrize(("raw", "chunk_size"), [(False, 2048), (False, 30), (True, 30)])
def test_it_keeps_the_sinks_and_what_the_repetition_attends_to_most(
    raw, chunk_size, service, reference, monkeypatch
):
    monkeypatch.setattr(repetition, "CHUNK", chunk_size)
    result = service.groups("Why?", ASKED | {"raw": raw}).result()
    ids = tiny.ids_of(result)
    covered = result["cache"]["covered"]
    user = [place for place, token in enumerate(result["tokens"]) if token["role"] == "user"]
    ending = ids[user[-1] + 1 :] or tiny.make_tokenizer().encode("\n")
    scores = largest_attention(reference, ids[:covered], user[0], ending, chunk_size)

    kept = torch.zeros(6, covered, dtype=torch.bool)
    for own, sizes in zip(kept, chain(*result["cache"]["groups"]), strict=True):
        own[[end - 1 for end in accumulate(sizes)]] = True
    assert kept[:, :4].all() and kept.sum() == 6 * covered // 4
    first = max(4, user[0])
    free = kept[:, first:-1]
    rivals = scores[:, first - user[0] : -1]
    assert rivals[free].min() >= rivals[~free].max() - 1e-5


def test_a_model_without_room_to_repeat_the_text_says_so(tmp_path):
    service = tiny.serve(tiny.save(tiny.make_model("gpt2"), tmp_path))
    in_chunks = service.groups("Why?", ASKED | {"raw": True, "document": "~" * 800}).result()
    assert in_chunks["compression"]["ratio"] >= 4
    with pytest.raises(Refusal, match="1,024 positions leave no room"):
        service.groups("Why?", ASKED | {"raw": True, "document": "~" * 1000})


def test_folded_cache_refuses_it_by_name(reference):
    with (
        pytest.raises(Refusal, match="kvzip"),
        wordfold.folded_cache(reference, rule="kvzip"),
    ):
        reference(torch.arange(40)[None])
