"""The benchmark runs and names its peers."""

import pytest


@pytest.mark.slow
def test_bench_prints_ratios_and_the_limit(cli, tiny_folder):
    works = ("one", "decode", "class", "groups", "explain", "kl")
    flags = ("--model", tiny_folder, "--repeats", 1, "--visitors", 2, "--only", *works)
    status, out, _ = cli("bench", *flags)
    assert status == 0
    for expected in (
        "transformers serial",
        "transformers batched",
        "llama.cpp Q8_0",
        "explanation",
        "Limit: ",
    ):
        assert expected in out
