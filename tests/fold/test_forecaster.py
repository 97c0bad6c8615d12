"""Fitting, keeping and finding a forecaster."""

import json
import math

import pytest
import safetensors.torch
import tiny
import torch

import wordfold
from wordfold.compare.service import Service, load_folding
from wordfold.fold.cache import calibration, observation, store
from wordfold.fold.cache.forecast.features import Features
from wordfold.fold.cache.heads import choose_groups
from wordfold.fold.cache.prompt_cache import PromptCache
from wordfold.io.storage import sole_writer, write_atomically
from wordfold.schema.errors import Refusal
from wordfold.schema.options import DEFAULT_MODEL, ModelOptions
from wordfold.schema.settings import Settings

CACHE = {"fold": "cache", "max_new_tokens": 4}
STORED = tiny.STORED / "forecaster-1.safetensors"


def digest_used(service):
    return service.groups(tiny.STORY, CACHE).result()["cache"]["forecaster"]


def test_a_model_fits_its_own_once_and_any_tuning_needs_another(tmp_path, cli):
    model = tiny.make_model("llama", seed=5)
    run = ["run", tiny.STORY, "--fold", "cache", "--max-new-tokens", 2, "--model"]
    assert "Calibrating [" in cli(*run, tiny.save(model, tmp_path / "one"))[2]
    assert "Calibrating" not in cli(*run, tiny.save(model, tmp_path / "copy"))[2]
    model.model.layers[1].self_attn.q_proj.weight.data *= 1.1
    assert "Calibrating [" in cli(*run, tiny.save(model, tmp_path / "tuned"))[2]


def test_a_fit_goes_on_when_the_first_to_ask_leaves_and_others_are_served(tmp_path):
    service = tiny.serve(tiny.save(tiny.make_model("llama", seed=6), tmp_path))
    first = service.compare(tiny.STORY, CACHE)
    assert service.compare("the fox", {"max_new_tokens": 1}).result() and "%" in first.job.news
    first.cancel()
    assert digest_used(service) == digest_used(tiny.serve(tmp_path))


def prompt_file(path, count=24, start=0):
    path.write_text("\n".join(tiny.STORY[n:] for n in range(start, start + count)))
    return path


def test_calibrate_on_a_users_file(tiny_folder, service, tmp_path, cli):
    out = tmp_path / "mine.safetensors"
    command = ["calibrate", prompt_file(tmp_path / "a.txt"), "--model", tiny_folder, "--out", out]
    with sole_writer(out):
        assert "Another run is writing" in cli(*command)[2]
    assert cli(*command)[0] == 0 and store.read_card(out)["prompts"] == 24
    assert digest_used(tiny.serve(tiny_folder, forecaster=str(out))) != digest_used(service)
    assert "not overwritten unasked" in cli(*command)[2]

    other = tiny.save(tiny.make_model("llama", seed=7), tmp_path / "other")
    with pytest.raises(Refusal, match="whose weights are not those of"):
        tiny.serve(other, forecaster=str(out))


def test_a_users_own_forecaster_is_replaced_only_when_they_ask(tmp_path, cli):
    folder = tiny.save(tiny.make_model("llama", seed=8), tmp_path / "model")
    first_use = digest_used(tiny.serve(folder))
    assert cli("calibrate", prompt_file(tmp_path / "a.txt"), "--model", folder)[0] == 0
    own = digest_used(tiny.serve(folder))
    assert own != first_use

    second = ["calibrate", prompt_file(tmp_path / "b.txt", start=5), "--model", folder]
    assert "--replace" in cli(*second)[2] and "--replace" in cli("calibrate", "--model", folder)[2]
    (tmp_path / "few.txt").write_text("hi there\n" * 50)
    said = cli("calibrate", tmp_path / "few.txt", "--model", folder, "--replace")[2]
    assert "at least 24 different prompts, and this file has 1" in said
    assert digest_used(tiny.serve(folder)) == own
    assert cli(*second, "--replace")[0] == 0 and digest_used(tiny.serve(folder)) != own


def test_a_first_fit_never_overwrites_one_that_was_saved_meanwhile(tmp_path):
    service = tiny.serve(tiny.save(tiny.make_model("llama", seed=10), tmp_path))
    fitting = service.folding.forecaster._first_fit("cache")
    next(fitting)
    path = store.own_path(service.folding.model.signature)
    write_atomically(path, b"another process's")
    list(fitting)
    assert path.read_bytes() == b"another process's"


def load(path):
    return store.load(path, "a model", store.read_card(path)["base_signature"])


@pytest.mark.parametrize("path", [*store.SHIPPED.iterdir(), STORED], ids=lambda path: path.stem)
def test_a_damaged_file_is_refused(path, tmp_path):
    data = path.read_bytes()
    half = len(data) // 2
    damaged = [data[:-9], data[:half] + bytes(len(data) - half)]
    if path != STORED:  # which has no checksum
        damaged.append(data[:-4] + bytes([data[-4] ^ 1]) + data[-3:])
    for each in damaged:
        (tmp_path / "copy").write_bytes(each)
        with pytest.raises(Refusal, match="is damaged"):
            load(tmp_path / "copy")


def test_a_newer_format_is_refused(tmp_path):
    card = json.dumps(store.read_card(STORED) | {"format": 3})
    safetensors.torch.save_file({"a": torch.ones(1)}, tmp_path / "f", {"wordfold forecaster": card})
    with pytest.raises(Refusal, match="newer format"):
        load(tmp_path / "f")


def test_a_released_forecaster_has_the_digest_and_gives_the_groups_that_it_did():
    def numbers(seed, *shape):
        return (seed * torch.arange(math.prod(shape)).double() ** 2).sin().float().view(shape)

    whole = PromptCache(
        numbers(1, 3, 2, 40, 8), numbers(2, 3, 2, 40, 8), numbers(3, 3, 2, 2, 24, 8)
    )
    fold = choose_groups(whole, load(STORED), Settings(fold="cache", compression=4), ())
    ends = [own.nonzero().flatten().tolist() for own in fold.ends]
    then = json.loads(STORED.with_suffix(".json").read_text())
    assert {"digest": fold.forecaster, "ends": ends} == then


def test_a_fit_that_is_not_sound_is_refused_and_not_kept(tmp_path, monkeypatch):
    model = tiny.make_model("llama", seed=11)
    service = tiny.serve(tiny.save(model, tmp_path))
    before = set(store.own_path("").parent.glob("*"))
    monkeypatch.setattr(calibration, "_LEARNING_RATE", 1000)
    with pytest.raises(Refusal, match="no better than"):
        digest_used(service)
    model.model.layers[1].self_attn.k_proj.weight.data[0, 0] = torch.inf
    with pytest.raises(Refusal, match="not finite"):
        wordfold.FoldedCache(model, tokenizer=tiny.make_tokenizer())
    assert set(store.own_path("").parent.glob("*")) == before


def test_the_needs_are_squared_attention_in_transformers(reference, service):
    def squares(ids):
        weights = torch.cat(reference(ids, output_attentions=True).attentions)
        return weights.square().view(6, 2, *weights.shape[-2:]).sum(1)

    def is_need(need, expected):
        return torch.allclose(need, expected.clamp(max=0.05), atol=1e-5)

    seen, ids = [], list(range(5, 65))
    with torch.no_grad():
        list(observation.observe(service.folding.forecaster._decoder, [ids[:9], ids], seen))
        whole = reference.generate(torch.tensor([ids]), max_new_tokens=32, do_sample=False)
        answering = squares(whole[:, :-1])
        repeating = squares(torch.tensor([ids + ids[1:]]))
    assert torch.allclose(seen[1].seen.attention[0], answering[:, 36:60, 1:60].mean(1), atol=1e-5)
    assert is_need(seen[1].answered, answering[:, 60:, 1:60].mean(1))
    assert is_need(seen[1].asked, answering[:, 36:, 1:36].mean(1))
    assert is_need(seen[1].repeated, repeating[:, 60:, 1:36].sum(1) / 60)


def test_a_fit_learns_both_needs_from_their_evidence():
    def example():
        attention = (1e-2 * torch.rand(4, 30) ** 8).expand(3, -1, -1)
        key_lengths = torch.rand(4, 30) + 0.5
        document = Features([torch.randn(4, 30, 8)], torch.ones(4, 30) * 3, key_lengths, None)
        later = 1e-3 * key_lengths**4
        seen = document._replace(attention=attention)
        return observation.Observation(seen, attention[0].roll(1, 1), document, later, 7 * later)

    def correlation(log_forecast, need):
        return torch.corrcoef(torch.stack([log_forecast.exp(), need])[..., 1:].flatten(1))[0, 1]

    torch.manual_seed(0)
    steps = calibration.fit([example() for _ in range(40)])
    with pytest.raises(StopIteration) as finished:
        while True:
            next(steps)
    forecaster = finished.value.value
    new = example()
    assert correlation(forecaster.question(new.seen), new.answered) > 0.8
    assert correlation(forecaster.document(new.document), new.asked) > 0.8
    assert 0.7 < forecaster(new.document).needs.exp().mean() / new.asked.mean() < 1.4


def test_a_format_1_forecaster_goes_on_serving_the_cache_fold_alone(tmp_path):
    folder = tiny.save(tiny.make_model("llama", seed=12), tmp_path)
    service = tiny.serve(folder)
    path = store.own_path(service.folding.model.signature)
    card = store.read_card(STORED) | {"base_signature": service.folding.model.signature}
    metadata = {"wordfold forecaster": json.dumps(card)}
    data = safetensors.torch.save(safetensors.torch.load_file(STORED), metadata)
    write_atomically(path, data)

    def digests(service):
        asked = service.groups("Who ran?", {"fold": "document", "document": tiny.STORY}).result()
        return asked["cache"]["forecaster"], digest_used(service)

    of_document, of_cache = digests(service)
    assert of_cache == load(path).digest != of_document
    assert digests(tiny.serve(folder)) == (of_document, of_cache) and path.read_bytes() == data

    chosen = tiny.serve(folder, forecaster=str(path))
    assert digest_used(chosen) == of_cache
    with pytest.raises(Refusal, match="format 1, which can't fold a document"):
        digests(chosen)


@pytest.mark.download
@pytest.mark.parametrize("name", [DEFAULT_MODEL, tiny.SMALL, "openai-community/gpt2"])
def test_a_shipped_forecaster_is_found_and_keeps_the_answer(name):
    service = Service(load_folding(ModelOptions(name, device="cpu")), threaded=False)
    assert service.folding.forecaster.found("document")
    prompt = "Anna keeps bees on the hill. Her brother Tom mends boats. The one who keeps bees is"
    drift = {
        rule: service.compare(
            prompt, CACHE | {"rule": rule, "compression": 2, "max_new_tokens": 6}
        ).result()["agreement"]["kl"]
        for rule in ("learned", "random")
    }
    assert drift["learned"] < min(0.05, drift["random"])
