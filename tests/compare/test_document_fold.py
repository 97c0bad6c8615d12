"""The document fold through the core, on tiny models."""

import gc
import json
from itertools import accumulate, chain

import pytest
import tiny
import torch
from transformers import DynamicCache

from wordfold import Wordfold
from wordfold.compare import fold_of_heads
from wordfold.compare.batch import sweep_settings
from wordfold.engine import runner
from wordfold.engine.engine import run_alone
from wordfold.io.results import make_link, open_link, open_result, with_pinned
from wordfold.model.cache import KVCache
from wordfold.schema import limits
from wordfold.schema.errors import Refusal
from wordfold.schema.settings import Settings

TEXT = tiny.STORY * 4
OTHER_TEXT = tiny.STORY[::-1] * 2
ASKED = {"fold": "document", "document": TEXT, "max_new_tokens": 6}
QUESTION = "Who sleeps?"
METHODS = [*tiny.CACHE_METHODS, ("kvzip", "drop")]


def follow_up(result, question):
    return [
        *result.get("messages", [{"role": "user", "content": result["prompt"]}]),
        {"role": "assistant", "content": "It is the lazy dog."},
        {"role": "user", "content": question},
    ]


def question_tokens(result):
    return len(result["tokens"]) - result["cache"]["covered"]


def text_of(tokens):
    return "".join(token["text"] for token in tokens)


def assert_same(one, other):
    assert one["cache"]["groups"] == other["cache"]["groups"]
    tiny.assert_same(one, other)


@pytest.fixture
def folds_made(monkeypatch):
    """The number of tokens in each fold that a rule is asked for."""
    sizes = []
    choose = fold_of_heads.choose_groups
    monkeypatch.setattr(
        fold_of_heads, "choose_groups", lambda w, *a: sizes.append(w.tokens) or choose(w, *a)
    )
    return sizes


@pytest.mark.parametrize("fold", ["input", "document", "cache"])
@pytest.mark.parametrize("question", [QUESTION, "\n  Who?"])
def test_a_document_stands_before_the_question_under_every_fold(fold, question, service):
    result = tiny.alone(service, question, ASKED | {"fold": fold})
    joined = [{"role": "user", "content": f"{TEXT}\n\n{question}"}]
    wanted = tiny.make_tokenizer().apply_chat_template(joined, enable_thinking=False)
    assert tiny.ids_of(result) == wanted["input_ids"]
    assert (result["prompt"], result["settings"]["document"]) == (question, TEXT)
    usual = tiny.alone(service, joined, {"max_new_tokens": 6})
    assert result["standard"]["token_ids"] == usual["standard"]["token_ids"]
    assert open_result(json.dumps(result).encode(), "it") == result


@pytest.mark.parametrize(("rule", "merge"), METHODS)
@pytest.mark.parametrize("raw", [False, True])
def test_the_groups_are_the_same_for_any_question(rule, merge, raw, service):
    settings = ASKED | {"rule": rule, "merge": merge, "raw": raw, "protect": ["fox", "Who"]}
    questions = [QUESTION, " the dog", "\n\n\nfox", "<|im_end|>", "é"]
    results = [service.for_visitor(q).groups(q, settings).result() for q in questions]
    assert all(result["cache"] == results[0]["cache"] for result in results)
    assert text_of(results[0]["tokens"][: results[0]["cache"]["covered"]]).endswith(TEXT)
    assert ["Not in the prompt" in "".join(r["notes"]) for r in results[:2]] == [False, True]


def logits_over_folded(reference, ids, covered, ends, slots=None):
    """transformers' logits after `covered` tokens, of which each head sees only its `ends`."""
    cache = DynamicCache()
    reference(torch.tensor([ids[:covered]]), cache=cache)
    biases = torch.zeros(ends.shape).masked_fill(~ends, -torch.inf)
    if slots:
        biases[ends] = slots.biases
        for name in ("keys", "values"):
            held = torch.cat([getattr(layer, name)[0] for layer in cache.layers])
            held[ends] = getattr(slots, name)
            for layer, own in zip(cache.layers, held.split(2), strict=True):
                setattr(layer, name, own[None])

    def with_biases(module, args, kwargs):
        mask = kwargs["attention_mask"].repeat(1, 4, 1, 1)
        mask[..., :covered] += biases.split(2)[module.layer_idx].repeat_interleave(2, 0)[:, None]
        return args, kwargs | {"attention_mask": mask}

    attentions = [layer.self_attn for layer in reference.model.layers]
    hooks = [each.register_forward_pre_hook(with_biases, with_kwargs=True) for each in attentions]
    try:
        return reference(torch.tensor([ids[covered:]]), cache=cache).logits[0]
    finally:
        for hook in hooks:
            hook.remove()


@pytest.mark.parametrize("merge", ["trained", "drop"])
@torch.inference_mode()
def test_the_question_and_the_answer_are_read_over_the_folded_cache(merge, service, reference):
    settings = ASKED | {"merge": merge}
    result = service.compare(QUESTION, settings).result()
    covered = result["cache"]["covered"]
    ends = torch.zeros(6, covered, dtype=torch.bool)
    for own, sizes in zip(ends, chain(*result["cache"]["groups"]), strict=True):
        own[[end - 1 for end in accumulate(sizes)]] = True
    fold = service.fold(QUESTION, settings)
    groups = run_alone(fold.choose(run_alone(fold.read())))
    slots = groups.slots() if merge == "trained" else None

    answer = result["standard"]["token_ids"]
    ids = tiny.ids_of(result) + answer[:-1]
    folded = logits_over_folded(reference, ids, covered, ends, slots)[-len(answer) :]
    whole = reference(torch.tensor([ids])).logits[0, -len(answer) :]
    kl = (whole.softmax(-1) * (whole.log_softmax(-1) - folded.log_softmax(-1))).sum(-1)
    assert result["agreement"]["kl_steps"] == pytest.approx((kl / 0.693147).tolist(), abs=1e-3)
    assert result["agreement"]["kl_steps"][0] > 0
    for step, logits in zip(result["following"]["steps"], folded, strict=True):
        assert step["top"][0]["id"] == logits.argmax()
        assert step["logits"]["max"] == pytest.approx(float(logits.max()), abs=1e-3)

    slot_bytes = 2 * 16 * 4
    with_bias = slot_bytes + (4 if slots else 0)
    folded_bytes = int(ends.sum()) * with_bias
    question_bytes = 6 * question_tokens(result) * with_bias
    assert result["grouped"]["cache_bytes"] == folded_bytes + question_bytes
    assert 4 <= result["compression"]["ratio"] == 6 * covered * slot_bytes / folded_bytes


@pytest.mark.parametrize("settings", [{}, {"raw": True}, {"document": " \n"}])
def test_with_nothing_before_the_question_it_says_what_it_needs(settings, service):
    with pytest.raises(Refusal, match="Give a document .* a system message or earlier turns"):
        service.compare(QUESTION, {"fold": "document"} | settings)


def test_a_system_message_or_earlier_turns_are_enough(service):
    result = service.compare(QUESTION, ASKED | {"document": "", "system": TEXT}).result()
    assert TEXT in text_of(result["tokens"][: result["cache"]["covered"]])
    result = service.compare(follow_up(result, "And?"), ASKED | {"document": ""}).result()
    assert text_of(result["tokens"][result["cache"]["covered"] :]).startswith("\nAnd?")


def test_what_does_not_fit_is_refused_at_once(service):
    with pytest.raises(Refusal, match="The document and the prompt have 4,1"):
        service.compare(QUESTION, ASKED | {"document": "~" * 4100})
    with pytest.raises(Refusal, match="^document must be text, in up to 100,000 characters"):
        service.compare(QUESTION, ASKED | {"document": "a" * 100_001})
    covered = service.fold(QUESTION, ASKED).covered
    with pytest.raises(Refusal, match=f"{covered} folded tokens"):
        service.compare(QUESTION, ASKED | {"unfold": [[0, 0, 1, covered + 1]]})


@pytest.mark.parametrize("is_constant", [False, True])
def test_a_memory_that_depends_on_the_question_is_refused(is_constant, tmp_path):
    memory = tiny.make_memory(equal_rows=is_constant)
    service = tiny.serve(tiny.save_with_memory(tiny.make_model("llama"), memory, tmp_path))
    settings = ASKED | {"rule": "kvzip"}
    if is_constant:
        assert service.compare(QUESTION, settings).result()["compression"]["ratio"] >= 4
    else:
        with pytest.raises(Refusal, match="retrieves from its memory by the whole prompt"):
            service.compare(QUESTION, settings)


@pytest.mark.parametrize("rule", ["learned", "kvzip"])
def test_a_next_question_reads_only_itself_for_that_visitor_alone(
    rule, service, rows_read, folds_made
):
    settings = ASKED | {"rule": rule}
    ada = service.for_visitor("Ada")
    ada.compare("Why?", settings).result()
    rows_read.clear()
    second = ada.compare(QUESTION, settings).result()
    assert rows_read == [question_tokens(second)] * 2 and len(folds_made) == 1
    assert {"document_prefill_s", "grouping_s"} == set(second["timings"]["reused"])

    afresh = service.for_visitor("Bo").compare(QUESTION, settings).result()
    assert not afresh["timings"]["reused"] and len(folds_made) == 2
    assert_same(second, afresh)

    rows_read.clear()
    ada.compare(QUESTION, settings | {"compression": 8}).result()
    assert rows_read == [question_tokens(second)]


def test_a_follow_up_reads_only_the_new_turns(service, rows_read):
    result = service.compare(QUESTION, ASKED).result()
    for question in ("And then?", "Where?"):
        earlier = result["cache"]["covered"]
        rows_read.clear()
        result = service.compare(follow_up(result, question), ASKED).result()
        assert rows_read == [result["cache"]["covered"] - earlier, *[question_tokens(result)] * 2]
        assert_same(result, tiny.alone(service, result["messages"], ASKED))
    assert text_of(result["tokens"]).startswith(f"<|im_start|>user\n{TEXT}\n\n{QUESTION}<")
    assert_same(service.compare("Why?", ASKED).result(), tiny.alone(service, "Why?", ASKED))


def test_a_class_shares_one_reading_of_a_public_document_and_of_no_other(
    service, rows_read, folds_made, monkeypatch
):
    service.make_public("Any question?", ASKED | {"fold": "input"})
    run_alone(service.fold(QUESTION, ASKED).prepare())
    # So that they come in turns, and leave no room to spare.
    monkeypatch.setattr(
        limits, "CACHE_BYTES", 3 * service.comparison("Pupil 0?", ASKED).cache_bytes
    )
    for document, readings in ((TEXT, 1), (OTHER_TEXT, 8)):
        rows_read.clear()
        folds_made.clear()
        pupils = [service.for_visitor(n, is_one_person=n % 2 == 1) for n in range(8)]
        settings = ASKED | {"document": document}
        futures = [pupil.compare(f"Pupil {n}?", settings) for n, pupil in enumerate(pupils)]
        results = [future.result() for future in futures]
        unread = sum(2 * question_tokens(result) for result in results)
        assert (sum(rows_read) - unread) / results[0]["cache"]["covered"] == pytest.approx(
            readings, rel=0.1
        )
        assert len(folds_made) == readings
        assert_same(results[5], tiny.alone(service, "Pupil 5?", settings))


def test_what_a_visitor_protects_in_a_public_document_stays_theirs(service, folds_made):
    service.make_public(QUESTION, ASKED)
    for name in ("Ada", "Ada", "Bo"):
        service.for_visitor(name).groups(QUESTION, ASKED | {"protect": "fox"}).result()
    assert len(folds_made) == 2


def test_if_the_one_who_reads_leaves_the_next_takes_over(service):
    settings = ASKED | {"document": TEXT * 4}
    expected = tiny.alone(service, QUESTION, settings)
    slow = service.comparison("Why?", settings)
    slow.is_bulk = True
    reading = service.engine.submit(slow)
    service.engine.tick()
    waiting = service.compare(QUESTION, settings)
    service.engine.tick()
    service.engine.tick()
    assert waiting.is_blocked
    reading.cancel()
    assert_same(waiting.result(), expected)


def test_it_holds_what_was_admitted_and_lets_go_before_any_request_waits(service, monkeypatch):
    def held():
        caches = [each for each in gc.get_objects() if type(each) is KVCache]
        own = [cache for cache in caches if cache.capacity in (fold.capacity, fold.covered)]
        return sum(c.store.nbytes + (0 if c.biases is None else c.biases.nbytes) for c in own)

    job = service.comparison(QUESTION, ASKED | {"document": TEXT + " More."})
    fold = job.fold
    seen = []
    decode = runner.decode_steps
    monkeypatch.setattr(runner, "decode_steps", lambda *a: seen.append(held()) or decode(*a))
    service.engine.submit(job).result()
    assert 0 < held() < max(seen) <= job.cache_bytes

    bo = service.for_visitor("Bo")
    monkeypatch.setattr(limits, "CACHE_BYTES", bo.comparison(tiny.STORY).cache_bytes + 1)
    monkeypatch.setattr(runner, "decode_steps", decode)
    bo.compare(tiny.STORY).result()
    assert held() == 0


@pytest.mark.parametrize("nothing", [{"compression": 1}, {"rule": "none"}])
def test_folding_nothing_changes_nothing(nothing, service):
    result = service.compare(QUESTION, ASKED | nothing).result()
    assert result["agreement"]["kl"] == 0 and result["compression"]["ratio"] == 1


@pytest.mark.parametrize("decoder", ["greedy", "sample", "entropy", "entropy-original"])
def test_under_each_decoder_a_mend_restores_the_answer(decoder, service):
    settings = ASKED | {"compression": 16, "decoder": decoder}
    result = service.explain(QUESTION, settings).result()
    assert result["agreement"]["first_divergence"] is not None
    mended = tiny.alone(service, QUESTION, settings | {"unfold": result["explanation"]["mend"]})
    assert mended["grouped"]["token_ids"] == result["standard"]["token_ids"]
    assert result["explanation"]["cache_bytes"] == mended["grouped"]["cache_bytes"]
    saved = json.dumps(with_pinned(result, [mended]))
    assert open_result(saved.encode(), "it") == json.loads(saved)
    assert open_link(make_link(QUESTION, result["settings"]))["settings"] == result["settings"]


def test_a_sweep_reads_the_document_once_and_repeats_it_once(service, rows_read):
    run_alone(service.fold(QUESTION, ASKED).prepare())
    swept = sweep_settings(Settings.parse(ASKED), service.folding)
    stranger = service.for_visitor(None, is_one_person=False).keeping_prompts()
    rows_read.clear()
    futures = [stranger.groups(QUESTION, each) for each in swept]
    covered = [future.result() for future in futures][0]["cache"]["covered"]
    assert {each["rule"] for each in swept} == {"learned", "random", "kvzip", "snapkv"}
    assert 2 * covered < sum(rows_read) < 3 * covered


def test_attention_is_drawn_from_the_kept_document(service, rows_read):
    stranger = service.for_visitor(None, is_one_person=False)
    result = service.compare(QUESTION, ASKED).result()
    for prompt in ("Why?", follow_up(result, "Why?")):
        result = service.groups(prompt, ASKED).result()
        afresh = stranger.attention(prompt, ASKED, 2, 1).result()
        rows_read.clear()
        kept = service.attention(prompt, ASKED, 2, 1).result()
        assert rows_read == [question_tokens(result)]
        assert torch.allclose(tiny.matrix(kept), tiny.matrix(afresh), atol=1e-4)


@pytest.fixture
def questions_file(tmp_path):
    """Three passages, whose questions are not next to each other."""
    passages = [TEXT, OTHER_TEXT, "Ada sleeps. " * 12]
    rows = [{"context": passages[n % 3], "question": f"Why {n}?", "answer": "a"} for n in range(9)]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return tmp_path / "a.jsonl"


def test_batch_reads_each_passage_once_and_keeps_the_order(
    questions_file, tiny_folder, service, cli, folds_made, monkeypatch
):
    monkeypatch.setattr(limits, "RUNNING_REQUESTS", 2)
    out = questions_file.with_name("out.jsonl")
    batch = ["batch", questions_file, "--model", tiny_folder, "--fold", "document", "--out", out]
    batch += ["--max-new-tokens", 6, "--precision", "float32"]
    assert cli(*batch)[0] == 0
    rows = list(map(json.loads, out.read_text().splitlines()))
    assert [(row["line"], row["prompt"]) for row in rows] == [
        (n + 1, f"Why {n}?") for n in range(9)
    ]
    assert sum("document_prefill_s" not in row["timings"]["reused"] for row in rows) == 3
    assert len(folds_made) == 3
    assert_same(rows[6], tiny.alone(service, "Why 6?", ASKED))
    assert "Carrying on after 9 rows" in cli(*batch)[2]


def test_eval_folds_each_passage_once_for_each_variant(questions_file, tiny_folder, folds_made):
    model = Wordfold(tiny_folder)
    plan = {"fold": "document", "compression": 4, "max_new_tokens": 2}
    rows = model.evaluate(questions_file, **plan)
    assert {(row["rule"], row["merge"]) for row in rows} == set(METHODS)
    assert len(folds_made) == 3 * len(METHODS)
    assert all(1 < row["cache_ratio"] < 4 <= row["ratio"] for row in rows)

    plan["only"] = "snapkv"
    assert model.evaluate(["Why?"], document=TEXT, **plan) == model.evaluate(
        [{"prompt": "Why?", "document": TEXT}], **plan
    )
    with pytest.raises(Refusal, match="^Line 1: The document fold folds what stands before"):
        model.evaluate([f"{TEXT}\n\nWhy?"], **plan)
    with pytest.warns(UserWarning, match="Only the system message was folded in 1 of 1"):
        model.evaluate([{"prompt": "Why?", "settings": {"system": TEXT}}], **plan)


def test_the_commands_take_a_file(tiny_folder, tmp_path, cli):
    file = tmp_path / "mill.txt"
    file.write_text(TEXT, encoding="utf-16")
    flags = ["--model", tiny_folder, "--fold", "document", "--max-new-tokens", 6, "--document"]
    assert (
        json.loads(cli("groups", QUESTION, "--json", *flags, file)[1])["settings"]["document"]
        == TEXT
    )
    mend = cli("explain", QUESTION, *flags, file)[1].splitlines()[-1].split()
    printed = cli("run", QUESTION, *flags, file, *mend)[1]
    assert "answers identical" in printed and "All questions share" in printed

    for data, why in ((b" \n", "is empty"), (b"%PDF-1.7", "is a PDF"), (b"a" * 10**6, "too long")):
        file.write_bytes(data)
        assert why in cli("run", QUESTION, *flags, file)[2]
    assert "--document takes a file" in cli("run", QUESTION, *flags, "Ada sleeps.")[2]
    assert "not both" in cli("run", "-", *flags, "-")[2]


@pytest.mark.parametrize("whose", ["the visitor's last", "a public one"])
def test_the_cache_fold_reads_only_what_is_new_in_a_question(whose, service, rows_read):
    asked = ASKED | {"fold": "cache"}
    first, second = (service.for_visitor(name) for name in ("first", "second"))
    if whose == "a public one":
        service.make_public(QUESTION, asked)
    else:
        second = first
    first.compare(QUESTION, asked).result()
    rows_read.clear()
    result = second.compare("Then?", asked).result()
    after_the_document = len(service.fold("Then?", ASKED).ids) - service.fold("?", ASKED).covered
    assert 0 < sum(rows_read) <= after_the_document
    assert_same(result, tiny.alone(service, "Then?", asked))


def test_the_cache_fold_reads_no_other_visitors_document_sooner(service, rows_read):
    asked = ASKED | {"fold": "cache"}
    service.for_visitor("first").compare(QUESTION, asked).result()
    rows_read.clear()
    result = service.for_visitor("second").compare("Then?", asked).result()
    assert sum(rows_read) >= sum(token["role"] == "user" for token in result["tokens"])


@pytest.mark.parametrize("command", ["batch", "eval"])
def test_the_cache_fold_reads_a_files_passage_once(
    command, questions_file, tiny_folder, cli, rows_read
):
    flags = ["--fold", "cache", "--compression", 4, "--max-new-tokens", 2]
    flags += ["--only", "streaming/drop"] if command == "eval" else ["--rule", "streaming"]
    assert cli(command, questions_file, "--model", tiny_folder, *flags)[0] == 0
    longest_question = 40
    assert 3 <= sum(rows > longest_question for rows in rows_read) <= 4
