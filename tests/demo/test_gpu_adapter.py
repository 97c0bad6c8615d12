"""The command that makes the default model's adapter, on a CPU and against transformers."""

import json
import subprocess
import sys

import numpy as np
import pytest
import tiny
import torch

from demo.lab.gpu_adapter.packed import forward_flash, packed_tokens
from demo.lab.gpu_adapter.teacher import PackedTeacher
from wordfold.fold.input.store import read_card

TEXTS = [[5, 6, 7, 8, 9], [10, 11], [12, 13, 14]]
WORDS = tiny.STORY.split()
PROMPTS = [" ".join(WORDS[n % 5 :] + WORDS[: n % 7]) for n in range(16)]


def test_packed_texts_are_read_and_continued_as_in_transformers(tiny_folding, reference):
    network = tiny_folding.model.network
    lengths = [len(ids) for ids in TEXTS]
    given = packed_tokens(network, np.concatenate(TEXTS), lengths)
    logits = network.logits(forward_flash(network, given, lengths, lambda *_: None))
    expected = torch.cat([reference(torch.tensor([ids])).logits[0] for ids in TEXTS])
    assert torch.allclose(logits, expected, atol=1e-4)

    endings = PackedTeacher(tiny_folding.model, 8).generate(TEXTS, 6, [0.0] * 3, seed=0)
    for ids, ending in zip(TEXTS, endings, strict=True):
        logits = reference(torch.tensor([ids + ending[:-1]])).logits
        assert logits[0, -6:].argmax(-1).tolist() == ending


@pytest.mark.slow
def test_it_writes_an_adapter_that_the_product_loads_and_gains_by(tiny_folder, tmp_path):
    data = tmp_path / "data.jsonl"
    data.write_text("\n".join(json.dumps({"prompt": p, "answer": "lazy dog"}) for p in PROMPTS))
    out = tmp_path / "adapter"
    files = ["--prompts", data, "--passages", data, "--references", data]
    sizes = ["--volumes", "1", "--lessons", "4", "--steps", "48", "--learning-rate", "0.01"]
    command = [sys.executable, "-m", "demo.lab.gpu_adapter", out, "--model", tiny_folder]
    subprocess.run([*command, *files, *sizes], check=True)  # it forks, which pytest's can't safely

    def total_kl(adapter):
        service = tiny.serve(tiny_folder, adapter=adapter)
        settings = {"rule": "words", "max_new_tokens": 12}  # the same groups for both
        return sum(service.compare(p, settings).result()["agreement"]["kl"] for p in PROMPTS)

    assert read_card(out)["steps"] == 48
    assert total_kl(str(out)) < 0.95 * total_kl("none")
