"""Finds a model's files: in a folder, a folder of runs, the download cache, or on the Hub."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from wordfold.hub.repository import Repository, is_meant_as_a_path
from wordfold.hub.updates import Contents, cached_copies, use_newest
from wordfold.hub.weights import Weights
from wordfold.io.console import Progress
from wordfold.schema.errors import Refusal

T = TypeVar("T")
Check = Callable[[Path, str], object]  # is shown a folder with a config, and may refuse it
_SMALL_FILES = ["*.json", "*.jinja", "merges.txt", "tokenizer.model"]
_SAFETENSORS, _PICKLES = "model*.safetensors", "pytorch_model*.bin"

EXPORTS = ("vllm_mac_model", "vllm_llama_model")  # of one run, the preferred first
PEFT_CONFIG = "adapter_config.json"


def use_model(
    name: str, progress: Progress, revision: str | None, check: Check, use: Callable[[Path], T]
) -> T:
    """Calls `use` on the model's folder. `check` may refuse its config before gigabytes move."""
    if folder := _own_folder(name, revision):
        return use(folder)

    def fetch(repository: Repository, files: list[str]) -> Path:
        check(_fetch_config(repository, files), name)
        progress(f"Downloading {name}")
        has_safetensors = any(file.startswith("model.safetensors") for file in files)
        weights = _SAFETENSORS if has_safetensors else _PICKLES
        return repository.download([*_SMALL_FILES, weights], progress)

    return use_newest(Repository("model", name, revision), _CONTENTS, fetch, use, progress)


def find_model(
    name: str,
    progress: Progress,
    revision: str | None = None,
    check: Check = lambda folder, name: None,
) -> Path:
    """Returns the model's folder, which is fetched if need be."""

    def checked(folder: Path) -> Path:
        check(folder, name)
        if not is_whole(folder):
            raise Refusal(f"{folder} lacks a config, a tokenizer or some of its weights.")
        return folder

    return _own_folder(name, revision) or use_model(name, progress, revision, check, checked)


def find_config(name: str, revision: str | None = None) -> Path:
    """Returns a folder with the model's config. No weights are fetched."""
    if folder := _own_folder(name, revision):
        return folder
    asked = Repository("model", name, revision)
    if copies := cached_copies(asked, _CONTENTS):
        return copies[0]
    commit, files = asked.pinned().look_up()
    return _fetch_config(replace(asked, revision=commit), files)


def revision_of(folder: Path) -> str | None:
    return folder.name if folder.parent.name == "snapshots" else None


def _own_folder(name: str, revision: str | None) -> Path | None:
    """Returns the folder that `name` is, or None if it is a name on the Hub."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        if revision:
            raise Refusal(f"--revision pins a model on the Hub, and {name} is a folder.")
        refuse_other_formats(name, [path.name for path in folder.iterdir()])
        return folder
    if is_meant_as_a_path(name):
        raise Refusal(f"There is no model folder {name}.")
    return None


def _fetch_config(repository: Repository, files: list[str]) -> Path:
    refuse_other_formats(repository.name, files)
    if "config.json" not in files:
        raise Refusal(f"The model {repository.name} has no config.json.")
    return repository.download(["config.json"], lambda _: None)


def is_whole(folder: Path) -> bool:
    try:
        weights = Weights.files_in(folder)
    except Refusal:  # its index is damaged
        return False
    needed = [folder / "config.json", *weights]
    has_vocabulary = any(folder.glob("tokenizer.*")) or (folder / "merges.txt").exists()
    return has_vocabulary and bool(weights) and all(path.exists() for path in needed)


# Only what is read counts: transformers caches no other file, such as a training run's records.
_CONTENTS = Contents(
    essential=["config.json", "tokenizer_config.json", "chat_template.jinja"],
    helpful=["generation_config.json", "special_tokens_map.json", "added_tokens.json"]
    + ["tokenizer.json", "tokenizer.model", "vocab.json", "merges.txt"],
    is_whole=is_whole,
)


def chosen_run(name: str, progress: Progress) -> str:
    """The latest run's export, if `name` is a run or a folder of them; otherwise `name`."""
    folder = Path(name).expanduser()
    if not folder.is_dir() or (folder / "config.json").exists():
        return name
    is_a_run = any((folder / export).is_dir() for export in EXPORTS)
    runs = [folder] if is_a_run else [*folder.glob("distil_*/"), *folder.glob("runs/distil_*/")]
    if not runs:
        return name
    exports = {export: run.name for run in runs if (export := _export_of(run))}
    if not exports:
        raise Refusal(f"{folder} holds no run with a complete {' or '.join(EXPORTS)}.")
    chosen = str(Path(name) / latest(exports, "config.json").relative_to(folder))
    progress(f"Using the model {chosen}")
    return chosen


def refuse_other_formats(name: str, files: Collection[str]) -> None:
    """`files` are the names of what a folder or a repository holds."""
    if any(file.startswith(("model.safetensors", "pytorch_model.bin")) for file in files):
        return
    if PEFT_CONFIG in files:
        raise Refusal(
            f"{name} holds only a PEFT adapter, not a whole model. Merge it into its base model "
            "with PEFT's merge_and_unload, save that, and give --model the folder."
        )
    if any(file.lower().endswith(".gguf") for file in files):
        raise Refusal(
            f"{name} holds only GGUF weights, which are for llama.cpp. "
            "Give --model the original that it was converted from."
        )


def _export_of(run: Path) -> Path | None:
    return next((run / export for export in EXPORTS if is_whole(run / export)), None)


def latest_run(folder: Path, is_complete: Callable[[Path], bool], age_of: str, kind: str) -> Path:
    """`folder` if it is a run itself; otherwise the latest complete run inside it.

    A run is a folder with the file `age_of`.
    """
    if not folder.is_dir():
        raise Refusal(f"There is no {kind} folder {folder}.")
    if (folder / age_of).exists():
        return folder
    runs = [path.parent for path in folder.rglob(age_of)]
    drafts = [run for run in runs if any(p[0] == "." for p in run.relative_to(folder).parts)]
    runs = [run for run in runs if run not in drafts and is_complete(run)]
    if not runs:
        raise Refusal(f"{folder} holds no complete {kind}.")
    return latest({run: str(run.relative_to(folder)) for run in runs}, age_of)


def latest(names: dict[Path, str], age_of: str) -> Path:
    """Runs named alike but for their numbers (step-9, step-10, dates) go by those numbers.

    That is because copying a folder scrambles file times. Others go by their file `age_of`'s time.
    """
    if len({re.sub("[0-9]+", "0", name) for name in names.values()}) == 1:
        return max(names, key=lambda run: [int(n) for n in re.findall("[0-9]+", names[run])])
    return max(names, key=lambda run: (run / age_of).stat().st_mtime)
