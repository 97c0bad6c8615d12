"""The examples, the lesson and the guide say what the recordings show."""

import json
import math
import re
from statistics import fmean

import pytest

from demo.teaching.captions import caption_of
from demo.teaching.examples import BASE_EXAMPLES, EXAMPLES
from demo.teaching.lesson import BROKEN, build_lesson
from demo.teaching.site import GUIDE, answer_key, recorded
from wordfold.io.results import open_result

BY_NAME = {
    example["name"]: example for example in recorded()["examples"] + recorded()["baseExamples"]
}
STEPS = {step["title"]: step for step in recorded()["lesson"]}


@pytest.mark.parametrize("name", EXAMPLES | BASE_EXAMPLES)
def test_each_recording_makes_its_point(name):
    """If this fails after `make examples`, change the example's prompt or settings."""
    assert BY_NAME[name]["caption"]
    open_result(json.dumps(BY_NAME[name]["result"]).encode(), name)


@pytest.mark.parametrize(
    ("name", "other"),
    [
        ("code", "pronoun"),
        ("cache", "document"),
        ("original-decoder", "entropy-decoder"),
        *((name, "code") for name in EXAMPLES if name != "code"),
    ],
)
def test_a_recording_that_misses_the_point_gets_no_caption(name, other):
    swapped = {"result": BY_NAME[other]["result"], "fact": EXAMPLES[name][3]}
    assert caption_of(BY_NAME[name] | swapped) is None


def test_the_worked_scores_give_the_recorded_attention():
    cat, mouse = STEPS["Queries and keys"]["product"]["keys"]
    assert cat["word"] == "cat" and cat["weight"] > 0.5
    ratio = math.exp(cat["score"] - mouse["score"])
    assert ratio == pytest.approx(cat["weight"] / mouse["weight"], rel=0.01)


def test_the_lesson_explains_drift_before_it_uses_the_word():
    said = " ".join(step[part] for step in STEPS.values() for part in ("teach", "ask", "reveal"))
    assert said.lower().index("drift") == said.index("is called drift") + len("is called ")


def test_the_attention_step_accounts_for_the_whole_row():
    shares = re.findall(r"([\d.]+)%", STEPS["Attention"]["reveal"])
    assert sum(map(float, shares)) == pytest.approx(100, abs=0.3)


def test_the_lesson_names_the_rule_that_drifts_least():
    sweep = [
        {"rule": rule, "ratio": ratio, "kl": ratio * kl}
        for ratio in (1.5, 3)
        for rule, kl in (("learned", 0.2), ("attention", 0.1), ("random", 0.4))
    ]
    broken = BY_NAME[BROKEN] | {"result": BY_NAME[BROKEN]["result"] | {"sweep": sweep}}
    lesson = build_lesson(list((BY_NAME | {BROKEN: broken}).values()))
    [step] = [step for step in lesson if step["view"] == "sweep"]
    assert step["options"] == ["attention", "learned", "random"] and step["right"] == 0
    assert f"{fmean([0.3, 0.6]):.2f} bits for learned" in step["reveal"]


def test_the_lessons_culprit_stands_out():
    assert len(STEPS["The culprit"]["options"]) == 3


def test_the_culprit_is_not_offered_beside_a_near_tie():
    harm = {"worst": 1.0, "close": 0.98, "mild": 0.4, "harmless": 0.0}
    blames = [
        {"group": group, "text": text, "removes": removes, "together": 1}
        for group, (text, removes) in enumerate(harm.items())
    ]
    broken = BY_NAME[BROKEN]
    result = broken["result"] | {"explanation": {"groups": blames, "splits": [0, 1]}}
    lesson = build_lesson(list((BY_NAME | {BROKEN: broken | {"result": result}}).values()))
    [step] = [step for step in lesson if step["view"] == "why"]
    assert step["options"] == ["“harmless”", "“mild”", "“worst”"] and step["right"] == 2


def test_every_step_offers_a_choice():
    assert all(len(step["options"]) > 1 for step in STEPS.values())


def test_the_guide_has_the_lessons_answers():
    """If this fails, run `make examples`."""
    assert answer_key() in GUIDE.read_text("utf-8")
