"""Models whose weights float16 can't hold, against transformers."""

import pytest
import tiny
import torch
from transformers import AutoModelForCausalLM

from wordfold.compare.service import Service
from wordfold.fold.folding import Folding
from wordfold.fold.input import store
from wordfold.fold.input.adapter import Adapter2
from wordfold.kernels import linear
from wordfold.model.loading import choose_kernel, load_model
from wordfold.schema.options import ModelOptions

STEPS = 8
FAINT = 2.0**-21  # a power of two, so that scaling rounds nothing; weights end up near 1e-7


def one_huge_weight(model):
    model.model.layers[1].mlp.down_proj.weight[3, 5] = 70_000


def one_huge_weight_in_the_head(model):
    model.lm_head.weight[7, 5] = -70_000


def huge_embeddings_that_are_the_head_too(model):
    model.lm_head.weight = model.model.embed_tokens.weight
    model.config.tie_word_embeddings = True
    model.lm_head.weight /= FAINT
    model.model.norm.weight *= FAINT


def faint_matrices(model):
    for layer in model.model.layers:
        layer.post_attention_layernorm.weight /= FAINT
        layer.mlp.gate_proj.weight *= FAINT
        layer.mlp.up_proj.weight *= FAINT


def faint_values_beside_usual_queries(model):
    attention = model.model.layers[0].self_attn
    attention.v_proj.weight *= 2.0**-16
    attention.o_proj.weight *= 2.0**16


def faint_columns(model):
    for layer in model.model.layers:
        layer.post_attention_layernorm.weight[20:] /= FAINT
        layer.mlp.gate_proj.weight[:, 20:] *= FAINT
        layer.mlp.up_proj.weight[:, 20:] *= FAINT


def faint_rows(model):
    for layer in model.model.layers:
        layer.mlp.up_proj.weight[:9] *= 2.0**-16
        layer.mlp.down_proj.weight[:, :9] *= 2.0**16


def huge_keys_and_values(model):
    attention = model.model.layers[0].self_attn
    model.model.layers[0].input_layernorm.weight *= 2.0**17
    attention.q_proj.weight.zero_()
    attention.o_proj.weight *= 2.0**-4


BEYOND_ITS_RANGE = [one_huge_weight, one_huge_weight_in_the_head, faint_matrices]
BEYOND_ITS_RANGE += [huge_embeddings_that_are_the_head_too, faint_values_beside_usual_queries]
WITHIN_ITS_RANGE = [faint_columns, faint_rows, huge_keys_and_values]


@torch.no_grad()
def changed(change, folder, dtype=torch.float32):
    """Its other weights are ones that float16 holds exactly, so no rounding hides a loss."""
    model = tiny.make_model("llama").bfloat16().float()
    change(model)
    tiny.save(model.to(dtype), folder)
    return AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)


@torch.no_grad()
def assert_answers_as(theirs, service):
    result = service.compare(tiny.STORY, {"rule": "none", "max_new_tokens": STEPS}).result()
    answer = result["standard"]["token_ids"]
    logits = theirs(torch.tensor([tiny.ids_of(result) + answer[:-1]])).logits[0, -len(answer) :]
    assert answer == logits.argmax(-1).tolist()
    highest = [step["logits"]["max"] for step in result["standard"]["steps"]]
    assert highest == pytest.approx(logits.amax(-1).tolist(), rel=1e-4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("change", BEYOND_ITS_RANGE)
def test_a_model_beyond_float16_runs_in_float32(change, dtype, tmp_path):
    theirs = changed(change, tmp_path, dtype)
    service = tiny.serve(tmp_path, precision="auto")
    assert service.folding.model.network.kernel.name == "float32"
    assert_answers_as(theirs, service)


@pytest.mark.parametrize("has_panels", [True, False])
@pytest.mark.parametrize("change", WITHIN_ITS_RANGE)
def test_odd_channels_are_kept_beside_the_quick_kernel(change, has_panels, tmp_path, monkeypatch):
    if not has_panels:
        monkeypatch.setattr(linear, "has_panels", lambda: False)
    theirs = changed(change, tmp_path)
    service = tiny.serve(tmp_path, precision="auto")
    network = service.folding.model.network
    assert network.kernel.name == choose_kernel(ModelOptions(device="cpu"), network.arch).name
    assert_answers_as(theirs, service)


@pytest.mark.parametrize("change", BEYOND_ITS_RANGE + WITHIN_ITS_RANGE)
def test_a_small_gpus_kernel_keeps_such_matrices_in_float32(change, tmp_path):
    theirs = changed(change, tmp_path)
    options = ModelOptions(str(tmp_path), device="cpu")
    model = load_model(options, adapt=lambda _: linear.half_weights("cpu"))
    assert_answers_as(theirs, Service(Folding(model), threaded=False))


def test_an_adapter_keeps_the_mean_of_huge_embeddings(tmp_path):
    theirs = changed(lambda model: model.model.embed_tokens.weight.mul_(1e8), tmp_path / "model")
    model = tiny.serve(tmp_path / "model").folding.model
    store.save_adapter(tmp_path / "adapter", Adapter2.untrained(model.network), model, {})
    centre = store.find_adapter(str(tmp_path / "adapter"), model).module.centre
    torch.testing.assert_close(centre, theirs.model.embed_tokens.weight.mean(0))


@pytest.mark.download
@pytest.mark.parametrize("name", [tiny.SMALL, "openai-community/gpt2"])
def test_every_matrix_of_an_ordinary_model_is_packed(name, monkeypatch):
    verdicts, loses_a_channel = [], linear.float16.loses_a_channel

    def noted(matrix):
        verdicts.append(loses_a_channel(matrix))
        return verdicts[-1]

    monkeypatch.setattr(linear.float16, "loses_a_channel", noted)
    options = ModelOptions(name, device="cpu")
    network = load_model(options).network
    assert network.kernel.name == choose_kernel(options, network.arch).name
    assert not any(verdicts)
