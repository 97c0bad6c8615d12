import json

import pytest
import tiny

from wordfold.compare import evaluation
from wordfold.compare.comparison import Comparison
from wordfold.io.prompts.rows import row_from

WORDS = tiny.STORY.split()
PROMPTS = [" ".join(WORDS[n:]) for n in range(4)]


def test_eval_reports_every_condition_and_resumes(tiny_adapter, tiny_folder, tmp_path, cli):
    rows = [json.dumps({"prompt": prompt, "answer": "e"}) for prompt in PROMPTS]
    (tmp_path / "dev.jsonl").write_text("\n".join(rows))
    command = ["eval", tmp_path / "dev.jsonl", "--model", tiny_folder, "--adapter", tiny_adapter]
    command += ["--compression", 1.5, "--max-new-tokens", 4, "--out", tmp_path / "out"]
    report = json.loads(cli(*command, "--json")[1])
    by_name = {(row["rule"], row["merge"]): row for row in report["rows"]}
    assert len(by_name) == 10 and report["prompts"] == 4
    default = by_name["learned", "trained"]
    assert default["kl"]["low"] <= default["kl"]["value"] <= default["kl"]["high"]
    for control in (by_name["random", "trained"], by_name["learned", "drop"]):
        assert control["ratio"] == default["ratio"] >= 1.5
        gap = control["kl"]["value"] - default["kl"]["value"]
        assert gap != 0 and control["kl_above_trained"]["value"] == pytest.approx(gap)
    kept = (tmp_path / "out").read_bytes()
    assert "| drop" in cli(*command)[1] and (tmp_path / "out").read_bytes() == kept


def test_eval_counts_what_is_done_and_keeps_precisions_apart(tiny_folder, tmp_path, cli):
    (tmp_path / "dev.txt").write_text("\n".join(PROMPTS))
    command = ["eval", tmp_path / "dev.txt", "--model", tiny_folder, "--only", "words", "--json"]
    command += ["--max-new-tokens", 4]
    cli(*command, "--out", tmp_path / "out", "--limit", 3)
    assert "Measured 3 of 4" in cli(*command, "--out", tmp_path / "out")[2]
    command += ["--precision", "bfloat16"]
    _, resumed, said = cli(*command, "--out", tmp_path / "out")
    assert "Measured 0 of 4" in said
    [row], [fresh] = json.loads(resumed)["rows"], json.loads(cli(*command)[1])["rows"]
    assert row["kl"] == pytest.approx(fresh["kl"], abs=1e-6)


@pytest.mark.parametrize(
    ("ending", "switch", "length"), [("<think>", False, 1024), ("", True, 64), ("", False, 64)]
)
def test_only_a_model_that_really_thinks_gets_room_to(
    ending, switch, length, reference, tmp_path, monkeypatch
):
    service = tiny.serve(
        tiny.save(reference, tmp_path, template="{{ messages[0].content }} " + ending)
    )
    asked = []

    def note(fold):
        asked.append(fold.settings.max_new_tokens)
        return Comparison(fold.with_settings({"max_new_tokens": 1}))

    monkeypatch.setattr(evaluation, "Comparison", note)
    rows = [row_from(1, {"prompt": tiny.STORY, "settings": {"thinking": switch}})]
    wanted = [evaluation.Condition("words", "untrained", None)]
    evaluation.measure(service, rows, wanted, None, None, print)
    assert set(asked) == {length}
