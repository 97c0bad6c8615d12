"""The cache fold through the core, on tiny models."""

import gc
import json
from itertools import chain

import pytest
import tiny
import torch

from wordfold import Wordfold
from wordfold.compare.batch import sweep_settings
from wordfold.engine import runner
from wordfold.io.results import make_link, open_link, open_result, with_pinned
from wordfold.model import passes
from wordfold.model.attention import PaddedDecode
from wordfold.model.cache import KVCache
from wordfold.schema import limits
from wordfold.schema.errors import Refusal
from wordfold.schema.settings import Settings

PROMPT = tiny.STORY * 3
CACHE = {"fold": "cache", "max_new_tokens": 8}
CHAT = [
    {"role": "system", "content": "Ada sleeps."},
    {"role": "user", "content": tiny.STORY},
    {"role": "assistant", "content": "the fox"},
    {"role": "user", "content": "and then"},
]


def heads_of(result):
    return list(chain(*result["cache"]["groups"]))


@pytest.mark.parametrize(("rule", "merge"), tiny.CACHE_METHODS)
def test_the_bytes_are_those_of_the_groups_and_the_standard_answer_is_untouched(
    rule, merge, service
):
    result = tiny.alone(service, CHAT, CACHE | {"rule": rule, "merge": merge})
    tokens, slot = len(result["tokens"]), 2 * 16 * 4 + (4 if merge == "trained" else 0)
    assert [sum(sizes) for sizes in heads_of(result)] == [tokens] * 6
    assert result["grouped"]["cache_bytes"] == slot * sum(map(len, heads_of(result)))
    ratio = result["standard"]["cache_bytes"] / result["grouped"]["cache_bytes"]
    assert 4 <= ratio == pytest.approx(result["compression"]["ratio"])
    assert result["agreement"]["kl"] > 0 == result["agreement"]["kl_steps"][0]
    usual = tiny.alone(service, CHAT, {"max_new_tokens": 8})
    assert result["standard"]["token_ids"] == usual["standard"]["token_ids"]


@pytest.mark.parametrize(
    "nothing", [{"compression": 1}, {"rule": "none"}, {"protect": PROMPT[:-1]}]
)
def test_folding_nothing_changes_nothing(nothing, service):
    result = tiny.alone(service, PROMPT[:-1], CACHE | {"raw": True} | nothing)
    assert result["agreement"]["kl"] == 0 and result["compression"]["ratio"] == 1
    assert result["grouped"]["cache_bytes"] == result["standard"]["cache_bytes"]


@pytest.mark.parametrize("prompt", ["a", "a b", "a b c d"])
def test_a_prompt_too_short_for_its_compression_says_so(prompt, service):
    result = tiny.alone(service, prompt, CACHE | {"raw": True, "compression": 16})
    assert "short of the 16×" in result["notes"][-1]


def test_protected_text_stands_alone_in_every_head_even_in_an_earlier_turn(service):
    result = service.groups(CHAT, CACHE | {"protect": "Ada", "compression": 8}).result()
    first = next(i for i, token in enumerate(result["tokens"]) if token["text"] == "A")
    for sizes in heads_of(result):
        assert set(range(first, first + 4)) <= set(torch.tensor(sizes).cumsum(0).tolist())


@pytest.mark.parametrize("more", [{}, {"protect": "fox"}, {"unfold": [[1, 1, 5, 60]]}])
def test_no_more_is_held_than_was_admitted_and_less_than_the_input_fold_asks(
    more, service, monkeypatch
):
    def held():
        caches = [each for each in gc.get_objects() if type(each) is KVCache]
        own = [cache for cache in caches if cache.capacity == job.fold.capacity]
        return sum(c.store.nbytes + (0 if c.biases is None else c.biases.nbytes) for c in own)

    job, seen, decode = service.comparison(PROMPT, CACHE | more), [], runner.decode_steps
    gc.collect()
    monkeypatch.setattr(runner, "decode_steps", lambda *a: seen.append(held()) or decode(*a))
    service.engine.submit(job).result()
    usual = service.comparison(PROMPT, {"max_new_tokens": 8})
    assert max(seen) <= job.cache_bytes < 0.8 * usual.cache_bytes
    service.reuse.shrink_to(0)
    assert held() == 0


@pytest.mark.parametrize("decoder", ["greedy", "sample", "entropy", "entropy-original"])
def test_each_decoder_gives_the_same_in_a_crowd_again_and_by_the_gpus_way(
    decoder, service, monkeypatch
):
    asked = [(PROMPT, CACHE | {"decoder": decoder}), (CHAT, CACHE | {"merge": "drop"})]
    asked += [(PROMPT, {"max_new_tokens": 8})]
    expected = [tiny.alone(service, *request) for request in asked]
    for way in (passes.CompiledDecode, PaddedDecode):
        monkeypatch.setattr(passes, "CompiledDecode", way)
        for future, result in zip([service.compare(*a) for a in asked], expected, strict=True):
            tiny.assert_same(future.result(), result)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        *((CACHE | {"rule": rule}, f"rule {rule}") for rule in ("words", "attention", "relations")),
        (CACHE | {"merge": "untrained"}, "merge untrained"),
        (CACHE | {"max_group": 8}, "max_group"),
        (CACHE | {"groups": [1]}, "groups"),
        (CACHE | {"compression": 17}, "compression"),
        (CACHE | {"unfold": [[3, 0, 0, 2]]}, "unfold"),
        (CACHE | {"unfold": [[0, 0, 2, 9000]]}, "unfold"),
        (CACHE | {"unfold": [0, 0, 1, 2]}, "unfold"),
        ({"compression": 5}, "compression"),
        ({"rule": "snapkv"}, "rule snapkv"),
        ({"unfold": [[0, 0, 0, 2]]}, "unfold"),
        ({"fold": "both"}, "fold"),
    ],
)
def test_what_has_no_meaning_is_refused_by_name(settings, named, service):
    with pytest.raises(Refusal, match=f"^{named} "):
        service.compare(PROMPT, settings)


@pytest.mark.parametrize(
    "more", [{}, {"merge": "drop"}, {"decoder": "sample"}, {"decoder": "entropy"}]
)
def test_a_mend_restores_the_answer_and_names_what_it_unfolds(more, service):
    settings = CACHE | {"compression": 8} | more
    result = service.explain(PROMPT, settings).result()
    explanation = result["explanation"]
    assert result["agreement"]["first_divergence"] is not None
    mended = tiny.alone(service, PROMPT, settings | {"unfold": explanation["mend"]})
    assert mended["grouped"]["token_ids"] == result["standard"]["token_ids"]
    assert explanation["cache_bytes"] == mended["grouped"]["cache_bytes"]
    for stretch, place in zip(explanation["stretches"], explanation["mend"], strict=True):
        assert [stretch[key] for key in ("layer", "head", "start", "stop")] == place
        assert stretch["text"] == "".join(t["text"] for t in result["tokens"][place[2] : place[3]])
    assert open_result(json.dumps(result).encode(), "it") == result


def test_a_sweep_reads_the_prompt_once(service, monkeypatch):
    chunks, prefill = [], runner.prefill_chunk
    swept = sweep_settings(Settings.parse(CACHE | {"raw": True}), service.folding)
    expected = [tiny.alone(service, tiny.STORY, each) for each in swept[::7]]
    monkeypatch.setattr(runner, "prefill_chunk", lambda *a: chunks.append(1) or prefill(*a))
    keeping = service.keeping_prompts()
    for settings, result in zip(swept[::7], expected, strict=True):
        tiny.assert_same(keeping.compare(tiny.STORY, settings).result(), result)
    assert len(chunks) == 1


def test_the_longest_result_saves_and_reopens_with_pins_and_as_a_link(service):
    prompt = "~" * 4096
    result = tiny.alone(service, prompt, CACHE | {"raw": True, "max_new_tokens": 2})
    saved = json.dumps(with_pinned(result, [result]))
    assert len(result["tokens"]) == 4096 and open_result(saved.encode(), "it") == json.loads(saved)
    assert open_link(make_link(prompt, result["settings"]))["settings"] == result["settings"]
    result["cache"]["groups"][1][0].pop()
    with pytest.raises(Refusal, match="a head's groups"):
        open_result(json.dumps(result).encode(), "it")


def test_the_commands(tiny_folder, tmp_path, cli):
    flags = ["--model", tiny_folder, "--fold", "cache", "--max-new-tokens", 8]
    assert "smaller cache" in cli("groups", PROMPT, *flags)[1]
    mend = cli("explain", PROMPT, *flags, "--compression", 8)[1].splitlines()[-1].split()
    assert "answers identical" in cli("run", PROMPT, *flags, "--compression", 8, *mend)[1]
    (tmp_path / "a.csv").write_text(f"prompt,answer,compression,fold\n{PROMPT[:40]},dog,6,3\n")
    batch = ["batch", tmp_path / "a.csv", *flags, "--out", tmp_path / "out.jsonl"]
    assert cli(*batch)[0] == 0 and "Carrying on" in cli(*batch)[2]
    row = json.loads((tmp_path / "out.jsonl").read_text())
    assert row["compression"]["ratio"] >= 6 and "right" in row["grouped"]


def test_evaluate_gives_evals_rows_flat(tiny_folder, tmp_path, cli):
    prompts = [{"prompt": PROMPT[n:], "answer": "dog"} for n in range(3)]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, prompts)))
    flags = ["--model", tiny_folder, "--fold", "cache", "--compression", 4, "--max-new-tokens", 4]
    printed = json.loads(cli("eval", tmp_path / "a.jsonl", *flags, "--json")[1])["rows"]
    model = Wordfold(tiny_folder)
    rows = model.evaluate(prompts, fold="cache", compression=4, max_new_tokens=4)
    methods = {(row["rule"], row["merge"]) for row in rows}
    assert methods == {*tiny.CACHE_METHODS, ("kvzip", "drop")}
    for row, same in zip(rows, printed, strict=True):
        assert row["kl_high"] == pytest.approx(same["kl"]["high"], abs=1e-5)
        assert 4 <= row["ratio"] == row["cache_ratio"] < 4.3
        assert not any(isinstance(value, dict | list) for value in row.values())
    [row] = model.evaluate([PROMPT], only="random", compression=2, max_new_tokens=2)
    assert 1 < row["cache_ratio"] < row["ratio"] and row["kept"] is None
    with pytest.raises(Refusal, match="Prompt 1 has the key 'context'"):
        model.evaluate([{"prompt": "Who?", "context": "Ada."}])


def test_a_new_compression_reads_nothing_again_for_that_visitor_alone(service, rows_read):
    ada, eight = service.for_visitor("Ada"), CACHE | {"compression": 8}
    ada.groups(PROMPT, CACHE).result()
    rows_read.clear()
    ada.compare(PROMPT, CACHE).result()
    again = ada.compare(PROMPT, eight).result()
    assert not rows_read
    afresh = service.for_visitor("Bo").compare(PROMPT, eight).result()
    assert rows_read and not afresh["timings"]["reused"]
    assert again["cache"] == afresh["cache"]
    assert again["grouped"]["token_ids"] == afresh["grouped"]["token_ids"]
    assert again["agreement"]["kl"] == pytest.approx(afresh["agreement"]["kl"], abs=1e-5)


def test_a_kept_reading_goes_before_any_request_waits(service, rows_read, monkeypatch):
    ada, bo = service.for_visitor("Ada"), service.for_visitor("Bo")
    ada.compare(PROMPT, CACHE).result()
    monkeypatch.setattr(limits, "CACHE_BYTES", bo.comparison(tiny.STORY).cache_bytes + 1)
    bo.compare(tiny.STORY).result()
    rows_read.clear()
    ada.compare(PROMPT, CACHE).result()
    assert rows_read


def test_the_first_token_and_the_drift_come_before_the_answers_end(service):
    settings = CACHE | {"compression": 16, "max_new_tokens": 30}
    future, seen = service.compare(PROMPT, settings), []
    while not (so_far := future.job.snapshot()) or so_far.first is None:
        service.engine.tick()
    assert not so_far.steps["standard"]
    assert future.result()["standard"]["text"].startswith(so_far.first)

    future = service.compare(PROMPT, settings | {"compression": 15})
    while not future.finished.is_set():
        service.engine.tick()
        seen.append(future.job.snapshot())
    early = next(each for each in seen if each and each.drift is not None)
    assert early.drift == future.result()["agreement"]["kl"]
    assert len(early.steps["grouped"]) < len(future.result()["grouped"]["steps"])


def test_the_library_adds_every_heads_attention_and_a_misfit_is_refused(tiny_folder):
    model = Wordfold(tiny_folder, device="cpu")
    result = model.with_heads(model.compare(CHAT, **CACHE))
    assert open_result(json.dumps(result).encode(), "r.json")["overview"] == result["overview"]
    for name, misfit in (("overview", {"block": 1}), ("cache", {"shown": [0, 9]})):
        with pytest.raises(Refusal, match="is damaged"):
            open_result(json.dumps(result | {name: result[name] | misfit}).encode(), "r.json")
