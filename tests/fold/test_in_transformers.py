"""`folded_cache` on models in transformers, which also checks the core's own fold."""

import copy
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import tiny
import torch
import transformers
from torch.nn.attention.flex_attention import create_block_mask

import wordfold
from demo.lab.bench.tensor_memory import TensorBytes
from wordfold.fold.cache import store
from wordfold.fold.cache.in_transformers.attention import AttentionCall
from wordfold.schema.errors import Refusal

IDS = torch.arange(5, 65)[None]
GREEDY = {"max_new_tokens": 8, "do_sample": False, "pad_token_id": 0}
WITH_LOGITS = GREEDY | {"return_dict_in_generate": True, "output_logits": True}


def new_cache(model, compression=4):
    return wordfold.FoldedCache(model, compression, tokenizer=tiny.make_tokenizer())


def logits_of(model, **given):
    return torch.cat(model.generate(IDS, **WITH_LOGITS | given).logits)


def folded(model, compression=4):
    return wordfold.folded_cache(model, compression, tokenizer=tiny.make_tokenizer())


@pytest.mark.parametrize("kind", ["llama", "qwen2", "qwen3", "gpt2"])
def test_the_core_and_transformers_fold_alike(kind, tmp_path):
    model = tiny.make_model(kind)
    service = tiny.serve(tiny.save(model, tmp_path))
    result = service.compare(tiny.STORY * 2, {"fold": "cache", "max_new_tokens": 8}).result()
    with wordfold.folded_cache(model, 4) as saving:  # it finds the one that the core fitted
        output = model.generate(torch.tensor([tiny.ids_of(result)]), **WITH_LOGITS)
    steps = result["grouped"]["steps"]
    assert output.sequences[0, -len(steps) :].tolist() == result["grouped"]["token_ids"]
    chances = torch.cat(output.logits).softmax(-1).amax(-1).tolist()
    assert chances == pytest.approx([step["top"][0]["probability"] for step in steps], abs=1e-4)
    prompts = [layer.prompts[0].slots for layer in output.cache.layers]
    held = sum(part.nbytes for slots in prompts for part in slots[:3])
    assert held == result["grouped"]["cache_bytes"] == saving.folded_bytes
    assert saving.whole_bytes == result["standard"]["cache_bytes"]
    assert saving == output.cache.saving and f"{saving.ratio:.2f}×" in str(saving)


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("mistral", {"sliding_window": 64}),
        ("gemma2", {"head_dim": 8, "sliding_window": 64, "attn_logit_softcapping": 0.5}),
        ("gpt_neox", {}),
        ("phi", {}),
        ("opt", {"ffn_dim": 48, "word_embed_proj_dim": 32}),
    ],
)
def test_other_families_fold_and_are_left_as_they_were(kind, changes):
    model = tiny.make_model(kind, **changes)
    usual, state = model.generate(IDS, **WITH_LOGITS), torch.get_rng_state()
    tokenizer = tiny.make_tokenizer()
    with wordfold.folded_cache(model, 1):
        unfolded = model.generate(IDS, **WITH_LOGITS)
    with wordfold.folded_cache(model, 4, tokenizer=tokenizer):
        output = model.generate(IDS, **WITH_LOGITS)
    assert torch.allclose(torch.cat(unfolded.logits), torch.cat(usual.logits), atol=1e-4)
    assert not torch.allclose(output.logits[1], usual.logits[1], atol=1e-4)
    slots = sum(len(layer.prompts[0].slots.keys) for layer in output.cache.layers)
    assert slots <= 3 * usual.cache.layers[0].keys.shape[1] * 60 / 4
    assert torch.equal(model.generate(IDS, **WITH_LOGITS).logits[-1], usual.logits[-1])
    assert model.config._attn_implementation == "eager" and not model._forward_pre_hooks
    assert torch.equal(torch.get_rng_state(), state)


def test_each_row_of_a_padded_batch_is_as_it_is_alone(reference):
    short = torch.nn.functional.pad(IDS[:, :20], (40, 0))
    both = torch.cat([IDS, short])
    with folded(reference):
        for more in ({}, {"num_beams": 2}):
            batch = reference.generate(both, attention_mask=both > 0, **GREEDY | more)
            for row, ids in zip(batch, (IDS, IDS[:, :20]), strict=True):
                assert torch.equal(row[60:], reference.generate(ids, **GREEDY | more)[0, -8:])


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ({"use_cache": False}, "use_cache"),
        ({"cache_implementation": "static"}, "DynamicCache"),
        ({"attention_mask": IDS < 60}, "padded on the left"),
        ({"prefill_chunk_size": 16}, "read whole"),
        ({"prefill_chunk_size": 59}, "read whole"),
        ({"prompt_lookup_num_tokens": 3}, "assisted generation"),
        ({"output_attentions": True, "return_dict_in_generate": True}, "output_attentions"),
    ],
)
def test_what_it_cant_do_is_refused(given, why, reference):
    with pytest.raises(Refusal, match=why), folded(reference):
        reference.generate(IDS, **GREEDY | given)
    assert reference.config._attn_implementation == "eager" and not reference._forward_pre_hooks


def test_a_block_that_folds_nothing_says_so(reference):
    with pytest.warns(UserWarning, match="folded nothing"), folded(reference) as saving:
        reference.model(IDS)
    assert str(saving) == "No prompt has been folded."


def test_models_that_it_cant_fold_are_refused(reference):
    bloom = transformers.BloomForCausalLM(transformers.BloomConfig(vocab_size=9, n_layer=1))
    for model, why in (("gpt2", "AutoModelForCausalLM"), (bloom, "AttentionInterface")):
        with pytest.raises(Refusal, match=why), folded(model):
            pass
    with (
        pytest.raises(Refusal, match="tokenizer="),
        wordfold.folded_cache(tiny.make_model("phi", 9)),
    ):
        pass
    narrow = tiny.make_model("mistral", sliding_window=16)
    with pytest.raises(Refusal, match="sliding window"), folded(narrow, 1):
        narrow.generate(IDS, **GREEDY)
    upcast = tiny.make_model("gpt2", reorder_and_upcast_attn=True)
    with pytest.raises(Refusal, match="AttentionInterface"), folded(upcast, 1):
        upcast(IDS)
    with pytest.raises(Refusal, match="folded_cache"):
        wordfold.Wordfold(reference)


@pytest.fixture(scope="module")
def answers(reference):
    """The logits of the plain answer, and of the folded one."""
    plain, from_slots = logits_of(reference), logits_of(reference, cache=new_cache(reference))
    assert not torch.allclose(plain, from_slots, atol=1e-2)
    return plain, from_slots


def test_a_thread_that_is_started_in_the_block_folds_even_after_it(reference, answers):
    block_is_over, results = threading.Event(), []

    def generate():
        block_is_over.wait()
        results.append(logits_of(reference))

    with folded(reference) as saving:
        thread = threading.Thread(target=generate)
        thread.start()
    assert torch.equal(logits_of(reference), answers[0])
    block_is_over.set()
    thread.join()
    assert torch.equal(results[0], answers[1])
    assert len(saving.prompts) == 1 and not reference._forward_pre_hooks


def test_a_streamer_and_a_pipeline_give_the_folded_answer(reference):
    tokenizer = tiny.make_tokenizer()
    inputs = tokenizer(tiny.STORY, return_tensors="pt")
    ids = reference.generate(**inputs, **GREEDY, cache=new_cache(reference))[0]
    streamer = transformers.TextIteratorStreamer(tokenizer, timeout=60)
    pipeline = transformers.pipeline("text-generation", reference, tokenizer=tokenizer)
    with folded(reference) as saving:
        piped = pipeline(tiny.STORY, return_tensors=True, **GREEDY)[0]["generated_token_ids"]
        given = {**inputs, **GREEDY, "streamer": streamer}
        threading.Thread(target=reference.generate, kwargs=given).start()
    assert "".join(streamer) == tokenizer.decode(ids) and piped == ids.tolist()
    assert len(saving.prompts) == 2


def test_a_pools_tasks_fold_only_if_they_were_given_in_the_block(reference, answers):
    with ThreadPoolExecutor(1) as pool, ThreadPoolExecutor(1) as bystander:
        block_is_open = threading.Event()
        meanwhile = bystander.submit(lambda: block_is_open.wait() and logits_of(reference))
        with folded(reference):
            block_is_open.set()
            assert torch.equal(meanwhile.result(), answers[0])
            assert torch.equal(pool.submit(logits_of, reference).result(), answers[1])
        assert torch.equal(pool.submit(logits_of, reference).result(), answers[0])


def two_chunks():
    """Both are padded on the left, so the second leaves a hole in the mask."""
    ids = torch.cat([IDS, IDS + 70])
    mask = torch.ones_like(ids)
    mask[1, :7] = mask[0, 50:54] = 0
    return ids, mask


@pytest.mark.parametrize("implementation", ["eager", "sdpa"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16, torch.float64])
def test_at_compression_1_it_is_the_plain_model(dtype, implementation):
    model = tiny.make_model("llama").to(dtype)
    model.set_attn_implementation(implementation)
    ids, mask = two_chunks()

    def run():
        cache = model(ids[:, :50], attention_mask=mask[:, :50]).cache
        output = model.generate(ids, attention_mask=mask, cache=cache, **WITH_LOGITS)
        return torch.cat(output.logits)

    with folded(model, 1):
        ours = run()
    # In float64, transformers' own eager attention makes a padded row NaN.
    torch.testing.assert_close(ours, run(), rtol=0, atol=0, equal_nan=dtype == torch.float64)


@pytest.mark.parametrize(
    ("implementation", "dtype"), [("eager", torch.float32), ("sdpa", torch.float64)]
)
def test_a_later_chunks_padding_is_hidden(implementation, dtype):
    model = tiny.make_model("llama").to(dtype)
    model.set_attn_implementation(implementation)
    ids, mask = two_chunks()
    positions = (mask.cumsum(1) - 1).clamp_min(0)
    cache = new_cache(model)
    model(ids[:, :50], mask[:, :50], positions[:, :50], cache=cache)
    together = model(ids[:, 50:], mask, positions[:, 50:], cache=cache).logits[:, -1]
    for row, real in enumerate(mask.bool()):
        cache = new_cache(model)
        model(ids[row, :50][real[:50]][None], cache=cache)
        for token in ids[row, 50:][real[50:]]:
            alone = model(token[None, None], cache=cache).logits[0, -1]
        assert torch.allclose(together[row], alone, atol=1e-4)


def test_the_masks_of_flash_and_flex_attention_are_understood():
    padding = torch.tensor([[0, 1, 1], [1, 1, 1]])
    flex = create_block_mask(lambda row, _, __, key: padding[row, key] > 0, 2, 1, 1, 3, "cpu")
    queries = torch.zeros(2, 4, 1, 8)
    for mask in (padding, flex):
        call = AttentionCall(None, queries, None, None, mask, {}, None)
        assert call.allowed(1, 3).tolist() == [[[False, True, True]], [[True, True, True]]]


def test_a_cache_outlives_its_block_and_can_be_copied_cropped_and_reset(reference, answers):
    with folded(reference):
        cache = transformers.DynamicCache()
        first = reference(IDS, cache=cache).logits[:, -1:].argmax(-1)
        twin_model = copy.deepcopy(reference)
    assert torch.equal(logits_of(twin_model), answers[0])
    twin = copy.deepcopy(cache)
    reference(IDS[:, :5], cache=cache)
    cache.crop(-5)
    with pytest.raises(Refusal, match="only the 0 tokens after"):
        cache.crop(-1)
    for each in (cache, twin):
        assert torch.allclose(reference(first, cache=each).logits[0], answers[1][1], atol=1e-5)
    cache.reset()
    assert cache.get_seq_length() == 0
    assert torch.equal(logits_of(reference, cache=cache), answers[1])


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ({"attention_mask": torch.arange(61)[None] != 9}, "must go on showing"),
        ({"attention_mask": torch.full((1, 1, 1, 61), 0.5)}, "adds biases"),
        ({"input_ids": IDS[:, :2].T}, "a batch of 1"),
        ({"output_attentions": True}, "output_attentions"),
    ],
)
def test_a_refusal_leaves_the_cache_as_it_was(given, why, reference, answers):
    cache = new_cache(reference)
    first = reference(IDS, cache=cache).logits[:, -1:].argmax(-1)
    with pytest.raises(Refusal, match=why):
        reference(**{"input_ids": first, "cache": cache} | given)
    assert [layer.get_seq_length() for layer in cache.layers] == [60] * 3
    assert torch.allclose(reference(first, cache=cache).logits[0], answers[1][1], atol=1e-5)


@pytest.mark.parametrize("passes_before", [0, 1])
def test_an_interrupted_cache_is_refused_until_it_is_reset(passes_before, reference, answers):
    def interrupt(*_):
        raise KeyboardInterrupt

    cache = new_cache(reference)
    for _ in range(passes_before):
        reference(IDS, cache=cache)
    hook = reference.model.layers[1].register_forward_pre_hook(interrupt)
    with hook, pytest.raises(KeyboardInterrupt):
        reference(IDS, cache=cache)
    with pytest.raises(Refusal, match="interrupted"):
        reference(IDS[:, :1], cache=cache)
    cache.reset()
    assert torch.equal(logits_of(reference, cache=cache), answers[1])


def test_a_model_in_float16_finds_the_forecaster_of_its_saved_weights(tmp_path):
    folder = tiny.save(tiny.make_model("llama", seed=12), tmp_path)
    digest = new_cache(transformers.AutoModelForCausalLM.from_pretrained(folder)).forecaster.digest
    half = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float16)
    files = set(store.own_path("").parent.iterdir())
    assert new_cache(half).forecaster.digest == digest
    assert set(store.own_path("").parent.iterdir()) == files
    half.lm_head.weight.data *= 1.1
    assert new_cache(half).forecaster.digest != digest


@pytest.mark.parametrize("compression", [1.25, 4])
def test_folding_needs_no_more_memory_than_the_plain_model(compression):
    sizes = {"num_hidden_layers": 12, "head_dim": 64, "hidden_size": 128, "intermediate_size": 512}
    model = tiny.make_model("llama", initializer_range=0.05, **sizes)
    model.set_attn_implementation("sdpa")
    ids, peaks = torch.arange(1000)[None] % 300 + 5, []
    for cache in (None, new_cache(model, compression)):
        with TensorBytes() as counted:
            model.generate(ids, cache=cache, **GREEDY | {"max_new_tokens": 2})
        peaks.append(counted.peak)
    assert peaks[1] <= 1.1 * peaks[0]
