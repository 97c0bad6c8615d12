"""Requests share the engine without touching each other."""

import threading
import weakref

import pytest
import tiny
import torch

from wordfold.base import limits
from wordfold.base.errors import Busy, WordfoldError
from wordfold.compare.service import Service
from wordfold.engine import loop as engine
from wordfold.schema.settings import DECODERS

SHORT = {"max_new_tokens": 12, "compression": 1.5}


def assert_same(one, other):
    for lane in ("standard", "grouped", "following"):
        assert tiny.column(one[lane]["steps"], "id") == tiny.column(other[lane]["steps"], "id")
        for name in ("entropy", "attention_entropy_diff"):
            expected = tiny.column(other[lane]["steps"], name)
            assert tiny.column(one[lane]["steps"], name) == pytest.approx(expected, abs=1e-4)
    assert one["agreement"]["kl_steps"] == pytest.approx(other["agreement"]["kl_steps"], abs=1e-4)


def alone(service, prompt, settings):
    return Service(service.folding, threaded=False).compare(prompt, settings).result()


@pytest.fixture
def batches(monkeypatch):
    """The number of rows in each step that the engine takes."""
    sizes, take_steps = [], engine.take_steps
    monkeypatch.setattr(engine, "take_steps", lambda s: sizes.append(len(s)) or take_steps(s))
    return sizes


@pytest.mark.parametrize("decoder", DECODERS)
def test_without_merging_the_answers_are_identical(decoder, small, batches):
    result = small.compare("Name a fruit.", SHORT | {"rule": "none", "decoder": decoder}).result()
    assert result["model"]["merge"] == "trained"
    assert result["standard"] == result["grouped"] and batches[-1] == 1
    assert result["agreement"]["kl"] == 0 and result["agreement"]["first_divergence"] is None
    assert set(result["agreement"]["entropy_diff"]) == {0}


def test_a_result_does_not_depend_on_its_batch(service, batches):
    asked = [
        (tiny.STORY[: 9 + 11 * n] * (1 + n), SHORT | {"decoder": DECODERS[n % 4], "seed": n})
        for n in range(8)
    ]
    tickets = []
    for prompt, settings in asked:
        tickets.append(service.compare(prompt, settings))
        service.engine.tick()
    together = [ticket.result() for ticket in tickets]
    assert max(batches) > 9
    for result, request in zip(together, asked, strict=True):
        assert_same(result, alone(service, *request))


def test_a_crowd_on_a_core_each_gets_the_same_results(service, monkeypatch):
    threads, take_steps, cores = set(), engine.take_steps, torch.get_num_threads()

    def note_thread(steps):
        threads.add((threading.current_thread().name, torch.get_num_threads()))
        return take_steps(steps)

    monkeypatch.setattr(engine, "take_steps", note_thread)
    asked = [
        (tiny.STORY[: 9 + 3 * n], SHORT | {"decoder": DECODERS[n % 4], "max_new_tokens": 20 + n})
        for n in range(2 * engine.CROWD)
    ]
    crowded = engine.Engine(two_cores=True)
    tickets = [crowded.submit(job) for job in [service.comparison(*each) for each in asked]]
    crowded.submit(service.comparison("the fox", {"max_new_tokens": 500})).cancel()
    together = [ticket.result() for ticket in tickets]
    assert threads == {("engine", 1), ("engine helper", 1), ("engine", cores)}
    for result, request in zip(together, asked, strict=True):
        assert_same(result, alone(service, *request))
    assert not crowded.running


def test_the_engine_starts_again_after_resting(service):
    def resting():
        return "engine" not in {thread.name for thread in threading.enumerate()}

    threaded = Service(service.folding)
    first = threaded.groups("the fox").result()
    tiny.wait_until(resting)
    assert threaded.groups("the fox").result() == first


@pytest.mark.parametrize("decoder", ["greedy", "sample", "entropy"])
def test_the_standard_lane_is_reused_and_marked(decoder, service, batches):
    first = service.compare(tiny.STORY, SHORT | {"decoder": decoder}).result()
    changed = SHORT | {"decoder": decoder, "rule": "words"}
    batches.clear()
    second = service.compare(tiny.STORY, changed).result()
    assert batches[-1] <= 2
    assert (first["timings"]["reused"], second["timings"]["reused"]) == ([], ["standard_prefill_s"])
    assert_same(second, alone(service, tiny.STORY, changed))
    other = service.compare(tiny.STORY, changed | {"repetition_penalty": 2}).result()
    assert other["timings"]["reused"] == []


def test_grouped_and_following_share_a_row_until_they_part(small, batches):
    prompt = "Please tell me the name of the capital of France, and one of the rivers in it."
    result = small.compare(prompt, {"max_new_tokens": 10}).result()
    parted = result["agreement"]["first_divergence"]
    assert parted != 0 and set(batches[:parted]) == {2}


def test_sampling_is_seeded_and_greedy_at_zero(service):
    def answer(**settings):
        return alone(service, tiny.STORY, SHORT | settings)["standard"]["token_ids"]

    hot = {"decoder": "sample", "temperature": 2}
    assert answer(decoder="sample", temperature=0) == answer()
    assert answer(**hot, seed=3) == answer(**hot, seed=3) != answer(**hot, seed=4)


def test_every_listed_end_token_ends_an_answer(service, tmp_path):
    third = alone(service, tiny.STORY, SHORT)["standard"]["token_ids"][2]
    model = tiny.make_model("qwen3", head_dim=16)
    model.generation_config.eos_token_id = [2, third]
    answer = tiny.serve(tiny.save(model, tmp_path)).compare(tiny.STORY, SHORT).result()["standard"]
    assert answer["stop"] == "end" and answer["token_ids"].index(third) == len(answer["steps"]) - 1


def test_a_long_prompt_does_not_stall_a_short_one(service):
    long, short = service.compare(tiny.STORY * 60, SHORT), service.compare("the fox", SHORT)
    short.result()
    assert not long.job.snapshot()["standard"]["steps"]


def test_cancelling_frees_the_rows_at_the_next_pass(service):
    ticket = service.compare(tiny.STORY, {"max_new_tokens": 500})
    while not isinstance(ticket.work, list):
        service.engine.tick()
    caches = [weakref.ref(step.cache) for step in ticket.work]
    ticket.cancel()
    service.engine.tick()
    assert not service.engine.running and not any(cache() for cache in caches)


def test_cancelling_ends_a_chunk_at_the_next_layer(service, monkeypatch):
    ticket, layers = service.compare(tiny.STORY, SHORT), service.folding.model.network.layers
    project, reached = layers[1].project, []
    monkeypatch.setattr(layers[1], "project", lambda *a: ticket.cancel() or project(*a))
    monkeypatch.setattr(layers[2], "project", reached.append)
    ticket.wait()
    assert str(ticket.outcome) == "Stopped." and not reached


def test_the_queue_and_the_cache_are_bounded(service, monkeypatch):
    monkeypatch.setattr(limits, "QUEUED_REQUESTS", 4)
    tickets = [service.compare(tiny.STORY, SHORT) for _ in range(4)]
    with pytest.raises(Busy, match="queue is full"):
        service.compare(tiny.STORY, SHORT)
    monkeypatch.setattr(limits, "CACHE_BYTES", 2 * tickets[0].job.cache_bytes)
    service.engine.tick()
    assert service.groups("the fox").result()["groups"]
    assert [service.engine.place(ticket) for ticket in tickets] == [0, 0, 1, 2]
    assert all(ticket.result()["agreement"] for ticket in tickets)


def test_running_out_of_memory_harms_no_other_request(service, monkeypatch):
    expected, take_steps = alone(service, "the fox", SHORT), engine.take_steps

    def fail_on_long_rows(steps):
        if any(step.cache.length > 40 for step in steps):
            raise torch.OutOfMemoryError("no room")
        return take_steps(steps)

    monkeypatch.setattr(engine, "take_steps", fail_on_long_rows)
    bystander, greedy = service.compare("the fox", SHORT), service.compare(tiny.STORY * 2, SHORT)
    with pytest.raises(WordfoldError, match="Out of memory"):
        greedy.result()
    assert_same(bystander.result(), expected)
    assert_same(service.compare("the fox", SHORT).result(), expected)


def test_damaged_weights_give_an_error_not_a_token(tmp_path):
    model = tiny.make_model("llama")
    model.model.norm.weight.data[0] = torch.nan
    with pytest.raises(WordfoldError, match="not finite"):
        tiny.serve(tiny.save(model, tmp_path)).compare("the fox").result()
