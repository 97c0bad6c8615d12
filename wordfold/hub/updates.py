"""Chooses which commit of a model or adapter to use. A failed update never costs a whole copy."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from wordfold.hub.repository import Repository
from wordfold.io.console import Progress
from wordfold.schema.errors import Refusal

T = TypeVar("T")
_COMMIT_DIGITS = 7


@dataclass(frozen=True)
class Contents:
    """Says what a copy must hold. A listed file counts only where its commit has one."""

    essential: list[str]
    helpful: list[str]  # a copy that lacks one of these is used only when there is no better
    is_whole: Callable[[Path], bool]


def use_newest(
    asked: Repository,
    contents: Contents,
    fetch: Callable[[Repository, list[str]], Path],
    use: Callable[[Path], T],
    progress: Progress,
) -> T:
    """Calls `use` on the newest commit, or on a cached one if that can't be fetched or is refused.

    `fetch` is given the repository at one commit, and the names of its files.
    """
    repository, copies = asked.pinned(), cached_copies(asked, contents)
    cached = repository.cached(contents.essential + contents.helpful)
    newest = None
    try:
        if cached and cached in copies and not repository.has_moved_on(cached, progress):
            newest = cached
            return use(newest)
        commit, files = repository.look_up(is_patient=not copies)
        newest = fetch(replace(repository, revision=commit), files)
        result = use(newest)
    except Refusal as refusal:
        for copy in (copy for copy in copies if copy != newest):
            with suppress(Refusal):
                result = use(copy)
                commit = copy.name[:_COMMIT_DIGITS]
                progress(f"Using the cached commit {commit}, as the update failed: {refusal}")
                return result
        raise
    repository.point_at(commit)  # only now, so that an interruption leaves it on the old copy
    return result


def cached_copies(asked: Repository, contents: Contents) -> list[Path]:
    """Lists the whole copies that may stand for the revision, the best first."""
    # Another program's failed update leaves `main` on a part, and the old copy without a name.
    unnamed = asked.unnamed_commits() if asked.revision in (None, "main") else []
    candidates = dict.fromkeys([asked.pinned(), asked, *unnamed])
    found = [
        candidate.cached(files)
        for files in (contents.essential + contents.helpful, contents.essential)
        for candidate in candidates
    ]
    return [copy for copy in dict.fromkeys(found) if copy and contents.is_whole(copy)]
