"""Our forward pass against transformers'."""

import json
from pathlib import Path

import pytest
import tiny
import torch
import transformers

from demo.lab.fidelity import fidelity
from wordfold.hub.folders import find_model
from wordfold.model.attention import Step
from wordfold.model.cache import KVCache
from wordfold.model.layers import FAMILIES, Layer, rotation_at
from wordfold.model.passes import Chunk, decode_steps, prefill_chunk
from wordfold.schema.errors import Refusal

ROPE = {"rope_theta": 500.0, "factor": 4.0}
LLAMA3 = {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0}
ORIGINAL = {"original_max_position_embeddings": 2048}
VARIANTS = [
    ("llama", {"tie_word_embeddings": True}),
    ("llama", {"tie_word_embeddings": False, "attention_bias": True, "mlp_bias": True}),
    ("llama", {"rope_parameters": ROPE | LLAMA3 | {"original_max_position_embeddings": 16}}),
    ("llama", {"rope_parameters": ROPE | {"rope_type": "linear"}, "num_key_value_heads": 4}),
    ("qwen2", {"tie_word_embeddings": True}),
    ("qwen2", {"rope_parameters": ROPE | {"rope_type": "yarn"} | ORIGINAL}),
    ("qwen3", {"tie_word_embeddings": True, "head_dim": 16}),
    ("qwen3", {"head_dim": 12, "rope_parameters": ROPE | {"rope_type": "yarn"} | ORIGINAL}),
    ("gpt2", {}),
    ("gpt2", {"n_inner": 40, "tie_word_embeddings": False}),
]


@pytest.mark.parametrize(("kind", "changes"), VARIANTS)
def test_logits_and_attention_rows_of_unequal_rows(kind, changes, tmp_path):
    assert_runs_as_transformers(kind, changes, tmp_path)


def test_registering_a_layer_is_all_that_a_new_family_needs(monkeypatch, tmp_path):
    monkeypatch.setitem(FAMILIES, "mistral", Layer)
    assert_runs_as_transformers("mistral", {"sliding_window": None}, tmp_path)


@pytest.mark.parametrize("kind", list(FAMILIES))
def test_a_familys_layer_compiles_to_one_graph(kind, tmp_path):
    layer = tiny.serve(tiny.save(tiny.make_model(kind), tmp_path)).folding.model.first_layer
    x, rotation = torch.randn(5, 32), rotation_at(layer.arch, torch.arange(5))

    def through(x):
        return layer.finish(x, layer.project(x, rotation)[0].flatten(1))

    assert torch.equal(torch.compile(through, backend="eager", fullgraph=True)(x), through(x))


@torch.no_grad()
def assert_runs_as_transformers(kind, changes, tmp_path):
    theirs = tiny.make_model(kind, **changes)
    ours = tiny.serve(tiny.save(theirs, tmp_path, max_shard_size="30KB")).folding.model
    assert len(list(tmp_path.glob("*.safetensors"))) > 1
    assert ours.parameters == theirs.num_parameters()
    rows = [torch.randint(312, (length,)) for length in (40, 7, 23)]
    caches = [KVCache(ours.network, 50) for _ in rows]
    for ids, cache in zip(rows, caches, strict=True):
        for part in torch.arange(len(ids) - 6).split(9):
            prefill_chunk(Chunk(ours.network.tokens(ids)[part.numpy()], {cache: len(part)}))
    expected = [theirs(ids[None], output_attentions=True) for ids in rows]
    for counts in ((1, 5, 2), (5, 1, 4)):
        steps = [
            Step(cache, cache.length, cache.length, ids[cache.length :][:count].tolist())
            for ids, cache, count in zip(rows, caches, counts, strict=True)
        ]
        for step, predictions, whole in zip(steps, decode_steps(steps), expected, strict=True):
            for at, read in zip(range(step.start, step.end), predictions, strict=True):
                assert torch.allclose(read.next.logits, whole.logits[0, at], atol=1e-4)
                row = whole.attentions[1][0, :, at, : at + 1]
                assert torch.allclose(read.scores.softmax(-1), row, atol=1e-4)


@pytest.mark.download
def test_greedy_tokens_equal_generates_on_a_real_model():
    ours = tiny.serve(tiny.SMALL)
    folder = find_model(tiny.SMALL, print)
    theirs = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    prompt = "Say hello three times, then name a river."
    chat = [{"role": "user", "content": prompt}]
    given = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
    answers = []
    for penalty in (1.0, 1.4):
        settings = {"repetition_penalty": penalty, "max_new_tokens": 20}
        result = ours.compare(prompt, settings | {"rule": "none"}).result()
        expected = theirs.generate(**given, do_sample=False, **settings)[0].tolist()
        assert tiny.ids_of(result) + result["standard"]["token_ids"] == expected
        answers.append(expected)
    assert answers[0] != answers[1]


@pytest.mark.parametrize(
    ("changes", "name"),
    [
        ({"model_type": "bert"}, "bert"),
        ({"model_type": "gpt2", "activation_function": "relu"}, "activation_function"),
        ({"model_type": "gpt2", "scale_attn_by_inverse_layer_idx": True}, "inverse_layer"),
        ({"hidden_act": "gelu"}, "hidden_act"),
        ({"rope_parameters": ROPE | {"rope_type": "dynamic"}}, "dynamic"),
        ({"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
        ({"quantization_config": {"bits": 4}}, "quantization_config"),
        ({"is_causal": False}, "is_causal"),
        ({"model_type": "gpt2", "is_causal": False}, "is_causal"),
        ({"model_type": "llama", "is_causal": None}, "is_causal"),
        ({"model_type": "llama", "layer_types": None, "sliding_window": 8}, "sliding_window"),
        ({"model_type": "gpt2", "layer_types": None, "sliding_window": 8}, "sliding_window"),
        ({"model_type": "llama", "layer_types": None, "attention_chunk_size": 8}, "chunk_size"),
        ({"layer_types": ["full_attention", "chunked_attention", "full_attention"]}, "chunked"),
        ({"per_layer_config": {"1": {"rms_norm_eps": 0.5}}}, "per_layer_config"),
        ({"per_layer_config": {"1": {"skip": ["mlp"]}}}, "per_layer_config"),
        ({"kv_sharing_modes": [None, None, "reuse"]}, "kv_sharing_modes"),
        ({"transformers_weights": "other.safetensors"}, "transformers_weights"),
        (
            {"use_sliding_window": True, "max_window_layers": 1}
            | {"sliding_window": 8, "layer_types": None},
            "sliding_window",
        ),
    ],
)
def test_an_unimplemented_feature_is_refused_by_name(changes, name, reference, tmp_path):
    config = tmp_path / "config.json"
    config.write_text(json.dumps(reference.config.to_dict() | changes))
    with pytest.raises(Refusal, match=f"implement .*{name}|model_type is '{name}'"):
        tiny.serve(tmp_path)


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("llama", {"is_causal": True, "sliding_window": 8192, "attention_chunk_size": None}),
        ("qwen2", {"sliding_window": 4, "use_sliding_window": False, "max_window_layers": 0}),
        ("llama", {"tie_word_embeddings": True, "pretraining_tp": 2, "attention_dropout": 0.5}),
        ("gpt2", {"reorder_and_upcast_attn": True}),
    ],
)
def test_other_keys_give_transformers_answer(kind, changes, tmp_path):
    config = Path(tiny.save(tiny.make_model(kind), tmp_path), "config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))
    found = fidelity(str(tmp_path), [tiny.STORY], steps=4)
    assert found.identical == 1 and found.largest_gap < 1e-4
