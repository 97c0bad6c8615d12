"""A file of prompts runs to its end, and carries on after a kill."""

import csv
import json

import pytest

MESSY = 'Week 3;\r\n\r\nId;PROMPT\r\n1;"the\r\nfox"\r\n;\r\n2;\r\n3;=1+1\r\n4;a lazy dog\r\n'


@pytest.fixture
def batch(cli, tiny_folder, tmp_path):
    (tmp_path / "in.csv").write_bytes(MESSY.encode("utf-16"))
    flags = ("--model", tiny_folder, "--max-new-tokens", 3, "--out", tmp_path / "out.jsonl")
    return lambda *more: cli("batch", tmp_path / "in.csv", *flags, *more)


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_a_messy_export_runs_to_the_end(batch, tmp_path):
    assert batch("--summary", tmp_path / "summary.csv")[0] == 1
    results = records(tmp_path / "out.jsonl")
    assert [r.get("prompt") for r in results] == ["the\nfox", None, "=1+1", "a lazy dog"]
    assert results[1].keys() == {"error", "line", "columns"} and results[1]["line"] == 6
    with (tmp_path / "summary.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["prompt"] for row in csv.DictReader(file)][2] == "'=1+1"


def test_a_torn_file_is_carried_on_and_a_mended_row_is_run(batch, tmp_path):
    out = tmp_path / "out.jsonl"
    batch()
    lines = out.read_bytes().splitlines(keepends=True)
    out.write_bytes(b"".join(lines[:2]) + lines[2][:99])
    assert batch()[0] == 1
    assert out.read_bytes().startswith(b"".join(lines[:2])) and len(records(out)) == 4
    (tmp_path / "in.csv").write_bytes(MESSY.replace("2;", "2;mended").encode())
    assert batch()[0] == 0
    assert out.read_bytes().startswith(lines[0]) and records(out)[1]["prompt"] == "mended"


def test_other_results_are_never_overwritten(batch, tmp_path):
    out = tmp_path / "out.jsonl"
    batch()
    for kept in (out.read_bytes(), b"my notes", b'{"format": 1}\n'):
        out.write_bytes(kept)
        status, _, err = batch("--rule", "words")
        assert status == 2 and "never overwritten" in err and out.read_bytes() == kept
    assert batch("--summary", tmp_path / "in.csv")[0] == 2


def test_a_run_that_counted_lines_of_text_is_carried_on(batch, tmp_path):
    out = tmp_path / "out.jsonl"
    batch()
    whole = records(out)
    stored = [record | {"line": line} for record, line in zip(whole, (4, 7, 8), strict=False)]
    for record in stored:
        del record["columns"]
    out.write_text("".join(json.dumps(record) + "\n" for record in stored))
    for _ in range(2):  # the second time, the summary is already there
        assert batch("--summary", tmp_path / "summary.csv")[0] == 1
    assert records(out)[:3] == whole[:3] and records(out)[3]["line"] == 8
    with (tmp_path / "summary.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["Id"] for row in csv.DictReader(file)] == ["1", "2", "3", "4"]
