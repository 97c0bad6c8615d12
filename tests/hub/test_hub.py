"""Finding a model or an adapter, and what is said when that fails."""

import errno
import json
import os
import shutil
import threading
from pathlib import Path

import hubs
import pytest
import safetensors.torch
import tiny
import transformers
from huggingface_hub import constants, file_download, snapshot_download
from huggingface_hub.errors import LocalEntryNotFoundError

from wordfold.fold.input import store
from wordfold.fold.input.adapter import Adapter2
from wordfold.hub.folders import find_config, find_model
from wordfold.schema.options import PINNED_REVISIONS

OLD, NEW = "b" * 40, "c" * 40


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with hubs.Hub() as hub:
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        files = hub.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", files)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield hub
        hub.shutdown()


@pytest.fixture
def refusal(cli):
    def refused(*flags):
        status, out, err = cli("groups", "a", *flags)
        assert (status, out) == (2, "") and "Traceback" not in err
        return err.splitlines()[-1]

    return refused


@pytest.fixture
def facts(cli):
    return lambda *flags: json.loads(cli("groups", "a", "--json", *flags)[1])["model"]


def test_an_absent_or_gated_model_or_revision(hub, refusal, tiny_folder):
    hub.publish("some/gated", tiny_folder, gated=True)
    hub.publish("some/model", tiny_folder)
    assert "Unknown model some/other" in refusal("--model", "some/other")
    assert "Unknown model not a name" in refusal("--model", "not a name")
    assert "is gated" in (said := refusal("--model", "some/gated")) and "hf auth login" in said
    assert "has no revision v9" in refusal("--model", "some/model", "--revision", "v9")
    assert "is a folder" in refusal("--model", tiny_folder, "--revision", "v9")


def test_only_a_cached_model_runs_without_the_hub(hub, refusal, facts, tiny_folder, monkeypatch):
    hub.publish("some/model", tiny_folder)
    assert facts("--model", "some/model")["revision"] == hubs.MAIN
    hub.broken = True
    assert "answers with error 400" in refusal("--model", "some/other")
    hub.shutdown()
    hub.server_close()
    assert "Connect to the network" in refusal("--model", "some/other")
    assert facts("--model", "some/model")["revision"] == hubs.MAIN
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert "HF_HUB_OFFLINE is set" in refusal("--model", "some/other")


def test_a_full_disk_is_named_and_the_download_carries_on(
    hub, refusal, facts, tiny_folder, monkeypatch
):
    def write(url, *given, **options):
        if url.endswith(".safetensors"):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return http_get(url, *given, **options)

    hub.publish("some/model", tiny_folder)
    http_get = file_download.http_get
    with monkeypatch.context() as patch:
        patch.setattr(file_download, "http_get", write)
        assert "The disk is full" in refusal("--model", "some/model")
    assert facts("--model", "some/model")["layers"] == 3


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"m-Q4.gguf": b"x", "README.md": b"y"}, "only GGUF"),
        ({"m-Q4.gguf": b"x", "config.json": b'{"model_type": "llama"}'}, "only GGUF"),
        ({"adapter_config.json": b"{}", "adapter_model.safetensors": b"x"}, "only a PEFT adapter"),
        ({"config.json": b'{"model_type": "bert"}', "model.safetensors": b"x"}, "'bert'"),
        ({"config.json": b'{"model_type": "llama"}', "model.onnx": b"x"}, "neither"),
        ({"README.md": b"y"}, "no config.json"),
    ],
)
def test_what_cant_run_is_named_before_any_weights_move(files, cause, hub, refusal, tmp_path):
    hub.publish("some/model", files)
    assert cause in refusal("--model", "some/model")
    assert set(hub.downloaded) <= {"config.json"}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    assert cause in refusal("--model", tmp_path)


def test_a_revision_pins_and_so_does_a_shipped_adapter(hub, facts, tiny_folder):
    for commit in (hubs.MAIN, OLD, PINNED_REVISIONS[tiny.SMALL]):
        hub.publish(tiny.SMALL, tiny_folder, commit)
    assert facts("--model", tiny.SMALL)["revision"] == PINNED_REVISIONS[tiny.SMALL]
    assert facts("--model", tiny.SMALL, "--revision", OLD)["revision"] == OLD
    assert facts("--model", tiny.SMALL, "--revision", "main")["revision"] == hubs.MAIN


def test_pickled_weights_are_fetched_only_where_there_are_no_others(hub, facts, tmp_path):
    llama, memory = tiny.make_model("llama"), tiny.make_memory()
    hub.publish("some/pickled", tiny.save_with_memory(llama, memory, tmp_path / "a"))
    assert facts("--model", "some/pickled")["memory"] is True
    hub.downloaded.clear()
    hub.publish("some/both", tiny.save(llama, tmp_path / "a"))
    assert facts("--model", "some/both") and "pytorch_model.bin" not in hub.downloaded


def test_an_adapter_by_its_hub_name(hub, refusal, facts, tiny_folder, tiny_adapter):
    hub.publish("some/adapter", tiny_adapter)
    hub.publish("some/lora", {"adapter_config.json": b"{}", "adapter_model.safetensors": b"x"})
    flags = ("--model", tiny_folder, "--adapter")
    assert "Unknown adapter some/other" in refusal(*flags, "some/other")
    assert "it is a PEFT adapter" in refusal(*flags, "some/lora")
    assert facts(*flags, "some/adapter") == facts(*flags, tiny_adapter)
    hub.broken = True
    assert facts(*flags, "some/adapter")["merge"] == "trained"


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "tokenizer.json"])
def test_a_half_downloaded_file_says_what_to_do(name, refusal, tiny_folder, tmp_path):
    path = shutil.copytree(tiny_folder, tmp_path / "copy") / name
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert "download the model again" in refusal("--model", path.parent)


def test_an_update_is_fetched_unless_a_commit_is_named(
    hub, facts, tiny_folding, tiny_folder, tiny_adapter, tmp_path
):
    newer = tmp_path / "newer"
    store.save_adapter(
        newer, Adapter2.untrained(tiny_folding.model.network), tiny_folding.model, {}
    )
    hub.publish("some/model", tiny_folder)
    hub.publish("some/adapter", tiny_adapter)
    flags = ("--model", "some/model", "--adapter", "some/adapter")
    before = facts(*flags)
    hub.downloaded.clear()
    assert facts(*flags) == before and not hub.downloaded
    hub.publish("some/adapter", newer, NEW, is_latest=True)
    hub.publish("some/model", tiny_folder, NEW, is_latest=True)
    after = facts(*flags)
    assert after["revision"] == NEW and after["adapter"] not in (None, before["adapter"])
    assert facts(*flags, "--revision", hubs.MAIN)["revision"] == hubs.MAIN


@pytest.fixture
def files(tiny_folder):
    return {path.name: path.read_bytes() for path in Path(tiny_folder).iterdir()}


@pytest.fixture
def sharded(reference, tmp_path):
    folder = Path(tiny.save(reference, tmp_path / "sharded", max_shard_size="60KB"))
    assert (folder / "model.safetensors.index.json").exists()
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def go_offline(monkeypatch):
    return lambda: monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)


def retuned(files):
    """Each file differs from its old self, so none of them is in the cache yet."""
    changed = {name: data + b" " for name, data in files.items()}
    weights = safetensors.torch.load(files["model.safetensors"])
    halved = {name: tensor / 2 for name, tensor in weights.items()}
    return changed | {"model.safetensors": safetensors.torch.save(halved)}


@pytest.mark.parametrize("updater", ["wordfold", "another program"])
@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "chat_template.jinja"])
def test_a_failed_update_leaves_the_old_model_running(
    name, updater, hub, cli, facts, files, go_offline
):
    hub.publish("some/model", files)
    before = facts("--model", "some/model")
    hub.publish("some/model", retuned(files), NEW, is_latest=True)
    hub.errors[name] = (400, "Out of order")
    if updater == "another program":
        with pytest.raises(LocalEntryNotFoundError):
            snapshot_download("some/model")
    status, out, err = cli("groups", "a", "--json", "--model", "some/model")
    assert (status, json.loads(out)["model"]) == (0, before)
    assert "cached commit aaaaaaa" in err and "Out of order" in err
    go_offline()
    assert facts("--model", "some/model") == before
    assert find_config("some/model").name == find_model("some/model", print).name == hubs.MAIN


@pytest.mark.parametrize("revision", ["main", "dev"])
def test_an_interrupted_update_is_finished_later(revision, hub, facts, files, monkeypatch):
    def interrupt(url, *given, **options):
        if url.endswith(".safetensors"):
            raise KeyboardInterrupt
        return http_get(url, *given, **options)

    def revision_offline():
        with monkeypatch.context() as patch:
            patch.setattr(constants, "HF_HUB_OFFLINE", True)
            assert Path(snapshot_download("some/model", revision=revision)).is_dir()
            return facts(*flags)["revision"]

    flags, http_get = ("--model", "some/model", "--revision", revision), file_download.http_get
    hub.publish("some/model", files)
    hub.repos["some/model"].branches["dev"] = hubs.MAIN
    facts(*flags)
    hub.publish("some/model", retuned(files), NEW, is_latest=True)
    hub.repos["some/model"].branches["dev"] = NEW
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(file_download, "http_get", interrupt)
        find_model("some/model", print, revision)
    assert revision_offline() == hubs.MAIN
    assert facts(*flags)["revision"] == NEW
    assert revision_offline() == NEW


@pytest.mark.parametrize(
    "changes",
    [
        {"config.json": b'{"model_type": "bert"}'},
        {"model.safetensors": b"cut"},
        {"model.safetensors": None},
        {"tokenizer.json": b"{"},
    ],
    ids=str,
)
def test_a_new_commit_that_cant_run_is_passed_over(changes, hub, facts, files, go_offline):
    hub.publish("some/model", files)
    before = facts("--model", "some/model")
    newer = {name: data for name, data in (files | changes).items() if data}
    hub.publish("some/model", newer, NEW, is_latest=True)
    assert facts("--model", "some/model") == before
    go_offline()
    assert facts("--model", "some/model") == before


@pytest.mark.parametrize("trouble", ["refused", "damaged", "moved by another program"])
def test_a_failed_update_leaves_the_old_adapter_running(
    trouble, hub, facts, tiny_folder, tiny_adapter, go_offline
):
    flags = ("--model", tiny_folder, "--adapter", "some/adapter")
    hub.publish("some/adapter", tiny_adapter)
    before = facts(*flags)
    newer = {store.CARD: Path(tiny_adapter, store.CARD).read_bytes(), store.WEIGHTS: b"other"}
    hub.publish("some/adapter", newer, NEW, is_latest=True)
    if trouble != "damaged":
        hub.errors[store.WEIGHTS] = (400, "Out of order")
    if trouble == "moved by another program":
        snapshot_download("some/adapter", allow_patterns=store.CARD)
    assert facts(*flags) == before
    assert store.adapter_folder("some/adapter", print).name == hubs.MAIN
    go_offline()
    assert facts(*flags) == before


def test_one_revision_never_stands_in_for_another(hub, refusal, facts, files, go_offline):
    hub.publish("some/model", files, OLD)
    hub.publish("some/model", retuned(files), NEW, is_latest=True)
    hub.repos["some/model"].branches |= {"v1": OLD, "v2": NEW}
    assert facts("--model", "some/model", "--revision", "v1")["revision"] == OLD
    go_offline()
    for revision in ("v2", "main", NEW):
        assert "not fully downloaded" in refusal("--model", "some/model", "--revision", revision)


def test_a_shipped_adapters_commit_gives_way_to_a_cached_one(hub, facts, files):
    hub.publish(tiny.SMALL, files)
    hub.publish(tiny.SMALL, retuned(files), PINNED_REVISIONS[tiny.SMALL])
    snapshot_download(tiny.SMALL)
    hub.errors["model.safetensors"] = (400, "Out of order")
    assert facts("--model", tiny.SMALL)["revision"] == hubs.MAIN


def test_a_sharded_model_that_transformers_cached_runs_offline(hub, cli, sharded, go_offline):
    hub.publish("some/model", sharded | {"trainer_state.json": b"{}", "onnx/config.json": b"{}"})
    transformers.AutoModelForCausalLM.from_pretrained("some/model")
    transformers.AutoTokenizer.from_pretrained("some/model")
    assert "trainer_state.json" not in hub.downloaded
    go_offline()
    status, _, err = cli("groups", "a", "--model", "some/model")
    assert status == 0 and "failed" not in err


def test_a_copy_without_its_generation_config_runs_and_is_completed_when_it_can_be(
    hub, facts, sharded
):
    hub.publish("some/model", sharded)
    snapshot_download("some/model", ignore_patterns="generation_config.json")
    hub.broken = True
    assert facts("--model", "some/model")["revision"] == hubs.MAIN
    hub.broken = False
    hub.downloaded.clear()
    assert facts("--model", "some/model") and hub.downloaded == ["generation_config.json"]


@pytest.mark.parametrize("lacking", ["model-00002-*", "chat_template.jinja", "tokenizer_config.*"])
def test_a_copy_that_would_answer_otherwise_is_not_run(lacking, hub, refusal, sharded, go_offline):
    hub.publish("some/model", sharded)
    snapshot_download("some/model", ignore_patterns=lacking)
    go_offline()
    assert "not fully downloaded" in refusal("--model", "some/model")


@pytest.mark.parametrize(
    ("status", "advice"),
    [
        (403, "Please enable access to public gated repositories in your fine-grained token"),
        (401, "Invalid credentials in Authorization header"),
        (401, 'User Access Token "class" is expired'),
        (403, "Access to this resource is disabled."),
    ],
)
def test_the_hubs_own_advice_is_passed_on(status, advice, hub, refusal, tiny_folder, tiny_adapter):
    hub.publish("some/model", tiny_folder)
    hub.publish("some/adapter", tiny_adapter)
    hub.errors = dict.fromkeys(["config.json", store.CARD], (status, advice))
    for flags in (["some/model"], [tiny_folder, "--adapter", "some/adapter"]):
        said = refusal("--model", *flags)
        assert advice in said and ("Unknown" not in said or "expired" in advice)
