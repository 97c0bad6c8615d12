"""The benchmark runs and names its peers."""

import json
import shutil

import pytest
import tiny


@pytest.mark.slow
def test_bench_prints_ratios_drafts_and_the_limit(cli, tiny_folder, tmp_path):
    (tmp_path / "asked.txt").write_text("the old fox\n")
    works = ("one", "questions", "regroup", "step", "class", "groups", "explain", "kl")
    flags = (
        "--model",
        tiny_folder,
        "--repeats",
        1,
        "--visitors",
        2,
        "--only",
        "cache",
        "document",
        "crowd",
        *("transformers", "batch", "file", "opening"),
        *works,
    )
    status, out, _ = cli("bench", *flags, "--questions", tmp_path / "asked.txt")
    assert status == 0
    for expected in (
        "transformers serial",
        "transformers batched",
        "questions from asked.txt",
        "drafts accepted",
        "products alone",
        "with folding",
        "the second question",
        "absent: WORDFOLD_KVPRESS_PYTHON",
        "each row reads its own",
        "questions of the opening text",
        "explanation",
        "reading the weights once",
        "A new compression of the cache",
        "the middle first token",
        "the peak of tensor memory",
    ):
        assert expected in out


def decoding(cli, folder):
    status, out, _ = cli("bench", "--model", folder, "--repeats", 1, "--only", "decode", "--json")
    assert status == 0
    return json.loads(out)["works"]["decode"]


@pytest.mark.skipif(not shutil.which("llama-batched-bench"), reason="llama.cpp is not installed")
def test_llama_cpp_is_timed_where_it_is_installed(cli, tmp_path):
    model = tiny.make_model("qwen3", head_dim=32, intermediate_size=64)
    work = decoding(cli, tiny.save(model, tmp_path))
    assert not work["absent"] and work["timed"]["llama.cpp Q8_0"]["median"] > 0


def test_llama_cpp_is_named_as_absent_and_given_no_figure(cli, tiny_folder, monkeypatch):
    monkeypatch.setenv("PATH", "")
    work = decoding(cli, tiny_folder)
    assert work["absent"] == {"llama.cpp Q8_0": "llama-batched-bench is not on the PATH"}
    assert list(work["timed"]) == ["Wordfold"]
