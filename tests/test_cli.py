"""The command line, batch runs, and loading faults."""

import csv
import io
import json
import shutil
import subprocess
import sys

import httpx
import pytest
import tiny
from huggingface_hub import errors

from demo import Wordfold
from wordfold.model import hub

MESSY = 'Week 3;\r\n\r\nId;PROMPT\r\n1;"the\r\nfox"\r\n;\r\n2;\r\n3;=1+1\r\n4;a lazy dog\r\n'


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


def hub_error(kind, status):
    response = httpx.Response(status, request=httpx.Request("GET", "http://127.0.0.1"))
    return kind("no", response=response)


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        (hub_error(errors.GatedRepoError, 403), "accept its terms"),
        (hub_error(errors.RepositoryNotFoundError, 404), "Unknown model"),
        (httpx.ConnectError("no route"), "Connect to the network"),
    ],
)
def test_a_failed_download_says_what_to_do(error, advice, cli, monkeypatch):
    def download(name, local_files_only=False, **_):
        raise errors.LocalEntryNotFoundError("not cached") if local_files_only else error

    monkeypatch.setattr(hub, "snapshot_download", download)
    status, _, err = cli("run", "a", "--model", "some/model")
    assert status == 2 and advice in err and err.count("\n") == 1


def test_a_cached_model_needs_no_network(small, monkeypatch):
    monkeypatch.setattr(hub, "_download", None)
    assert (hub.find_model(tiny.SMALL, print) / "model.safetensors").exists()


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "tokenizer.json"])
def test_a_half_downloaded_file_says_what_to_do(name, cli, tiny_folder, tmp_path):
    path = shutil.copytree(tiny_folder, tmp_path / "copy") / name
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    status, _, err = cli("run", "a", "--model", path.parent)
    assert status == 2 and "download the model again" in err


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
    assert results[1].keys() == {"error", "line"} and results[1]["line"] == 7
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


def test_bench_prints_ratios_and_the_limit(cli, tiny_folder):
    works = ("one", "decode", "class", "groups", "kl")
    flags = ("--model", tiny_folder, "--repeats", 1, "--visitors", 2, "--only", *works)
    status, out, _ = cli("bench", *flags)
    assert status == 0
    for expected in ("transformers serial", "transformers batched", "llama.cpp Q8_0", "Limit: "):
        assert expected in out


def test_the_core_imports_no_page_library():
    code = "import sys, wordfold.compare.service\n"
    code += "sys.exit(bool({'gradio', 'plotly'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
