"""The command line."""

import io
import json
import sys

import pytest
import tiny

from wordfold.library import Result, Wordfold
from wordfold.schema.errors import WordfoldError


def test_run_and_groups_give_the_librarys_result(cli, tiny_folder, monkeypatch):
    flags = ("--model", tiny_folder, "--max-new-tokens", 3, "--groups", "2,1", "--raw")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a\nb")))
    result = json.loads(cli("run", "-", "--json", *flags)[1])
    expected = Wordfold(tiny_folder).compare("a\nb", max_new_tokens=3, groups=[2, 1], raw=True)
    assert result | {"timings": 0} == expected | {"timings": 0}
    assert list(json.loads(cli("groups", "a\nb", "--json", *flags)[1]))[-1] == "compression"
    _, out, _ = cli("run", "a\x1bb", "--verbose", *flags)
    assert "\x1b" not in out and "untrained" in out and "(estimate)" in out
    assert f"Parameters: {result['model']['parameters']:,}" in out and out.count(" std ") == 9


def test_explain_prints_a_mend_that_run_takes(cli, tiny_folder):
    flags = (tiny.STORY, "--model", tiny_folder, "--max-new-tokens", 6, "--compression", 2)
    out = cli("explain", *flags, "--verbose", "--protect", "cat", "--protect", "owl")[1]
    assert "A real change" in out or "A coin toss" in out
    assert "nearest: " in out and "unmerged: 'cat', 'owl'." in out
    assert "answers identical" in cli("run", *flags, *out.splitlines()[-1].split())[1]


def test_runs_are_pinned_and_saved_together(cli, tiny_folder, tmp_path):
    model = Wordfold(tiny_folder)
    one, other = (model.explain(tiny.STORY, max_new_tokens=2, merge=m) for m in ("trained", "drop"))
    one.save(tmp_path / "one.json")
    other.pin(one).save(tmp_path / "other.json")
    cli(
        "export",
        tmp_path / "one.json",
        "--pin",
        tmp_path / "other.json",
        "--out",
        tmp_path / "both.json",
    )
    assert Result.load(tmp_path / "both.json") == one.pin(other) == one | {"pinned": [other]}
    with pytest.raises(WordfoldError, match="At most 4"):
        one.pin(*[other] * 5)
    for damage in ({"explanation": other["explanation"] | {"splits": [999]}}, {"groups": []}):
        one.pin(Result(other | damage)).save(tmp_path / "bad.json")
        with pytest.raises(WordfoldError, match="damaged"):
            Result.load(tmp_path / "bad.json")


def test_batch_and_eval_ask_for_the_column_and_name_the_encoding(cli, tiny_folder, tmp_path):
    file = tmp_path / "form.csv"
    file.write_bytes("Schüler;Rätsel\r\nAnna;Warum schneit es im Winter?\r\n".encode("cp1252"))
    flags = ("--model", tiny_folder, "--max-new-tokens", 1)
    for command in (["batch", file], ["eval", file, "--only", "words"]):
        status, _, err = cli(*command, *flags)
        assert status == 2 and "--column one of 'Schüler', 'Rätsel'" in err
        status, _, err = cli(*command, *flags, "--column", "Rätsel")
        assert status == 0 and "read as cp1252, which gives 'Schüler'" in err
    result = json.loads(cli("batch", file, *flags, "--column", "B", "--encoding", "cp1251")[1])
    assert result["columns"] == {"Schьler": "Anna"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", " \n"], "prompt is empty"),
        (["run", "\udcff"], "not valid Unicode"),
        (["run", "x" * 100_001], "100,001 characters"),
        (["run", "a", "--compression", "nan"], "compression must be"),
        (["run", "a", "--top-k", "1.5"], "--top-k"),
        (["run", "a", "--rule", "best"], "rule must be one of"),
        (["run", "a", "--colour"], "--colour"),
        (["run", "a", "--device", "abacus"], "no device"),
        (["run", "a", "--model", "./nowhere"], "no model folder"),
        (["batch", "nowhere.csv"], "Can't read"),
        (["export"], "either a saved RESULT"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_refusal_is_one_line(cli, arguments, cause):
    status, out, err = cli(*arguments)
    assert (status, out, err.count("\n")) == (2, "", 1) and cause in err
