"""A repository on the Hugging Face Hub. Each way in which fetching it can fail is named.

huggingface_hub is imported late, since a model that is in the cache starts quicker without it.
"""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from wordfold.hub import helper
from wordfold.hub.transformers_calls import cache_of, cached_folder, unnamed_commits
from wordfold.io.console import Progress
from wordfold.io.storage import write_atomically
from wordfold.schema.errors import Refusal, Unwritable, first_line
from wordfold.schema.options import PINNED_REVISIONS

_PATIENCE_S = 30
_GLANCE_S = 5  # where there is a cached copy to go on with
_NOT_ALLOWED = (401, 403)
_MOST_QUOTED_CHARACTERS = 400
_NO_ADVICE = ("", "Invalid username or password.", "Repository not found")  # as for any wrong name


@dataclass(frozen=True)
class Repository:
    kind: str  # "model" or "adapter": also the flag that takes a folder in its place
    name: str
    revision: str | None = None

    def pinned(self) -> "Repository":
        """Unless a revision is asked for, a model with a shipped adapter stays at its commit."""
        return replace(self, revision=self.revision or PINNED_REVISIONS.get(self.name))

    def cached(self, files: list[str]) -> Path | None:
        """Finds the revision's folder in the cache, unless it is known to lack one of `files`."""
        found = helper.call(cached_folder, self.name, self.revision, files)
        return Path(found) if found else None

    def unnamed_commits(self) -> list["Repository"]:
        commits = helper.call(unnamed_commits, self.name)
        return [replace(self, revision=commit) for commit in commits]

    def point_at(self, commit: str) -> None:
        """Notes in the cache which commit this branch or tag stands for."""
        if self.revision != commit:
            with suppress(Unwritable):  # a read-only cache still serves
                write_atomically(cache_of(self.name) / "refs" / (self.revision or "main"), commit)

    def has_moved_on(self, cached: Path, progress: Progress) -> bool:
        """Whether the Hub has a newer commit. If it can't say, the cached one is used."""
        if self.revision == cached.name:
            return False
        from huggingface_hub import is_offline_mode

        if is_offline_mode():
            return False
        try:
            commit, _ = self.look_up(is_patient=False)
        except Refusal:
            progress(f"The Hub can't be asked for a newer {self.name}, so the cached one is used")
            return False
        return commit != cached.name

    def look_up(self, is_patient: bool = True) -> tuple[str, list[str]]:
        """Asks the Hub for the revision's commit, and for the names of its files."""
        from huggingface_hub import HfApi

        timeout = _PATIENCE_S if is_patient else _GLANCE_S
        with self._explained():
            info = HfApi().model_info(self.name, revision=self.revision, timeout=timeout)
        return str(info.sha), [file.rfilename for file in info.siblings or ()]

    def download(self, patterns: list[str], progress: Progress) -> Path:
        from huggingface_hub import snapshot_download

        bar = _bar(self.name, progress)
        with self._explained():
            found = snapshot_download(
                self.name, revision=self.revision, allow_patterns=patterns, tqdm_class=bar
            )
        return Path(found)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise Refusal(self._explain(error)) from error

    def _explain(self, error: BaseException) -> str:
        from huggingface_hub import errors

        kind, name = self.kind, self.name
        cause = error.__cause__ if isinstance(error.__cause__, errors.HfHubHTTPError) else error
        status = getattr(getattr(cause, "response", None), "status_code", None)
        advice = _advice_in(cause)
        if isinstance(cause, errors.GatedRepoError):
            return (
                f"The {kind} {name} is gated: accept its terms at https://huggingface.co/{name}, "
                f"then run `hf auth login` or set HF_TOKEN.{advice}"
            )
        if isinstance(cause, errors.RevisionNotFoundError):
            return f"The {kind} {name} has no revision {self.revision}: check --revision."
        # The Hub answers alike for what is absent and what is private.
        is_unknown = isinstance(cause, errors.HFValidationError | errors.RepositoryNotFoundError)
        if status in _NOT_ALLOWED and advice and not is_unknown:
            return f"Access to the {kind} {name} is refused.{advice}"
        if is_unknown or status in (*_NOT_ALLOWED, 404):
            return (
                f"Unknown {kind} {name}: it is not a folder, and the Hub doesn't offer it. "
                f"Check the name; for a private {kind}, set HF_TOKEN.{advice}"
            )
        # By its words, since the Hub's faster downloader raises it without the number.
        if any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT)):
            return f"The disk is full, so {name} can't be downloaded. Free space, or move HF_HOME."
        if isinstance(cause, PermissionError):
            return f"{name} can't be saved in {cause.filename}: move HF_HOME to a writable folder."
        if isinstance(cause, errors.OfflineModeIsEnabled):
            trouble, remedy = "HF_HUB_OFFLINE is set", "Unset it"
        elif status:
            trouble, remedy = f"the Hub answers with error {status}", "Try again later"
        else:
            trouble = f"the Hub can't be reached ({first_line(error)[:80]})"
            remedy = "Connect to the network and start again"
        return (
            f"The {kind} {name} is not fully downloaded, and {trouble}. "
            f"{remedy}, or give --{kind} a folder.{advice}"
        )


def is_meant_as_a_path(name: str) -> bool:
    return Path(name).is_absolute() or name.startswith((".", "~"))


def _advice_in(error: BaseException) -> str:
    """Returns the Hub's own words, if it sent any, as a sentence to append."""
    words = " ".join((getattr(error, "server_message", None) or "").split())
    return "" if words in _NO_ADVICE else f" The Hub says: {words[:_MOST_QUOTED_CHARACTERS]}"


def _bar(name: str, progress: Progress) -> type[Any]:
    from huggingface_hub.utils import tqdm

    class Bar(tqdm):
        def update(self, n: float | None = 1) -> Any:
            self.seen = getattr(self, "seen", 0) + (n or 0)
            counts_bytes = getattr(self, "unit", "B") == "B"  # another bar counts files
            if counts_bytes and self.total and self.total > 1e6:
                progress(f"Downloading {name}: {self.seen / 1e6:.0f} of {self.total / 1e6:.0f} MB")
            return super().update(n)

        def display(self, *args: Any, **kwargs: Any) -> None:
            """`progress` does the showing."""

    return Bar
