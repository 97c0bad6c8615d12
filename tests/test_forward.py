"""Our forward pass against transformers'."""

import json
from dataclasses import replace
from functools import partial

import pytest
import tiny
import torch
import transformers

from wordfold.base.errors import Refusal
from wordfold.compare.folding import Folding
from wordfold.compare.service import Service
from wordfold.model import hardware, kernels
from wordfold.model.cache import Cache
from wordfold.model.model import load_model
from wordfold.model.passes import Chunk, Step, read_chunk, take_steps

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
]


@pytest.mark.parametrize(("kind", "changes"), VARIANTS)
@torch.no_grad()
def test_logits_and_attention_rows_of_unequal_rows(kind, changes, tmp_path):
    theirs = tiny.make_model(kind, **changes)
    ours = tiny.serve(tiny.save(theirs, tmp_path, max_shard_size="30KB")).folding.model
    assert len(list(tmp_path.glob("*.safetensors"))) > 1
    assert ours.parameters == theirs.num_parameters()
    rows = [torch.randint(312, (length,)) for length in (40, 7, 23)]
    caches = [Cache(ours.network, 50) for _ in rows]
    for ids, cache in zip(rows, caches, strict=True):
        for part in torch.arange(len(ids) - 2).split(9):
            read_chunk(Chunk(cache, ours.network.embed(ids[part]), part))
    for at in (-2, -1):
        steps = [Step(c, int(ids[at]), c.length) for ids, c in zip(rows, caches, strict=True)]
        for ids, output in zip(rows, take_steps(steps), strict=True):
            expected = theirs(ids[None], output_attentions=True)
            assert torch.allclose(output.logits, expected.logits[0, at], atol=1e-4)
            row = expected.attentions[1][0, :, at, : len(ids) + at + 1]
            assert torch.allclose(output.scores[:, 0].softmax(-1), row, atol=1e-4)


@torch.no_grad()
def test_heatmaps_and_relations_are_transformers_attention(service, reference):
    prompt = tiny.STORY * 5  # more than one chunk
    result = service.groups(prompt).result()
    expected = reference(torch.tensor([tiny.ids_of(result)]), output_attentions=True).attentions
    maps = [
        (result["attention"], expected[0][0].mean(0)),
        (service.attention(prompt, None, 2, 3).result(), expected[2][0, 3]),
        (service.attention(prompt, None, 1, None).result(), expected[1][0].mean(0)),
    ]
    for ours, theirs in maps:
        assert ours["block"] == 1 and len(theirs) > 128
        for i, row in enumerate(ours["weights"]):
            assert row[: i + 1] == pytest.approx(theirs[i, : i + 1].tolist(), abs=1e-4)
            assert set(row[i + 1 :]) <= {None}
    strong = {(i, j) for i, j in (maps[0][1] > 0.1).nonzero().tolist() if i != j}
    assert {(r["source"], r["target"]) for r in result["relations"]} == strong


@torch.no_grad()
def test_untrained_groups_keep_their_last_position(service, reference):
    result = service.compare(tiny.STORY, {"compression": 2, "max_new_tokens": 6}).result()
    ids, table = tiny.ids_of(result), reference.get_input_embeddings().weight
    vectors = []
    for group in result["groups"]:
        members = torch.tensor([ids[i] for i in group["tokens"]])
        weights = (members + 1.0).sqrt()
        vectors.append(weights @ table[members] / weights.sum())
    answer = result["standard"]["token_ids"][:-1]
    positions = [g["tokens"][-1] for g in result["groups"]] + [*range(len(ids), len(ids) + 5)]
    following = reference(
        inputs_embeds=torch.cat([torch.stack(vectors), table[answer]])[None],
        position_ids=torch.tensor([positions]),
        attention_mask=torch.ones(1, len(positions)),
    ).logits[0, -6:]
    standard = reference(torch.tensor([ids + answer])).logits[0, -6:]
    p, q = standard.softmax(-1), following.softmax(-1)
    entropy_diff = (p * p.log2()).sum(-1) - (q * q.log2()).sum(-1)
    agreement = result["agreement"]
    assert agreement["kl_steps"] == pytest.approx((p * (p / q).log2()).sum(-1).tolist(), abs=1e-4)
    assert agreement["entropy_diff"] == pytest.approx(entropy_diff.tolist(), abs=1e-4)
    assert agreement["top1"] == pytest.approx(float((p.argmax(-1) == q.argmax(-1)).float().mean()))
    first = standard[0]
    summary = {
        "min": first.min(),
        "max": first.max(),
        "mean": first.mean(),
        "std": first.std(False),
    }
    summary = {name: float(value) for name, value in summary.items()}
    assert result["standard"]["steps"][0]["logits"] == pytest.approx(summary, abs=1e-4)
    assert result["grouped"]["cache_bytes"] == len(vectors) * 3 * 2 * 2 * 16 * 4


def test_greedy_tokens_equal_generates_on_a_real_model():
    ours = tiny.serve(tiny.SMALL)
    theirs = transformers.AutoModelForCausalLM.from_pretrained(tiny.SMALL, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny.SMALL)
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
        ({"model_type": "gpt2"}, "gpt2"),
        ({"hidden_act": "gelu"}, "hidden_act"),
        ({"rope_parameters": ROPE | {"rope_type": "dynamic"}}, "dynamic"),
        ({"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
        ({"quantization_config": {"bits": 4}}, "quantization_config"),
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
    with pytest.raises(Refusal, match=name):
        tiny.serve(tmp_path)


# oneDNN's bfloat16 needs a CPU that has it, so its packing is checked in float32 here.
ONEDNN_FLOAT32 = replace(kernels.ONEDNN, pack=partial(kernels.pack_onednn, dtype=torch.float32))
KERNELS = [kernels.plain("cpu", torch.bfloat16), kernels.plain("cpu", torch.float16)]
KERNELS += [k for k in (kernels.FBGEMM, kernels.ONEDNN, ONEDNN_FLOAT32) if hardware.probe(k) < 9]


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)
def test_every_kernel_agrees_with_float32(kernel, tiny_folder, service):
    settings = {"max_new_tokens": 1}
    other = Service(Folding(load_model(tiny_folder, kernel)), threaded=False)
    exact, rounded = (s.compare(tiny.STORY, settings).result() for s in (service, other))
    assert exact["groups"] == rounded["groups"]
    for lane in ("standard", "following"):
        expected = tiny.column(exact[lane]["steps"])
        assert tiny.column(rounded[lane]["steps"]) == pytest.approx(expected, abs=0.05)


def test_the_probe_rejects_a_kernel_that_is_wrong_or_missing():
    def missing(weight, bias):
        raise RuntimeError("not on this CPU")

    for pack in (missing, lambda weight, bias: lambda x: 2 * x @ weight.T):
        assert hardware.probe(replace(kernels.FBGEMM, pack=pack)) == float("inf")
