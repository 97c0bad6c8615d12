"""Finding a model, and what is said when that fails."""

import shutil

import httpx
import pytest
import tiny
from huggingface_hub import errors

from wordfold.model import hub


def hub_error(kind, status):
    response = httpx.Response(status, request=httpx.Request("GET", "http://127.0.0.1"))
    return kind("no", response=response)


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        (hub_error(errors.GatedRepoError, 403), "accept its terms"),
        (hub_error(errors.RepositoryNotFoundError, 404), "Unknown model"),
        (httpx.ConnectError("no route"), "Connect to the network"),
    ],
)
def test_a_failed_download_says_what_to_do(error, advice, cli, monkeypatch):
    def download(name, local_files_only=False, **_):
        raise errors.LocalEntryNotFoundError("not cached") if local_files_only else error

    monkeypatch.setattr(hub, "snapshot_download", download)
    status, _, err = cli("run", "a", "--model", "some/model")
    assert status == 2 and advice in err and err.count("\n") == 1


def test_a_model_with_a_shipped_adapter_is_fetched_at_that_adapters_revision(
    tiny_folder, monkeypatch
):
    fetched = []

    def download(name, revision, local_files_only=False, **_):
        if local_files_only:
            raise errors.LocalEntryNotFoundError("not cached")
        fetched.append((name, revision))
        return tiny_folder

    monkeypatch.setattr(hub, "snapshot_download", download)
    for name in (tiny.SMALL, "some/model"):
        hub.find_model(name, print)
    assert set(fetched) == {(tiny.SMALL, hub.PINNED_REVISIONS[tiny.SMALL]), ("some/model", None)}


def test_a_cached_model_needs_no_network(small, monkeypatch):
    monkeypatch.setattr(hub, "_download", None)
    assert (hub.find_model(tiny.SMALL, print) / "model.safetensors").exists()


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "tokenizer.json"])
def test_a_half_downloaded_file_says_what_to_do(name, cli, tiny_folder, tmp_path):
    path = shutil.copytree(tiny_folder, tmp_path / "copy") / name
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    status, _, err = cli("run", "a", "--model", path.parent)
    assert status == 2 and "download the model again" in err
