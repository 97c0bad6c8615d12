"""Finds a model's files: in a folder, in the download cache, or on the Hugging Face Hub."""

import errno
from pathlib import Path
from typing import Any

from huggingface_hub import errors, snapshot_download
from huggingface_hub.utils import tqdm

from wordfold.base.console import Progress
from wordfold.base.errors import Refusal, first_line
from wordfold.model.config import read_config
from wordfold.model.weights import Weights

_FILES = ["*.json", "*.jinja", "merges.txt", "tokenizer.model", "model*.safetensors"]


def find_model(name: str, progress: Progress) -> Path:
    if Path(name).expanduser().is_dir():
        return Path(name).expanduser()
    if name.startswith(("/", ".", "~")):
        raise Refusal(f"There is no model folder {name}.")
    if cached := _cached(name):
        return cached
    # The config comes first, so that an unsupported model is refused before gigabytes move.
    read_config(_download(name, ["config.json"], progress), name)
    progress(f"Downloading {name}")
    return _download(name, _FILES, progress)


def revision_of(folder: Path) -> str | None:
    return folder.name if folder.parent.name == "snapshots" else None


def _cached(name: str) -> Path | None:
    """A whole cached copy needs no network. A partial one is downloaded further."""
    try:
        folder = Path(snapshot_download(name, allow_patterns=_FILES, local_files_only=True))
    except (OSError, ValueError):
        return None
    weights = Weights.files_in(folder)
    needed = [folder / "config.json", folder / "tokenizer_config.json", *weights]
    has_vocabulary = any(folder.glob("tokenizer.*")) or (folder / "merges.txt").exists()
    whole = has_vocabulary and weights and all(path.exists() for path in needed)
    return folder if whole else None


def _download(name: str, patterns: list[str], progress: Progress) -> Path:
    class Bar(tqdm):
        def update(self, n: float | None = 1) -> Any:
            self.seen = getattr(self, "seen", 0) + (n or 0)
            counts_bytes = getattr(self, "unit", "B") == "B"  # another bar counts files
            if counts_bytes and self.total and self.total > 1e6:
                progress(f"Downloading {name}: {self.seen / 1e6:.0f} of {self.total / 1e6:.0f} MB")
            return super().update(n)

        def display(self, *args: Any, **kwargs: Any) -> None:
            """`progress` does the showing."""

    try:
        return Path(snapshot_download(name, allow_patterns=patterns, tqdm_class=Bar))
    except Exception as error:
        raise Refusal(_explain(name, error)) from error


def _explain(name: str, error: BaseException) -> str:
    cause = error.__cause__ if isinstance(error.__cause__, errors.HfHubHTTPError) else error
    if isinstance(cause, errors.GatedRepoError):
        return (
            f"The model {name} is gated: accept its terms at https://huggingface.co/{name}, "
            "then run `hf auth login` or set HF_TOKEN."
        )
    status = getattr(getattr(cause, "response", None), "status_code", None)
    if isinstance(cause, errors.HFValidationError) or status in (401, 403, 404):
        return (
            f"Unknown model {name}: it is not a folder, and the Hub doesn't offer it. "
            "Check the name; for a private model, set HF_TOKEN."
        )
    if getattr(error, "errno", None) == errno.ENOSPC:
        return f"The disk is full, so {name} can't be downloaded. Free space, or move HF_HOME."
    return (
        f"The model {name} is not fully downloaded, and the Hub can't be reached "
        f"({first_line(error)[:80]}). Connect to the network and start again, "
        "or give --model a folder."
    )
