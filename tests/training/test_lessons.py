"""Lessons, and the groups that are drawn for them."""

from random import Random

import numpy as np
import pytest
import tiny
import torch

from wordfold.files.rows import row_from
from wordfold.training.batch import Batch
from wordfold.training.course import Course
from wordfold.training.drawing import draw_groups
from wordfold.training.lessons import answered, tokenise
from wordfold.training.material import passages_in
from wordfold.training.teacher import Teacher


@pytest.fixture(scope="module")
def teacher(tiny_folding):
    return Teacher(tiny_folding.model, batch_tokens=64, compiled=False)


def lessons_from(teacher, prompts):
    rows = [row_from(line, prompt) for line, prompt in enumerate(prompts, 1)]
    lessons = tokenise(teacher.model, rows, Random(0))
    return answered(teacher.model, lessons, [[7, 8, 9]] * len(lessons), Random(0))


def test_the_teacher_writes_what_transformers_does(teacher, reference):
    prompts = [list(range(5, 5 + length)) for length in (40, 1, 9)]
    expected = [
        reference.generate(torch.tensor([ids]), max_new_tokens=10, do_sample=False)[0, len(ids) :]
        for ids in prompts
    ]
    assert teacher.continue_(prompts, 10, [0] * 3, seed=0) == [ids.tolist() for ids in expected]


def test_a_lesson_takes_up_to_2000_tokens(teacher):
    lessons = lessons_from(teacher, ["#" * 2000, "#" * 2001, "#"])
    assert [len(lesson.user) for lesson in lessons] == [2000]


def test_the_targets_predict_the_answer_and_any_quotation(teacher):
    lessons = lessons_from(teacher, [tiny.STORY] * 20)
    assert {lesson.answer_steps for lesson in lessons} == {3}
    assert {len(lesson.targets) > 3 for lesson in lessons} == {True, False}
    for lesson in lessons:
        assert lesson.ids[lesson.targets[:2] + 1].tolist() == [7, 8]
        if len(lesson.targets) > 3:
            quoted = teacher.model.tokenizer.decode(lesson.ids[lesson.targets[3:] + 1].tolist())
            assert quoted and quoted in tiny.STORY


@pytest.mark.parametrize("others", [["A red hen"], ["A red hen", "The mill by the river"]])
def test_kept_answers_are_never_given_to_other_lessons(teacher, others, tmp_path):
    def taught(prompts, folder):
        rows = [row_from(line, prompt) for line, prompt in enumerate(prompts, 1)]
        course = Course(teacher, tokenise(teacher.model, rows, Random(0)), folder, seed=0)
        return course.batch(0).ids.tolist()

    taught(["Who came?", "1 2 3 4"], tmp_path / "used")
    assert taught(others, tmp_path / "used") == taught(others, tmp_path / "new")


def test_drawn_groups_span_every_compression_and_stay_in_the_users_text(teacher):
    raw = {"prompt": tiny.STORY, "settings": {"raw": True}}
    batch = Batch(teacher, lessons_from(teacher, [f"{tiny.STORY}\n{tiny.STORY}", raw] * 20))
    rng, ratios = np.random.default_rng(0), []
    for _ in range(10):
        joined, weights = draw_groups(batch, rng.normal(size=len(batch.user)), rng)
        assert len(weights) == len(batch.lessons) and weights.min() > 0
        for start, lesson in zip(batch.starts, batch.lessons, strict=True):
            places = np.flatnonzero(joined[start : start + len(lesson.ids)])
            assert places.min() > max(1, lesson.user.start) and places.max() < lesson.user.stop
            assert not teacher.breaks_line[lesson.ids[[*places, *places - 1]]].any()
            ratios.append(len(lesson.user) / (len(lesson.user) - len(places)))
    assert min(ratios) < 1.1 and max(ratios) > 3


def test_a_templates_own_sentences_are_no_passage():
    texts = [f"Read the text below. Ferry number {n} leaves at dawn." for n in range(20)]
    assert passages_in(texts * 2) == sorted(text.split(". ")[1] for text in texts)
