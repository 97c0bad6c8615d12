"""Drafts save passes, and never change an answer."""

import math
from types import SimpleNamespace

import pytest
import tiny
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny import alone, assert_same

from wordfold.compare.service import Service
from wordfold.decode.prompt_lookup import PromptLookup
from wordfold.engine import runner
from wordfold.engine.runner import trimmed
from wordfold.kernels import linear
from wordfold.model.attention import Step
from wordfold.schema.registry import DECODERS, register_decoder

LONG = {"max_new_tokens": 40, "compression": 1.5}


def drafted(drafter, answer):
    return [token for token, _ in drafter.draft(answer)]


def test_a_quotation_is_continued_from_its_longest_match():
    drafter = PromptLookup([1, 2, 3, 4, 5, 9, 2, 7])
    assert drafted(drafter, [1, 2])[:3] == [3, 4, 5]
    assert drafted(drafter, [8, 2]) == [7] and drafted(drafter, [8]) == []
    assert drafted(PromptLookup([1, 2], answers=[[20, 21, 22]]), [20]) == [21, 22]


def test_drafting_stops_when_guesses_keep_failing_and_starts_again_when_they_hold():
    drafter, answer = PromptLookup([0, 1]), []

    def write(tokens):
        for token in tokens:
            answer.append(token)
            drafter.note(answer)
        return drafted(drafter, answer)

    assert write([0]) == [1, 0]
    assert write(token for n in range(100, 140) for token in (n, 0)) == []
    assert write([5, 6, 7] * 4)[:4] == [5, 6, 7, 5]


def offered(known, acceptance=()):
    cache = SimpleNamespace(length=9, network=SimpleNamespace(kernel=linear.FBGEMM, device="cpu"))
    return Step(cache, 9, 9, [1] * (known + len(acceptance)), acceptance)


def test_the_fuller_a_batch_the_surer_a_draft_must_be():
    def read(steps):
        return len(trimmed([offered(1, (0.9, 0.5, 0.2, 0.1))] * steps, steps)[0].tokens) - 1

    assert [read(steps) for steps in (1, 3, 20, 90)] == [3, 2, 1, 0]


def test_known_tokens_fill_a_chunk_but_do_not_hold_up_anothers_answer():
    def read(jobs):
        return [len(step.tokens) for step in trimmed([offered(100)] * 3, jobs)]

    assert read(jobs=1) == [100, 30, 1] and read(jobs=2) == [11, 1, 1]


def one_step_a_token(service, prompt, settings):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            runner,
            "trimmed",
            lambda steps, jobs: [
                Step(s.cache, s.start, s.position, s.tokens[:1], trial=s.trial) for s in steps
            ],
        )
        return alone(service, prompt, settings)


@pytest.fixture(scope="module")
def with_adapter(tiny_folder, tiny_adapter):
    return tiny.serve(tiny_folder, adapter=tiny_adapter)


@settings(max_examples=20)
@given(
    decoder=st.sampled_from(list(DECODERS)),
    compression=st.sampled_from([1, 1.02, 1.1, 2]),
    seed=st.integers(0, 99),
    rng=st.randoms(use_true_random=True),
)
def test_no_draft_good_or_bad_changes_a_result(with_adapter, decoder, compression, seed, rng):
    asked = LONG | {"decoder": decoder, "compression": compression, "seed": seed}
    expected = one_step_a_token(with_adapter, tiny.STORY, asked)
    answers = [expected[lane]["token_ids"] for lane in ("standard", "grouped")]

    def draft(self, so_far):
        """Of either answer, now and then with a slip, so that the lanes run at odd paces."""
        for token in rng.choice(answers)[len(so_far) :][: rng.randrange(9)]:
            yield (token if rng.random() < 0.9 else 7), 0.99

    service = Service(with_adapter.folding, threaded=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(PromptLookup, "draft", draft)
        fresh, again = (service.compare(tiny.STORY, asked).result() for _ in range(2))
    for result in (fresh, again):
        assert_same(result, expected)
        assert result["agreement"].keys() == expected["agreement"].keys()
        assert result["grouped"].get("score") == pytest.approx(expected["grouped"].get("score"))


def test_a_decoder_is_asked_once_for_each_step_and_never_about_a_draft(service, own_methods):
    asked = []

    @register_decoder("round", "goes round three tokens")
    def go_round(turn):
        asked.append(tuple(turn.written))
        return 10 + len(turn.written) % 3

    result = service.compare(tiny.STORY, LONG | {"decoder": "round"}).result()
    answer, counts = result["standard"]["token_ids"], result["timings"]["decoding"]
    assert sorted(asked) == sorted(2 * [tuple(answer[:n]) for n in range(40)])
    assert counts["passes"] < 15 and 50 < counts["drafts_kept"] <= counts["drafts"]


def test_a_known_answer_is_followed_in_one_pass(service, own_methods, batches):
    register_decoder("counting", "never repeats", uses=())(lambda turn: 10 + len(turn.written))
    service.compare(tiny.STORY, LONG | {"decoder": "counting"}).result()
    batches.clear()
    again = service.compare(tiny.STORY, LONG | {"decoder": "counting", "rule": "words"}).result()
    assert batches == [1] and len(again["grouped"]["steps"]) == 40


def test_one_visitors_grouped_answer_is_no_draft_for_another(service):
    service.make_public(tiny.STORY)

    def passes(visitor):
        result = service.for_visitor(visitor).compare(tiny.STORY, LONG).result()
        return result["timings"]["decoding"]["passes"]

    passes("the first")
    assert passes("one") == passes("another") > passes("one")


def test_a_decoder_that_changes_its_logits_changes_no_measure(service, own_methods):
    @register_decoder("spoiling", "bans a token after taking it")
    def spoil(turn):
        turn.logits[turn.best] = -math.inf
        return turn.best

    spoilt, greedy = (
        alone(service, tiny.STORY, LONG | {"decoder": name}) for name in ("spoiling", "greedy")
    )
    assert spoilt["standard"] == greedy["standard"] and spoilt["agreement"] == greedy["agreement"]
