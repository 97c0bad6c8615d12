"""Training, adapters on disk, and the evaluation."""

import json
import shutil
import subprocess
import sys
import time

import pytest
import tiny
import torch

from demo.lab import questions
from wordfold.base.errors import Refusal
from wordfold.evaluation import measure as evaluation
from wordfold.evaluation import report as eval_report
from wordfold.files.prompts import row_from
from wordfold.merging import store as adapter_store
from wordfold.model import hardware, kernels
from wordfold.training.student import differentiable

WORDS = tiny.STORY.split()
PROMPTS = [" ".join(WORDS[n % 5 :] + WORDS[: n % 7]) for n in range(16)]


@pytest.fixture(scope="module")
def training(tiny_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    (folder / "prompts.txt").write_text("\n".join(PROMPTS))
    command = [sys.executable, "-m", "demo.cli", "train", folder / "prompts.txt", "--steps", "96"]
    command += ["--model", tiny_folder, "--precision", "float32", "--device", "cpu", "--out"]
    subprocess.run([*command, folder / "whole"], check=True, capture_output=True)
    return folder, command


def test_the_loss_falls(training, tiny_folder):
    def mean_kl(adapter):
        service = tiny.serve(tiny_folder, adapter=adapter)
        settings = {"rule": "words", "max_new_tokens": 12}  # the same groups for both
        return sum(service.compare(p, settings).result()["agreement"]["kl"] for p in PROMPTS)

    assert mean_kl(str(training[0] / "whole")) < 0.9 * mean_kl("none")


def test_a_killed_run_ends_where_an_unbroken_one_does(training):
    folder, command = training
    with subprocess.Popen([*command, folder / "killed"], stderr=subprocess.DEVNULL) as child:
        while child.poll() is None and not (folder / "killed" / "state.pt").exists():
            time.sleep(0.02)
        child.kill()
    assert not list(folder.glob("killed/step-*"))
    resumed = subprocess.run([*command, folder / "killed"], check=True, capture_output=True)
    assert b"Resuming" in resumed.stderr
    whole, killed = (
        folder / run / "step-96" / "adapter.safetensors" for run in ("whole", "killed")
    )
    assert whole.read_bytes() == killed.read_bytes()


def test_a_time_budget_stops_early_and_another_run_is_not_overwritten(training, cli):
    folder, command = training
    status, out, _ = cli(*command[3:], folder / "brief", "--minutes", 0.001)
    assert status == 0 and out.strip().endswith("step-16")
    status, _, err = cli(*command[3:], folder / "brief", "--seed", 1)
    assert status == 2 and "different recipe" in err


def test_a_run_can_start_from_an_adapter(training, cli):
    folder, command = training
    further = (*command[3:], folder / "further", "--steps", 16)
    assert cli(*further, "--start", folder / "whole")[0] == 0
    first, second = (
        adapter_store.read_card(folder / run) for run in ("whole/step-96", "further/step-16")
    )
    assert second["started_from"] == first and second["sha256"] != first["sha256"]
    losses = [card["results"]["training_kl_bits_first"] for card in (first, second)]
    assert losses[1] < losses[0]  # on the same prompts
    status, _, err = cli(*further)
    assert status == 2 and "different starting adapter" in err


def test_questions_are_put_after_their_passage():
    passage = " ".join(
        f"The {name} ferry leaves the harbour at dawn and reaches the island before noon."
        for name in ("Anna", "Berta", "Clara", "Dora")
    )
    written = list(questions.questions([f"Question: Which is first?\nContext: {passage}", "Hi."]))
    assert len(written) == 2 and all(text.startswith(f"{passage}\n") for text in written)
    assert written[0].endswith("Which is first?")
    assert written[1].endswith("?") and all(w in passage for w in written[1][:-1].split()[-3:])


def test_packed_products_have_the_right_gradient():
    kernel = differentiable(hardware.choose_kernel("cpu", "auto"))
    weight, gradients = torch.randn(48, 32) / 6, []
    for product in (kernel.pack(weight, None), kernels.plain().pack(weight, None)):
        x = torch.ones(3, 32, requires_grad=True)
        product(x).sin().sum().backward()
        gradients.append(x.grad)
    assert torch.allclose(*gradients, atol=0.05)


def test_an_adapter_is_checked_before_use(training, tiny_folder, tmp_path, cli):
    for run in ("step-9", "step-10", "step-11"):
        shutil.copytree(training[0] / "whole" / "step-96", tmp_path / run)
    (tmp_path / "step-11" / "adapter.safetensors").write_bytes(b"cut")
    status, _, err = cli("groups", "the fox", "--model", tiny_folder, "--adapter", tmp_path)
    assert status == 0 and "step-10" in err
    with pytest.raises(Refusal, match="step-11 is damaged"):
        tiny.serve(tiny_folder, adapter=str(tmp_path / "step-11"))
    other = tiny.save(tiny.make_model("qwen3", seed=5, head_dim=16), tmp_path / "other")
    with pytest.raises(Refusal, match="step-9 was made for"):
        tiny.serve(other, adapter=str(tmp_path / "step-9"))
    (tmp_path / "step-9" / "adapter.json").write_text('{"format": 2}')
    with pytest.raises(Refusal, match="newer format"):
        tiny.serve(tiny_folder, adapter=str(tmp_path / "step-9"))


def test_the_shipped_adapters_are_small_and_whole():
    folders = sorted(adapter_store.SHIPPED.glob("*/"))
    assert [folder.name for folder in folders] == ["SmolLM2-135M-Instruct", "SmolLM2-360M-Instruct"]
    for folder in folders:
        assert adapter_store.read_card(folder)["base_model"].endswith(folder.name)
        assert sum(path.stat().st_size for path in folder.iterdir()) <= 25e6


def test_eval_reports_every_condition_and_resumes(training, tiny_folder, tmp_path, cli):
    rows = [json.dumps({"prompt": prompt, "answer": "e"}) for prompt in PROMPTS[:5]]
    (tmp_path / "dev.jsonl").write_text("\n".join(rows))
    command = ["eval", tmp_path / "dev.jsonl", "--model", tiny_folder, "--compression", 1.5]
    command += [
        "--adapter",
        training[0] / "whole",
        "--max-new-tokens",
        4,
        "--out",
        tmp_path / "out",
    ]
    report = json.loads(cli(*command, "--json")[1])
    by_name = {(row["rule"], row["merge"]): row for row in report["rows"]}
    assert len(by_name) == 9 and report["prompts"] == 5
    default = by_name["attention", "trained"]
    assert default["kl"]["low"] <= default["kl"]["value"] <= default["kl"]["high"]
    for control in (by_name["random", "trained"], by_name["attention", "dropping"]):
        assert control["ratio"] == default["ratio"] >= 1.5
        gap = control["kl"]["value"] - default["kl"]["value"]
        assert gap != 0 and control["kl_above_trained"]["value"] == pytest.approx(gap)
    kept = (tmp_path / "out").read_bytes()
    assert "| dropping" in cli(*command)[1] and (tmp_path / "out").read_bytes() == kept


def test_a_right_answer_contains_the_reference():
    assert evaluation.is_right("It was  the RED fox.", ["the red fox"])
    assert evaluation.is_right("$1,800.00 in all", ["1800"])
    assert not any(evaluation.is_right(text, ["18"]) for text in ("180", "0.18", "18.5", "118"))


def test_halves_keep_a_passage_together():
    rows = [row_from(n, f"Passage {n // 3}\n\nQuestion {n}") for n in range(60)]
    tune, report = (
        {r.line // 3 for r in evaluation.select(rows, h, None)} for h in ("tune", "report")
    )
    assert not tune & report and len(tune | report) == 20


def test_the_interval_of_a_coin():
    # 400 tosses: 0.5 ± 1.96 × 0.025. As 100 passages of four equal tosses, twice as wide.
    tosses = [n // 4 % 2 for n in range(400)]
    apart = eval_report.ratio_interval(tosses, [1] * 400, list(map(str, range(400))))
    together = eval_report.ratio_interval(tosses, [1] * 400, [str(n // 4) for n in range(400)])
    assert apart == pytest.approx({"value": 0.5, "low": 0.451, "high": 0.549}, abs=0.005)
    assert together == pytest.approx({"value": 0.5, "low": 0.402, "high": 0.598}, abs=0.01)
