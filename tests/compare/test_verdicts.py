"""Coin tosses, right answers, and the drift's scale."""

import pytest
import tiny
import torch
from hypothesis import assume, given
from hypothesis import strategies as st

from wordfold.compare import verdicts
from wordfold.fold.input.groups import find_protected

RIGHT = [
    *[("No, it isn't.", "No"), ("It was  the RED fox.", "the red fox"), ("**Ada** did", "Ada")],
    *[("Paris is.", "Paris."), ("a well known", "well-known"), ("Nina's cat", "Nina")],
    *[("Nina’s", "Nina's"), ("“Hi”", '"hi"'), ("Zoe\u0308", "Zoë"), ("ＡＢＣ", "abc")],
    *[("STRASSE", "Straße"), ("İstanbul", "istanbul"), ("co\u00adop", "coop"), ("H₂O", "H2O")],
    *[("Pаris", "Paris"), ("Пётр", "петр"), ("l'Italie", "Italie"), ("in C++.", "C++")],
    *[("首都是北京。", "北京"), ("서울입니다", "서울"), ("เมืองกรุงเทพครับ", "กรุงเทพ")],
    *[("是Ada写的", "Ada"), ("有7个", "7"), ("是-7度", "-7"), ("٤٢", "42"), ("Why?", "?")],
    *[("4.00", "$4"), ("$4", "4"), ("$1,800.00 in all", "1800"), ("1 000", "1,000")],
    *[("3,5", "3.5"), ("1.234,5", "1234.5"), (".5", "0.5"), ("½", "0.5"), ("2½", "2.5")],
    *[("−7", "-7"), ("-$7", "-7"), ("minus 7", "-7"), ("+7", "7"), ("- 7", "7"), ("x=-7", "-7")],
    *[("It is 18.", "18"), ("5km", "5 km")],
    *[("50 percent", "50%"), ("50 %", "50%"), ("four", "4"), ("21", "twenty-one")],
    *[("1.5 million", "1,500,000"), ("at 9:30.", "09:30:00"), ("on 4/3/2026", "2026")],
    *[("4 + 4 = 8.", "Double it: 4+4=<<4+4=8>>8\n#### 8"), ("a) Paris", "A"), ("It is A.", "A")],
    *[("<think>7?</think>It is 8.", "8"), ("No one knows.", "no one"), ("one moon", "1")],
    *[("J. K. Rowling", "J.K. Rowling"), ("_Emma_", "Emma"), ("Open a_b.txt.", "a_b.txt")],
]
WRONG = [
    *[("Canada", "Ada"), ("Adam", "Ada"), ("can't", "can")],
    *[("Zoë", "Zoe"), ("Zoe\u0308", "Zoe"), ("Москвабад", "Москва"), ("किताब", "कि")],
    *[("-7", "7"), ("7", "-7"), ("−7", "7"), ("10-7", "-7"), ("$-7", "7"), ("H2O", "2")],
    *[("180", "18"), ("0.18", "18"), ("18.5", "18"), ("118", "18"), ("1,000", "1"), ("1/2", "2")],
    *[("1,500", "1.5"), ("10²", "102"), ("9:30", "30"), ("€4", "$4"), ("0.5%", "50%")],
    *[("twenty-seven", "seven"), ("5 million", "5"), ("one of them", "1"), ("the 1990s", "1990")],
    *[("4 + 4 = 9", "4+4=8\n#### 8"), ("It is a dog: B", "A"), ("Nina's", "S"), ("", "?")],
    *[("<think>8?</think>It is 7.", "8"), ("<think>It is 8, so", "8"), ("anything", "\u200b")],
]
NOT_JUDGED = [
    *[("1990–1995", "1995"), ("10-7", "7"), ("1,2,3", "2"), ("luminous", "No"), ("C#", "C")],
    *[("worker_3.log", "worker-3.log"), ("04txt", "04.txt"), ("max retry", "max_retry")],
]


@pytest.mark.parametrize(("answer", "reference"), RIGHT + WRONG + NOT_JUDGED)
def test_a_verdict_is_a_readers(answer, reference):
    mark = None if (answer, reference) in NOT_JUDGED else (answer, reference) in RIGHT
    assert verdicts.is_right(answer, [reference]) is mark


@given(st.text())
def test_any_text_that_shows_something_holds_itself(text):
    assume(any(character.isalnum() for character in text.encode("ascii", "ignore").decode()))
    assert verdicts.is_right(text, [text])


def test_thinking_that_the_template_began_is_left_out():
    assert not verdicts.is_right("It is 8, so", ["8"], generation_prompt="assistant\n<think>\n")
    assert verdicts.is_right("7?</think>8", ["8"], generation_prompt="assistant\n<think>\n")
    assert verdicts.is_right("It is 8", ["9", "8"], generation_prompt="<think>\n\n</think>\n\n")


@pytest.mark.parametrize(
    ("texts", "wanted", "places"),
    [
        (["Ed", " walk", "ed", " to", " ED"], "Ed", {0, 4}),
        (["Hi", " Zoe", "", "\u0308", "!"], "Zoë", {1, 2, 3}),
        (["Nina", "’", "s", " cat"], "nina's", {0, 1, 2}),
        (["call", " f", "(", "x", ")", "."], "f(x)", {1, 2, 3, 4}),
        (["在", "北", "京", "住"], "北京", {1, 2}),
        ([" walk", "ed"], "Ed", set()),
    ],
)
def test_protect_finds_text_as_a_verdict_does(texts, wanted, places):
    assert find_protected(texts, [wanted]) == (places, [] if places else [wanted])


@pytest.mark.parametrize(
    ("before", "after", "is_toss"),
    [
        ((0.31, 0.30), (0.29, 0.33), True),
        ((0.94, 0.04), (0.01, 0.78), False),
        ((0.63, 0.26), (0.40, 0.47), False),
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
    rows.append({"compression": 4, "fold": "cache", "kl_each": [0.01]})
    report = {"file": "xquad_en.jsonl", "model": model, "rows": rows}
    monkeypatch.setattr(verdicts, "shipped_evaluations", lambda: [report])
    assert verdicts.scale(model, 1.55, 0.25) == {"lower": 2, "prompts": 3, "compression": 1.5}
    assert verdicts.scale(model, 4, 0.25) is None
    assert verdicts.scale(model | {"adapter": "b"}, 1.5, 0.25) is None
