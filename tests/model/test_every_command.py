"""The models that differ from Llama in what they read, through training and measuring."""

import json
from random import Random

import numpy as np
import pytest
import tiny
import torch

from wordfold.train.batches import Batch
from wordfold.train.distillation import teacher_output
from wordfold.train.examples import Example, answered
from wordfold.train.teacher import Teacher

WORDS = tiny.STORY.split()
PROMPTS = [" ".join(WORDS[n % 5 :] + WORDS[: n % 7]) for n in range(12)]


@pytest.fixture(scope="module", params=["gpt2", "memory"])
def folder(request, tmp_path_factory):
    place = tmp_path_factory.mktemp(request.param)
    if request.param == "gpt2":
        return tiny.save(tiny.make_model("gpt2"), place, template=None)
    return tiny.save_with_memory(tiny.make_model("llama"), tiny.make_memory(), place)


def test_the_teacher_sees_what_a_visitor_does(folder):
    service, settings = tiny.serve(folder), {"compression": 2, "max_new_tokens": 6}
    model = service.folding.model
    jobs = [service.comparison(prompt, settings) for prompt in PROMPTS[:3]]
    for job in jobs:
        service.engine.submit(job).result()
    prompts = [job.fold.request.prompt for job in jobs]
    unanswered = [Example(np.array(p.ids), range(p.user.start, 9), np.arange(0)) for p in prompts]
    examples = answered(model, unanswered, [job.answers[0].ids for job in jobs], Random(0))
    batch = Batch(Teacher(model, 512), examples)
    states = torch.stack([state for job in jobs for state in job.answers[0].hidden])
    assert torch.allclose(teacher_output(batch).states, states, atol=1e-3)


@pytest.mark.slow
def test_training_lowers_the_drift_that_eval_measures(folder, tmp_path, cli):
    prompts = tmp_path / "prompts.txt"
    prompts.write_text("\n".join(PROMPTS))
    recipe = ["--steps", 64, "--batch-tokens", 512, "--learning-rate", 0.01, "--lessons", 8]
    sources = [prompts, "--passages", prompts]
    status, adapter, _ = cli("train", *sources, "--model", folder, *recipe, "--out", tmp_path / "r")
    assert status == 0
    flags = ["--only", "words", "--max-new-tokens", 8, "--adapter", adapter.strip(), "--json"]
    rows = json.loads(cli("eval", prompts, "--model", folder, *flags)[1])["rows"]
    kl = {row["merge"]: row["kl"]["value"] for row in rows}
    assert kl["trained"] < 0.8 * kl["untrained"]


@pytest.mark.slow
def test_the_benchmark_has_a_peer_for_it(folder, cli):
    flags = ["--only", "one", "decode", "--repeats", 1, "--json"]
    works = json.loads(cli("bench", "--model", folder, *flags)[1])["works"]
    assert len(works["one"]["timed"]) == 4 and works["decode"]["absent"]
