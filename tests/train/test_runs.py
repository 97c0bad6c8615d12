"""A training run, from the command line."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest
import tiny
import torch

from wordfold.fold.input.store import read_card
from wordfold.kernels import linear
from wordfold.model.loading import choose_kernel
from wordfold.schema.options import ModelOptions
from wordfold.train.kernels import differentiable
from wordfold.train.optimiser import orthogonalise

WORDS = tiny.STORY.split()
PROMPTS = [" ".join(WORDS[n % 5 :] + WORDS[: n % 7]) for n in range(16)]


@pytest.fixture(scope="module")
def command(tiny_folder, tmp_path_factory):
    prompts = tmp_path_factory.mktemp("prompts") / "prompts.txt"
    prompts.write_text("\n".join(PROMPTS))
    model = ["--model", tiny_folder, "--precision", "float32", "--device", "cpu"]
    return ["train", str(prompts), *model, "--batch-tokens", "512", "--learning-rate", "0.01"]


@pytest.fixture(scope="module")
def whole(command, tmp_path_factory):
    """An unbroken run's adapter, and what it said on the way."""
    out = tmp_path_factory.mktemp("whole")
    done = subprocess.run(in_process_of_its_own(command, out), check=True, capture_output=True)
    return Path(done.stdout.decode().strip()), done.stderr.decode()


def in_process_of_its_own(command, out):
    return [sys.executable, "-m", "wordfold.demo.cli", *command, "--steps", "96", "--out", out]


@pytest.mark.slow
def test_the_loss_falls_and_the_pace_is_on_show(whole, tiny_folder):
    def mean_kl(adapter):
        service = tiny.serve(tiny_folder, adapter=adapter)
        settings = {"rule": "words", "max_new_tokens": 12}  # the same groups for both
        return sum(service.compare(p, settings).result()["agreement"]["kl"] for p in PROMPTS)

    adapter, said = whole
    assert read_card(adapter)["format"] == 2
    assert mean_kl(str(adapter)) < 0.8 * mean_kl("none")
    assert "tokens/s" in said and "minutes left" in said


@pytest.mark.slow
def test_a_killed_run_ends_where_an_unbroken_one_does(command, whole, tmp_path):
    command = in_process_of_its_own(command, tmp_path)
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as child:
        while child.poll() is None and not (tmp_path / "state.pt").exists():
            time.sleep(0.02)
        child.kill()
    assert not list(tmp_path.glob("step-*"))
    assert b"Resuming" in subprocess.run(command, check=True, capture_output=True).stderr
    unbroken, killed = (run / "adapter.safetensors" for run in (whole[0], tmp_path / "step-96"))
    assert unbroken.read_bytes() == killed.read_bytes()


def test_a_time_budget_stops_early_and_another_run_is_not_overwritten(command, cli, tmp_path):
    status, out, _ = cli(*command, "--out", tmp_path, "--minutes", 0.001)
    assert status == 0 and out.strip().endswith("step-16")
    status, _, err = cli(*command, "--out", tmp_path, "--seed", 1)
    assert status == 2 and "different recipe" in err


@pytest.mark.slow
def test_a_run_can_start_from_an_adapter(command, whole, cli, tmp_path):
    further = (*command, "--out", tmp_path, "--steps", 16)
    assert cli(*further, "--start", whole[0])[0] == 0
    first, second = read_card(whole[0]), read_card(tmp_path / "step-16")
    assert second["started_from"] == first and second["sha256"] != first["sha256"]
    losses = [card["results"]["training_kl_bits_first"] for card in (first, second)]
    assert losses[1] < losses[0]  # on the same prompts
    status, _, err = cli(*further)
    assert status == 2 and "different starting adapter" in err


@pytest.mark.download
def test_a_format_1_adapter_is_not_trained_on(command, cli, tmp_path):
    flags = ("--model", tiny.SMALL, "--start", tiny.STORED / "adapter-1")
    status, _, err = cli(*command, *flags, "--out", tmp_path / "run")
    assert status == 2 and "still runs, but can't be trained on" in err


@pytest.mark.slow
def test_plain_text_is_enough(tiny_folder, cli, tmp_path):
    (tmp_path / "text.txt").write_text(f"{tiny.STORY}\nA second passage tells of a red hen.\n")
    flags = ("--model", tiny_folder, "--lessons", 30, "--steps", 16, "--batch-tokens", 512)
    status, out, _ = cli("train", "--passages", tmp_path / "text.txt", *flags, "--out", tmp_path)
    written = [json.loads(line) for line in (tmp_path / "lessons.jsonl").read_bytes().splitlines()]
    assert status == 0 and read_card(Path(out.strip()))["results"]["lessons"] == len(written)
    for sign in ("def ", "this text exactly|this sentence|Copy this", "What is the"):
        assert any(part in row["prompt"] for row in written for part in sign.split("|")), sign


@pytest.mark.parametrize(
    ("flags", "cause"),
    [((), "--passages"), (("a.txt", "--lessons", 5), "there are none")]
    + [(("a.txt", "--batch-tokens", 1), "--batch-tokens must be")],
)
def test_flags_that_make_no_run_are_refused(flags, cause, cli):
    status, _, err = cli("train", *flags)
    assert status == 2 and cause in err


def test_packed_products_have_the_right_gradient():
    kernel = differentiable(choose_kernel(ModelOptions(device="cpu"), None))
    weight, gradients = torch.randn(48, 32) / 6, []
    for product in (kernel.pack(weight, None), linear.plain().pack(weight, None)):
        x = torch.ones(3, 32, requires_grad=True)
        product(x).sin().sum().backward()
        gradients.append(x.grad)
    assert torch.allclose(*gradients, atol=0.05)


@pytest.mark.parametrize("shape", [(3, 16, 40), (40, 16)])
def test_a_step_has_every_singular_value_near_one(shape):
    values = torch.linalg.svdvals(orthogonalise(torch.randn(shape, generator=torch.manual_seed(0))))
    assert values.min() > 0.6 and values.max() < 1.25
