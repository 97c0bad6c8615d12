"""The document fold in transformers, and further turns on a cache of either fold."""

import copy
import threading

import pytest
import tiny
import torch
import torch.nn.functional as F
import transformers

import wordfold
from demo.lab.bench.tensor_memory import TensorBytes
from wordfold.fold.cache.heads import choose_groups
from wordfold.fold.cache.in_transformers import prefill, slot_attention
from wordfold.schema.errors import Refusal

IDS = torch.randint(5, 300, (1, 1400), generator=torch.Generator().manual_seed(0))
TEXT, QUESTION, OTHER = IDS[:, :800], IDS[:, 800:812], IDS[:, 812:820]
GREEDY = {"max_new_tokens": 4, "min_new_tokens": 4, "do_sample": False, "pad_token_id": 0}
WITH_LOGITS = GREEDY | {"return_dict_in_generate": True, "output_logits": True}


@pytest.fixture(autouse=True)
def without_gradients():
    with torch.no_grad():
        yield


@pytest.fixture(autouse=True)
def chunks_of_256(monkeypatch):
    """Three chunks then fit in GPT-2's positions."""
    for module in ("cache", "prefill"):
        monkeypatch.setattr(f"wordfold.fold.cache.in_transformers.{module}.CHUNK", 256)


@pytest.fixture
def chosen(monkeypatch):
    """Lists each call of `choose_groups`, as its settings and its groups."""
    calls = []

    def spy(whole, forecaster, settings):
        calls.append((settings, choose_groups(whole, forecaster, settings)))
        return calls[-1][1]

    monkeypatch.setattr(prefill, "choose_groups", spy)
    return calls


def new_cache(model, compression=4, fold="document", **more):
    tokenizer = tiny.make_tokenizer()
    return wordfold.FoldedCache(model, compression, fold=fold, tokenizer=tokenizer, **more)


def assert_close(ours, expected):
    torch.testing.assert_close(ours, expected, atol=2e-4, rtol=0)


class HiddenSlots:
    """A fold in plain transformers: a slot overwrites its last token, and a mask hides the rest."""

    def __init__(self, model):
        self.model = copy.deepcopy(model)
        self.model.set_attn_implementation("eager")
        self.cache = transformers.DynamicCache()
        self.biases = {}  # of each layer: [kv_heads, folded positions]
        for module in self.model.modules():
            if type(module).__name__.endswith("Attention"):
                module.register_forward_pre_hook(self._hide, with_kwargs=True)

    def _hide(self, module, _, kwargs):
        if (biases := self.biases.get(module.layer_idx)) is not None:
            mask = kwargs["attention_mask"]
            biases = biases.repeat_interleave(4 // len(biases), 0)
            biases = F.pad(biases, (0, mask.shape[-1] - biases.shape[1]))
            kwargs["attention_mask"] = mask + biases[None, :, None]

    def read(self, ids):
        return self.model(ids, cache=self.cache).logits

    def fold(self, groups):
        """Folds all that is unfolded. The rule must have seen the sink, and then just that."""
        for index, (ends, weights) in enumerate(groups.by_layer()):
            keys, values = self.cache.layers[index].keys[0], self.cache.layers[index].values[0]
            earlier = self.biases.get(index, torch.zeros(len(keys), 0))
            seen = [0, *range(max(1, earlier.shape[1]), keys.shape[1])]
            if weights is not None:  # eviction need not keep the sink
                assert_close(groups.whole.keys[index], keys[:, seen])
            biases = torch.full(keys.shape[:2], -torch.inf)
            for head in range(len(keys)):
                start = 0
                for stop in (ends[head].nonzero()[:, 0] + 1).tolist():
                    last = seen[stop - 1]
                    biases[head, last] = 0
                    if weights is not None:
                        own = weights[..., head, start:stop].expand(3, -1)
                        of_key, of_value, of_attention = own / own.sum(1, keepdim=True)
                        keys[head, last] = of_key @ keys[head, seen[start:stop]]
                        values[head, last] = of_value @ values[head, seen[start:stop]]
                        biases[head, last] = -of_key.xlogy(of_attention).sum()
                    start = stop
            self.biases[index] = torch.cat([earlier, biases[:, earlier.shape[1] :]], 1)

    def read_and_fold(self, ids, sizes, chosen):
        logits = []
        for chunk, (_, groups) in zip(ids.split(sizes, 1), chosen, strict=True):
            logits.append(self.read(chunk))
            self.fold(groups)
        return torch.cat(logits, 1)


@pytest.mark.parametrize(
    ("kind", "changes", "rule"),
    [
        ("llama", {}, "learned"),
        ("llama", {}, "snapkv"),
        ("gpt2", {}, "learned"),
        ("mistral", {"sliding_window": 804}, "learned"),
        ("gemma2", {"head_dim": 8, "sliding_window": 804, "attn_logit_softcapping": 0.5}, "random"),
        ("gpt_neox", {}, "streaming"),
        ("opt", {"ffn_dim": 48, "word_embed_proj_dim": 32}, "ada-snapkv"),
    ],
)
def test_each_chunk_is_read_over_the_slots_of_those_before(kind, changes, rule, chosen):
    model = tiny.make_model(kind, **changes)
    cache = new_cache(model, rule=rule)
    output = model(TEXT, labels=TEXT, output_hidden_states=True, cache=cache)
    plain = HiddenSlots(model)
    expected = plain.read_and_fold(TEXT, [288, 256, 256], chosen)
    assert_close(output.logits, expected)
    assert_close(output.loss, F.cross_entropy(expected[0, :-1], TEXT[0, 1:]))
    assert [states.shape[1] for states in output.hidden_states] == [800] * 4
    assert not torch.allclose(output.logits, model(TEXT).logits, atol=1e-3)
    assert_close(model(QUESTION, cache=cache).logits, plain.read(QUESTION))
    assert [settings.fold for settings, _ in chosen] == ["document", "document", "cache"]


@pytest.mark.parametrize(("fold", "sizes"), [("cache", [800]), ("document", [288, 256, 256])])
def test_copies_answer_their_own_questions_and_take_further_turns(fold, sizes, reference, chosen):
    tokenizer = tiny.make_tokenizer()
    with wordfold.folded_cache(reference, fold=fold, tokenizer=tokenizer) as saving:
        document = reference(TEXT, logits_to_keep=1).cache
    plain = HiddenSlots(reference)
    plain.read_and_fold(TEXT, sizes, chosen)
    for turns in ((QUESTION, OTHER), (OTHER, QUESTION)):
        cache, chat, logits = copy.deepcopy(document), TEXT, []
        assert cache.layers[0].prompts[0] is document.layers[0].prompts[0]
        for turn in turns:
            output = reference.generate(torch.cat([chat, turn], 1), cache=cache, **WITH_LOGITS)
            chat = output.sequences
            logits += [torch.cat(output.logits)]
        expected = plain.read(chat[:, 800:-1])[0]
        plain.cache.crop(-len(expected))
        assert_close(logits[0], expected[turns[0].shape[1] - 1 :][:4])
        assert_close(logits[1], expected[-4:])
    assert document.get_seq_length() == 800 and len(saving.prompts) == 1


@pytest.mark.parametrize("compression", [1.05, 4, 16])
@pytest.mark.parametrize("tokens", [60, 513, 1400])
def test_the_ratio_is_reached_and_is_that_of_the_tensors(tokens, compression, reference):
    cache = new_cache(reference, compression)
    reference(IDS[:, :tokens], cache=cache)
    whole = sum(2 * layer.keys.nbytes for layer in reference(IDS[:, :tokens]).cache.layers)
    parts = [(*layer.prompts[0].slots[:3], layer.keys, layer.values) for layer in cache.layers]
    held = sum(part.untyped_storage().nbytes() for own in parts for part in own)
    assert cache.saving.prompts == [(tokens, whole, held)]
    assert compression <= whole / held <= 1.05 * compression


@pytest.mark.parametrize("implementation", ["eager", "sdpa"])
def test_each_row_of_a_padded_batch_is_as_it_is_alone(implementation):
    model = tiny.make_model("llama")
    model.set_attn_implementation(implementation)
    prompts = [IDS[:, :tokens] for tokens in (800, 513, 300, 9)]
    batch = torch.cat([F.pad(ids, (800 - ids.shape[1], 0)) for ids in prompts])
    cache = new_cache(model)
    together = model.generate(batch, attention_mask=batch > 0, cache=cache, **WITH_LOGITS)
    for row, ids in enumerate(prompts):
        alone = model.generate(ids, cache=new_cache(model), **WITH_LOGITS)
        assert_close(torch.stack(together.logits)[:, row], torch.cat(alone.logits))
        assert alone.cache.saving.prompts == [cache.saving.prompts[row]]


def test_a_long_later_turn_is_folded_with_the_turns_before_it(reference, chosen):
    cache, plain = new_cache(reference), HiddenSlots(reference)
    reference(IDS[:, :40], cache=cache)
    plain.read_and_fold(IDS[:, :40], [40], chosen)
    assert_close(reference(IDS[:, 40:551], cache=cache).logits, plain.read(IDS[:, 40:551]))
    assert len(chosen) == 1
    logits = reference(IDS[:, 551:1063], cache=cache).logits
    assert_close(logits, plain.read_and_fold(IDS[:, 551:1063], [256, 256], chosen[1:]))
    assert [prompt.tokens for prompt in cache.saving.prompts] == [40, 1023]
    assert_close(reference(QUESTION, cache=cache).logits, plain.read(QUESTION))
    cache.crop(-12)
    with pytest.raises(Refusal, match="only the 0 tokens after"):
        cache.crop(-1)


def test_a_short_turn_beside_a_long_one_stays_unfolded(reference):
    document = new_cache(reference)
    reference(IDS[:, :40], cache=document)
    reference(IDS[:, 40:50], cache=document)
    turns = [IDS[:, 50:900], IDS[:, 50:650], QUESTION]
    padded = torch.cat([F.pad(turn, (850 - turn.shape[1], 0)) for turn in turns])
    batch = torch.cat([IDS[:, :50].expand(3, -1), padded], 1)
    cache = copy.deepcopy(document)
    cache.batch_repeat_interleave(3)
    together = reference.generate(batch, attention_mask=batch > 0, cache=cache, **WITH_LOGITS)
    for row, turn in enumerate(turns):
        ids = torch.cat([IDS[:, :50], turn], 1)
        alone = reference.generate(ids, cache=copy.deepcopy(document), **WITH_LOGITS)
        assert_close(torch.stack(together.logits)[:, row], torch.cat(alone.logits))
    assert cache.layers[0].keys.shape[2] == 10 + 12 + 3


def test_beams_and_samples_have_the_scores_of_their_tokens(reference):
    document = new_cache(reference)
    first = reference(TEXT, cache=document).logits[:, -1:]
    for way in ({"num_beams": 3}, {"do_sample": True}):
        given = WITH_LOGITS | way | {"num_return_sequences": 2}
        output = reference.generate(TEXT, cache=new_cache(reference), **given)
        beams = output.get("beam_indices")
        scores = reference.compute_transition_scores(output.sequences, output.logits, beams)
        for answer, own in zip(output.sequences[:, 800:], scores, strict=True):
            later = reference(answer[None, :-1], cache=copy.deepcopy(document)).logits
            assert_close(own, torch.cat([first, later], 1)[0, range(4), answer])


def test_a_pipeline_a_streamer_and_embeddings_give_the_same_answer(reference):
    tokenizer = tiny.make_tokenizer()
    text = tiny.STORY * 30
    ids = tokenizer(text, return_tensors="pt")["input_ids"]
    assert ids.shape[1] > 512
    cache = new_cache(reference)
    expected = reference.generate(ids, cache=cache, **GREEDY)[0]
    cache.reset()
    vectors = reference.get_input_embeddings()(ids)
    assert torch.equal(
        reference.generate(inputs_embeds=vectors, cache=cache, **GREEDY)[0], expected[-4:]
    )
    streamer = transformers.TextIteratorStreamer(tokenizer, timeout=60)
    pipeline = transformers.pipeline("text-generation", reference, tokenizer=tokenizer)
    with wordfold.folded_cache(reference, fold="document", tokenizer=tokenizer) as saving:
        piped = pipeline(text, return_tensors=True, **GREEDY)[0]["generated_token_ids"]
        given = {"inputs": ids, "streamer": streamer, **GREEDY}
        thread = threading.Thread(target=reference.generate, kwargs=given)
        thread.start()
    thread.join()
    assert "".join(streamer) == tokenizer.decode(expected) and piped == expected.tolist()
    assert saving.prompts == 2 * cache.saving.prompts and not reference._forward_pre_hooks


@pytest.mark.parametrize("settings", [{"compression": 1}, {"rule": "none"}])
def test_without_merging_it_is_exactly_the_plain_model(settings, reference):
    ours = reference.generate(TEXT, cache=new_cache(reference, **settings), **WITH_LOGITS)
    plain = reference.generate(TEXT, **WITH_LOGITS)
    assert torch.equal(torch.cat(ours.logits), torch.cat(plain.logits))
    assert ours.cache.saving.ratio == 1 and ours.cache.saving.prompts[0].tokens == 800


@pytest.mark.parametrize("earlier", [0, 40])
@pytest.mark.parametrize(
    ("given", "why"),
    [
        ({"attention_mask": torch.zeros(1, 1, 800, 800)}, "mask of the shape"),
        ({"attention_mask": torch.ones(1, 900)}, "mask of the shape"),
        ({"cu_seq_lens_q": torch.tensor([0, 800])}, "cu_seq_lens_q"),
        ({"output_attentions": True}, "attentions"),
    ],
)
def test_a_refusal_leaves_the_cache_as_it_was(given, why, earlier, reference):
    cache = new_cache(reference)
    if earlier:
        reference(IDS[:, :earlier], cache=cache)
    expected = reference(OTHER, cache=copy.deepcopy(cache)).logits
    with pytest.raises(Refusal, match=why):
        reference(TEXT, cache=cache, **given)
    assert torch.equal(reference(OTHER, cache=cache).logits, expected)


@pytest.mark.parametrize("earlier", [0, 40])
def test_an_interrupt_in_a_later_chunk_leaves_the_cache_as_it_was(earlier):
    def interrupt(*_):
        if cache.get_seq_length() > 600:
            raise KeyboardInterrupt

    model = tiny.make_model("mistral", sliding_window=900)
    cache = new_cache(model)
    if earlier:
        model(IDS[:, :earlier], cache=cache)
    twin = copy.deepcopy(cache)
    hook = model.model.layers[1].register_forward_pre_hook(interrupt)
    with hook, pytest.raises(KeyboardInterrupt):
        model(TEXT, cache=cache)
    assert torch.equal(model(TEXT, cache=cache).logits, model(TEXT, cache=twin).logits)
    assert cache.saving == twin.saving


@pytest.mark.parametrize(
    ("changes", "given", "why"),
    [
        ({}, {"attention_mask": torch.arange(800)[None] < 790}, "padded on the left"),
        ({}, {"prefill_chunk_size": 256}, "prefill_chunk_size"),
        ({}, {"prompt_lookup_num_tokens": 3}, "assisted generation"),
        ({"sliding_window": 700}, {}, "800 tokens don't fit"),
        (
            {
                "max_position_embeddings": 700,
                "rope_parameters": {"rope_type": "dynamic", "factor": 2.0},
            },
            {},
            "change after 700",
        ),
    ],
)
def test_what_chunks_cant_do_is_refused(changes, given, why):
    model = tiny.make_model("mistral", **changes)
    with pytest.raises(Refusal, match=why):
        model.generate(TEXT, cache=new_cache(model, rule="streaming"), **GREEDY | given)


def test_other_folds_a_second_pass_and_a_decoder_that_cant_be_cut_are_refused(reference):
    with pytest.raises(Refusal, match='"cache" or "document"'):
        new_cache(reference, fold="input")
    for fold in ("cache", "document"):
        with pytest.raises(Refusal, match="kvzip needs a second pass"):
            new_cache(reference, fold=fold, rule="kvzip")
    with pytest.raises(Refusal, match="cut into chunks"):
        reference.model.forward(TEXT, cache=new_cache(reference))


def test_the_peak_of_memory_is_under_half_the_plain_models(monkeypatch):
    monkeypatch.undo()  # the promise is for the usual chunks
    model = tiny.make_model("llama", num_hidden_layers=8, head_dim=64, num_attention_heads=2)
    model.set_attn_implementation("sdpa")
    ids, peaks = torch.arange(3000)[None] % 300 + 5, []
    for cache in (None, new_cache(model)):
        with TensorBytes() as counted:
            model.generate(ids, cache=cache, **GREEDY)
        peaks.append(counted.peak)
    assert peaks[1] <= peaks[0] / 2


@torch.no_grad()
@pytest.mark.parametrize(
    ("rows", "most_joint_scores"), [(2, 0), (1, 0), (1, 10**9)], ids=["a batch", "tiles", "jointly"]
)
def test_steps_give_what_one_pass_gives(rows, most_joint_scores, reference, monkeypatch):
    monkeypatch.setattr(slot_attention, "_MOST_JOINT_SCORES", most_joint_scores)
    ids = IDS[0, : rows * 400].view(rows, 400)
    mask = torch.ones(rows, 403, dtype=torch.long)
    mask[-1, :30] = 0
    cache = new_cache(reference, 4)
    reference(ids, mask[:, :400], cache=cache)
    expected = reference(ids[:, :3], mask, cache=copy.deepcopy(cache)).logits
    for step in range(3):
        logits = reference(ids[:, step, None], mask[:, : 401 + step], cache=cache).logits
        assert_close(logits[:, 0], expected[:, step])
