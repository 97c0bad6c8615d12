"""What the scorer is taught from: where an answer looks, and what it copies."""

import math

import numpy as np
import pytest
import torch

from wordfold.model.packed import plain_attention
from wordfold.training.batch import Batch
from wordfold.training.demonstration import demonstrate
from wordfold.training.lessons import Lesson
from wordfold.training.scoring import copying
from wordfold.training.teacher import Teacher


def lesson_of(prompt, user, answer):
    ids = np.array(prompt + answer[:-1])
    return Lesson(ids, user, np.arange(len(prompt) - 1, len(ids)), len(answer))


@torch.no_grad()
def test_the_looks_are_the_squares_of_transformers_attention(tiny_folding, reference):
    lessons = [
        lesson_of(list(range(5, 45)), range(3, 37), [7, 8]),
        lesson_of(list(range(60, 69)), range(9), [9, 8, 7, 6, 5]),
    ]
    expected = []
    for lesson in lessons:
        layers = reference(torch.tensor(lesson.ids)[None], output_attentions=True).attentions
        late = torch.cat(layers[int(0.4 * len(layers)) :])
        looks = late[:, :, lesson.targets].square().sum((0, 1, 2))
        looks[0] = 0
        expected.append(looks[lesson.user.start : lesson.user.stop])
    shown = demonstrate(Batch(Teacher(tiny_folding.model, 64, compiled=False), lessons))
    assert torch.allclose(shown.looks, torch.cat(expected), atol=1e-4)


def test_a_quoted_phrase_counts_more_than_a_lone_or_a_repeated_token():
    phrase, lone, twice, unused = [5000, 6000], 7000, 8000, 9000
    lesson = lesson_of(
        [*phrase, unused, lone, twice, 1, twice], range(7), [twice, *phrase, lone, 2]
    )
    rarity = [math.log(id_ + 1) - 5.5 for id_ in lesson.ids[:7]]
    sureness = [1, 1, 0, 0.3, 0.3 / 4, 0, 0.3 / 4]
    assert copying(lesson).tolist() == pytest.approx(np.multiply(rarity, sureness), abs=1e-5)


def test_prompts_that_begin_alike_are_each_read_as_if_alone(tiny_folding, reference):
    packed = Teacher(tiny_folding.model, 64, compiled=False).packed
    opening = list(range(5, 25))
    prompts = [[*opening, 30, 31], [*opening[:12], 40, *opening[13:]], opening[:9], [*opening, 32]]
    hidden = packed.read(packed.tokens(prompts), [len(ids) for ids in prompts])
    with torch.no_grad():
        expected = torch.cat([reference(torch.tensor([ids])).logits[0] for ids in prompts])
    assert torch.allclose(packed.network.logits(hidden), expected, atol=1e-3)


def test_attention_in_bfloat16_has_the_gradients_of_torchs_own():
    generator = torch.Generator().manual_seed(0)
    given = [torch.randn(9, heads, 8, generator=generator) for heads in (6, 2, 2)]

    def gradients(dtype):
        parts = [part.to(dtype, copy=True).requires_grad_() for part in given]
        plain_attention(*parts, causal=True).float().square().sum().backward()
        return torch.cat([part.grad.float() for part in parts], 1)

    assert torch.allclose(gradients(torch.bfloat16), gradients(torch.float32), 0.05, 0.1)
