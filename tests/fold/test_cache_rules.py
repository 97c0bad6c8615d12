"""A registered rule of the cache fold, wherever a built-in one works."""

import json
from itertools import accumulate

import httpx
import pytest
import tiny
import torch

import wordfold
from wordfold.compare.batch import sweep_settings
from wordfold.schema.errors import Refusal
from wordfold.schema.settings import Settings

PROMPT = tiny.STORY * 3
ASKED = {"fold": "cache", "rule": "key-norm", "max_new_tokens": 4}


@pytest.fixture(autouse=True)
def key_norm(own_methods):
    @wordfold.register_cache_rule("key-norm", "keeps the shortest keys")
    def key_norm(heads):
        return -heads.keys.norm(dim=-1)


def kept_in(result):
    heads = [sizes for layer in result["cache"]["groups"] for sizes in layer]
    return [[end - 1 for end in accumulate(sizes)] for sizes in heads]


def test_each_head_keeps_its_best_tokens_and_the_last_here_and_in_transformers(service, reference):
    result = service.compare(PROMPT, ASKED).result()
    ids = torch.tensor([tiny.ids_of(result)])
    last = ids.shape[1] - 1
    keys = torch.cat([layer.keys[0] for layer in reference(ids).cache.layers])
    norms = keys[:, :last].norm(dim=-1)
    shortest = norms.sort().values[:, : ids.shape[1] // 4 - 1]
    for own, (*kept, final), wanted in zip(norms, kept_in(result), shortest, strict=True):
        assert final == last and torch.allclose(own[kept].sort().values, wanted)
    assert result["chosen_by"] == "The rule key-norm chose: it keeps the shortest keys."
    assert (result["model"]["merge"], result["cache"]["forecaster"]) == ("drop", None)

    with wordfold.folded_cache(reference, rule="key-norm") as saving:
        reference(ids)
    assert saving.folded_bytes == result["grouped"]["cache_bytes"]


def test_it_reaches_the_commands_eval_and_the_sweep(tiny_folder, service, cli, tmp_path):
    flags = ["--fold", "cache", "--model", tiny_folder, "--max-new-tokens", 2, "--json"]
    explained = json.loads(cli("explain", PROMPT, "--rule", "key-norm", *flags)[1])
    assert explained["settings"]["rule"] == "key-norm" and "explanation" in explained
    (tmp_path / "a.txt").write_text(PROMPT)
    report = json.loads(cli("eval", tmp_path / "a.txt", "--only", "key-norm", *flags)[1])
    assert [(row["rule"], row["merge"]) for row in report["rows"]] == [("key-norm", "drop")] * 3
    swept = sweep_settings(Settings.parse(ASKED), service.folding)
    assert {"key-norm", "learned"} < {each["rule"] for each in swept}


@pytest.mark.slow
def test_it_reaches_the_api_and_the_pages_controls(tiny_server):
    with httpx.Client(base_url=tiny_server(), trust_env=False, timeout=60) as client:
        assert "key-norm: keeps the shortest keys" in client.get("config").text
        result = client.post("groups", json={"prompt": PROMPT, "settings": ASKED}).json()
    assert "key-norm" in result["chosen_by"]


def test_its_result_opens_where_it_is_not_registered(tiny_folder, tmp_path, monkeypatch):
    result = wordfold.Wordfold(tiny_folder, device="cpu").compare(PROMPT, **ASKED)
    result.save(tmp_path / "result.json")
    monkeypatch.undo()
    assert wordfold.Result.load(tmp_path / "result.json") == result


def test_a_rule_is_refused_under_the_other_fold():
    wordfold.register_rule("short", "joins short tokens")(lambda pairs: None)
    with pytest.raises(Refusal, match="is input. Leave it out, or set fold to document or cache"):
        Settings.parse({"rule": "key-norm"})
    with pytest.raises(Refusal, match="when fold is cache. Leave it out, or set fold to input"):
        Settings.parse({"rule": "short", "fold": "cache"})
    with pytest.raises(Refusal, match="pick another name"):
        wordfold.register_cache_rule("attention", "takes a name of ours")(lambda heads: None)


@pytest.mark.parametrize(
    ("rule", "why"),
    [
        (lambda heads: heads.keys, r"of shape \[6, \d+\], and not \[6, \d+, 16\]"),
        (lambda heads: None, "and not None"),
        (lambda heads: heads.positions * torch.nan, "NaN"),
        (lambda heads: heads.needs, '"forecaster" in its uses'),
        (lambda heads: heads.repetition, '"repetition" in its uses'),
    ],
)
def test_a_rule_that_answers_amiss_is_told_how(rule, why, service):
    wordfold.register_cache_rule("key-norm", "is amiss")(rule)
    with pytest.raises(Refusal, match=why):
        service.groups(PROMPT, ASKED).result()


@pytest.mark.parametrize(("compression", "sinks"), [(4, 4), (16, 2)])
def test_streaming_keeps_the_sinks_and_a_window(compression, sinks, service):
    asked = {"fold": "cache", "rule": "streaming", "compression": compression, "raw": True}
    result = service.groups("x" * 48, asked).result()
    window = 48 // compression - sinks
    assert kept_in(result) == [[*range(sinks), *range(48 - window, 48)]] * 6
