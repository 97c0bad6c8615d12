"""An explanation's figures are those of real runs, and it finds a planted culprit."""

import pytest
import tiny
import torch

from demo.lab import mends
from wordfold.compare.explain import jobs, search
from wordfold.schema.errors import Refusal, WordfoldError
from wordfold.schema.registry import DECODERS

SHORT = {"max_new_tokens": 6, "compression": 2}


def after_splitting(result, places):
    return result["settings"] | {"groups": mends.after_splitting(result, places)}


@pytest.mark.parametrize(
    "settings", [{}, {"merge": "untrained"}, {"merge": "drop"}, {"raw": True}], ids=str
)
def test_each_figure_is_what_splitting_that_group_gives(settings, adapted):
    result = adapted.explain(tiny.STORY, SHORT | settings).result()
    tiny.assert_same(result, tiny.alone(adapted, tiny.STORY, SHORT | settings))
    blames = result["explanation"]["groups"]
    merged = [place for place, group in enumerate(result["groups"]) if len(group["tokens"]) > 1]
    assert sorted(tiny.column(blames, "group")) == merged
    assert tiny.column(blames, "removes") == sorted(tiny.column(blames, "removes"), reverse=True)
    for blame in blames:
        split = adapted.compare(tiny.STORY, after_splitting(result, [blame["group"]])).result()
        removed = result["agreement"]["kl"] - split["agreement"]["kl"]
        assert (blame["together"], blame["removes"]) == (1, pytest.approx(removed, abs=1e-3))


@pytest.mark.parametrize("decoder", list(DECODERS))
def test_the_mend_brings_the_standard_answer_back(decoder, adapted):
    settings = SHORT | {"decoder": decoder, "repetition_penalty": 1.2}
    result = adapted.explain(tiny.STORY, settings).result()
    found = result["explanation"]
    assert result["grouped"]["token_ids"] != result["standard"]["token_ids"]
    assert found["mend"] == after_splitting(result, found["splits"])["groups"]
    mended = tiny.alone(adapted, tiny.STORY, settings | {"groups": found["mend"]})
    assert mended["grouped"]["token_ids"] == result["standard"]["token_ids"]
    extra = mended["grouped"]["prefill_positions"] - result["grouped"]["prefill_positions"]
    assert extra == found["extra_positions"]


def test_a_mend_that_fails_its_check_is_never_offered(adapted, monkeypatch):
    checks = []

    def fails(_, changes):
        checks.append(changes)
        return {"grouped": {"token_ids": []}}
        yield

    def too_hopeful(splitter, relief, budget):
        return frozenset(splitter.merged[:1])
        yield

    monkeypatch.setattr(search, "smallest_split", too_hopeful)
    monkeypatch.setattr(jobs.Explaining, "_rerun", fails)
    found = adapted.explain(tiny.STORY, SHORT | {"max_new_tokens": 2}).result()["explanation"]
    assert set(found["mend"]) == {1} and len(checks) == 2


def test_with_nothing_merged_there_is_nothing_to_explain(service):
    found = service.explain(tiny.STORY, SHORT | {"rule": "none"}).result()["explanation"]
    assert (found["groups"], found["mend"], found["complete"]) == ([], None, True)


@pytest.mark.download
@pytest.mark.parametrize("budget", [10**6, 0])
def test_a_planted_group_comes_first_and_is_in_a_small_mend(budget, small, monkeypatch):
    monkeypatch.setattr(search, "_LEAST_BUDGET", budget)
    prompt = (
        "It was one of the best days of the year, and all of the people in the town were on the "
        "way to the fair. The secret word is Quozzlewick. It is on the door of the hall at the "
        "end of the road.\n\nWhat is the secret word?"
    )
    settings = {"merge": "untrained", "max_new_tokens": 9, "system": "Answer briefly."}
    sizes, previous = [], ""
    for token in small.groups(prompt, {"rule": "none"}).result()["tokens"]:
        if token["role"] == "user":
            is_harmless = token["text"] == " the" and previous in (" of", " in", " on", " to")
            if is_harmless or (previous + token["text"] in "Quozzlewick" and previous):
                sizes[-1] += 1
            else:
                sizes.append(1)
            previous = token["text"]
    result = small.explain(prompt, settings | {"groups": sizes}).result()
    found = result["explanation"]
    assert "Quozzlewick" in result["standard"]["text"] and len(found["groups"]) > 8
    assert found["groups"][0]["text"] in "Quozzlewick" and found["groups"][0]["together"] == 1
    assert found["groups"][0]["group"] in found["splits"] and len(found["splits"]) <= 3
    assert any(blame["together"] > 1 for blame in found["groups"]) == (budget == 0)


def test_it_streams_and_can_be_stopped(adapted):
    with adapted.explain(tiny.STORY, SHORT) as future:
        so_far = None
        while not (so_far and so_far.explanation and so_far.explanation["groups"]):
            assert not future.wait(1e-4)
            so_far = future.job.snapshot()
    assert not so_far.explanation["complete"]
    with pytest.raises(WordfoldError, match="Stopped"):
        future.result()
    assert not adapted.engine.running


@torch.no_grad()
def test_a_groups_insides_are_transformers_own(service, reference):
    result = service.explain(tiny.STORY, SHORT).result()
    ids, answer = tiny.ids_of(result), result["standard"]["token_ids"]
    groups, table = result["groups"], reference.get_input_embeddings().weight
    vectors = []
    for group in groups:
        members = torch.tensor([ids[i] for i in group["tokens"]])
        weights = (members + 1.0).sqrt()
        vectors.append(weights @ table[members] / weights.sum())
    positions = [g["tokens"][-1] for g in groups] + [*range(len(ids), len(ids) + len(answer) - 1)]
    wanted = {"output_attentions": True, "output_hidden_states": True}
    apart = reference(torch.tensor([ids + answer[:-1]]), **wanted)
    grouped = reference(
        inputs_embeds=torch.cat([torch.stack(vectors), table[answer[:-1]]])[None],
        position_ids=torch.tensor([positions]),
        attention_mask=torch.ones(1, len(positions)),
        **wanted,
    )

    def attention(output):
        return torch.cat(output.attentions).mean((0, 1))[-len(answer) :]

    def likeliest(output, depth, row):
        states = output.hidden_states[depth][0, row]
        normed = states if depth == 3 else reference.model.norm(states)  # the last comes normed
        chance, id_ = reference.lm_head(normed).softmax(-1).max(-1)
        return int(id_), pytest.approx(float(chance), abs=1e-3)

    assert len(result["insides"]) == len(result["explanation"]["groups"]) > 3
    for inside in result["insides"]:
        place, tokens = inside["group"], groups[inside["group"]]["tokens"]
        assert len(groups[place]["joined"]) == len(tokens) - 1
        cosines = torch.cosine_similarity(vectors[place][None], table)
        assert tiny.column(inside["nearest"], "id") == cosines.topk(5).indices.tolist()
        assert inside["attention"] == pytest.approx(attention(grouped)[:, place], abs=1e-4)
        summed = attention(apart)[:, tokens].sum(1)
        assert inside["attention_apart"] == pytest.approx(summed, abs=1e-4)
        assert tiny.column(inside["lens"], "depth") == [1, 2, 3]
        for lens in inside["lens"]:
            ours = [(g[0]["id"], g[0]["probability"]) for g in (lens["group"], *lens["tokens"])]
            theirs = [likeliest(apart, lens["depth"], i) for i in tokens]
            assert ours == [likeliest(grouped, lens["depth"], place), *theirs]
    assert service.insides(tiny.STORY, SHORT, answer, 0).result() == result["insides"]


@pytest.mark.parametrize(
    "answer", [None, [], [-1], [10**6], ["a"], [1] * 2000], ids=lambda a: str(a)[:9]
)
def test_looking_inside_refuses_a_bad_answer(answer, service):
    with pytest.raises(Refusal, match="token id"):
        service.insides(tiny.STORY, SHORT, answer, 0)
