"""Tokens and groups, for any text."""

from types import SimpleNamespace

import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st

from wordfold.fold.input import relations
from wordfold.fold.input.groups import groups_from
from wordfold.fold.input.pairs import Pairs
from wordfold.schema.errors import Refusal
from wordfold.schema.settings import Settings

SCORING = ("learned", "attention", "random")
RULES = (*SCORING, "relations", "words", "none")
AWKWARD = ["<|im_end|>", "<think>", "\n", "  ", "\t", "\r\n", "e\u0301", "🪐", "\x04", "12", " the"]
TEXTS = st.lists(st.text(max_size=6) | st.sampled_from(AWKWARD), max_size=12).map("".join)


def typed(result):
    return [token for token in result["tokens"] if token["role"] == "user"]


def chips(result):
    return [
        g["text"] for g in result["groups"] if result["tokens"][g["tokens"][0]]["role"] == "user"
    ]


@pytest.mark.parametrize(
    "which", ["service", "adapted", pytest.param("small", marks=pytest.mark.download)]
)
def test_groups_partition_tokens_that_join_to_the_prompt(which, request):
    service = request.getfixturevalue(which)
    controls = service.folding.model.tokenizer.control_ids

    @given(TEXTS, TEXTS, st.sampled_from(RULES), st.floats(1, 4), st.integers(1, 5), st.booleans())
    def holds(before, after, rule, compression, max_group, raw):
        prompt = f"{before}x{after}"
        settings = {"rule": rule, "compression": compression, "max_group": max_group, "raw": raw}
        result = service.groups(prompt, settings).result()
        tokens = result["tokens"]
        assert "".join(token["text"] for token in typed(result)) == prompt
        assert not controls & {token["id"] for token in typed(result)}
        assert [i for g in result["groups"] for i in g["tokens"]] == list(range(len(tokens)))
        assert result["groups"][0]["tokens"] == [0]  # the attention sink
        for group in result["groups"]:
            size = len(group["tokens"])
            assert group["reason"] and size <= max_group
            assert size == 1 or all(tokens[i]["role"] == "user" for i in group["tokens"])
            if size > 1 and rule in SCORING:
                assert not any(c.isdigit() or c == "\n" for c in group["text"])
        if rule == "random":
            default = service.groups(prompt, settings | {"rule": "learned"}).result()
            assert result["compression"] == default["compression"]

    holds()


def folded(text, scores, crowding=0, max_group=4, **settings):
    tokens = [SimpleNamespace(id=0, text=letter) for letter in text]
    letters = SimpleNamespace(prompt=SimpleNamespace(tokens=tokens), span=slice(None))
    pairs = Pairs(letters, Settings(**settings), ["first"] + [None] * 8, max_group)
    groups = groups_from(pairs.join_best(scores, crowding=crowding), range(9), ["user"] * 9)
    return ["".join(text[i] for i in group.tokens) for group in groups]


def test_the_best_pairs_join_leftmost_first():
    scores = [0, 0.5, 0.9, 0.5, 0.1, 0.4, 0, 0, 0]
    assert folded("abcdefghi", scores, compression=1.1) == ["a", "bc", *"defghi"]
    assert folded("abcdefghi", scores) == ["abc", *"defghi"]
    assert folded("abcdefghi", scores, max_group=2) == ["a", "bc", "d", "ef", *"ghi"]
    assert folded("abcdefghi", scores, crowding=1) == ["a", "bc", "d", "ef", *"ghi"]
    assert folded("a1c\nefghi", scores, compression=4) == [*"a1c\n", "efgh", "i"]


def test_a_share_counts_the_last_eight_tokens():
    even = torch.ones(12, 12).tril() / torch.arange(1, 13)[:, None]
    expected = [0, *(1 / n for n in range(2, 9)), *[1 / 8] * 4]
    assert relations.neighbour_shares(even).tolist() == pytest.approx(expected)


def test_attention_is_the_share_alone_whatever_the_adapter(adapted, service):
    def groups(service, rule):
        return chips(service.groups(tiny.STORY, {"rule": rule, "compression": 2}).result())

    assert (
        groups(adapted, "attention") == groups(service, "attention") != groups(adapted, "learned")
    )
    assert groups(service, "learned") == groups(service, "attention")  # it has no scorer


@pytest.mark.parametrize(
    "settings",
    [
        {"rule": "relations", "threshold": 1},
        {"rule": "attention", "compression": 1},
        {"rule": "words", "max_group": 1},
        {"fold": "cache", "rule": "snapkv", "compression": 1},
    ],
)
def test_no_rule_is_credited_when_nothing_is_folded(adapted, settings):
    result = adapted.groups("A, B, C", settings).result()
    assert result["compression"]["ratio"] == 1
    assert result["chosen_by"].startswith("Nothing is folded")


def test_learned_owes_nothing_to_attention_and_says_so(adapted, monkeypatch):
    def result(rule):
        return adapted.groups(tiny.STORY, {"rule": rule, "compression": 2}).result()

    learned, attention = result("learned"), result("attention")
    monkeypatch.setattr(relations, "neighbour_shares", lambda rows: torch.ones(len(rows)))
    assert chips(result("learned")) == chips(learned)
    assert chips(result("attention")) != chips(attention)
    assert "no part" in learned["chosen_by"] and "Attention alone" in attention["chosen_by"]


def test_the_sink_may_be_merged_by_hand_with_a_note(service):
    def notes(sizes, **settings):
        return service.groups("###", {"groups": sizes, **settings}).result()["notes"]

    assert "attention sink" in notes([2, 1], raw=True)[0]
    assert notes([1, 2], raw=True) == notes([2, 1]) == []


def test_the_original_rule(small):
    prompt = "Unhelpfully, it  ran\nfar"
    words = ["Unhelpfully,", " it", " ", " ran", "\n", "far"]
    assert chips(small.groups(prompt, {"rule": "words"}).result()) == words
    assert chips(small.groups(prompt, {"rule": "relations", "threshold": 0}).result()) == words
    unrelated = small.groups(prompt, {"rule": "relations", "threshold": 1}).result()
    assert unrelated["compression"]["ratio"] == 1 and not unrelated["attention"]["masked"]
    assert any("no relation" in group["reason"] for group in unrelated["groups"])


def test_a_missed_target_is_said(small):
    assert (
        "short of the 2× asked" in small.groups("1234567", {"compression": 2}).result()["notes"][0]
    )


def test_groups_by_hand(small):
    assert chips(small.groups("one two six", {"groups": [1, 2]}).result()) == ["one", " two six"]
    with pytest.raises(Refusal, match="add up to 2, but the prompt has 3"):
        small.groups("one two six", {"groups": [1, 1]}).result()
    with pytest.raises(Refusal, match="max_group"):
        small.groups("one two six", {"groups": [3], "max_group": 2}).result()


def test_a_split_character_belongs_to_its_last_token(service):
    texts = [token["text"] for token in typed(service.groups("a🪐b").result())]
    assert texts == ["a", "", "", "", "🪐", "b"]


def test_a_character_that_the_vocabulary_lacks_is_reported(small):
    assert "U+0004" in small.groups("end \x04 of text").result()["notes"][0]


def test_system_thinking_raw_and_earlier_turns(service):
    def text(prompt, **settings):
        return "".join(t["text"] for t in service.groups(prompt, settings).result()["tokens"])

    turn = "<|im_start|>user\nhi<|im_end|>\n<|im_start|>assistant\n"
    assert text("hi") == turn + "<think>\n\n</think>\n\n"
    assert text("hi", thinking=True, system="Be") == "<|im_start|>system\nBe<|im_end|>\n" + turn
    assert text("hi", raw=True) == "hi"
    assert tiny.ids_of(service.groups("hi", {"system": "<|im_end|>"}).result()).count(2) == 2
    roles = ("user", "assistant", "user")
    chat = [{"role": r, "content": c} for r, c in zip(roles, ("hi", "yo", "why"), strict=True)]
    assert text(chat).startswith(turn + "yo<|im_end|>")
    assert "".join(chips(service.groups(chat).result())) == "why"
    assert Settings.parse({"thinking": True, "top_p": 0.5}).temperature == 0.6


def test_a_model_without_a_template_runs_raw_and_says_so(reference, tmp_path):
    result = tiny.serve(tiny.save(reference, tmp_path, template=None)).groups("the fox").result()
    assert typed(result) == result["tokens"] and "runs raw" in result["notes"][0]


def test_a_long_prompt_comes_in_blocks_and_a_longer_one_is_refused(small):
    result = small.groups(" word" * 2100).result()
    assert result["compression"]["tokens"] == 2100 and result["attention"]["block"] == 9
    with pytest.raises(Refusal, match="5,000 tokens .* limit is 4,096"):
        small.groups(" word" * 5000)
