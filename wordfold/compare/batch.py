"""Runs a file's rows through the engine, writing each result in the file's order."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from wordfold.base import limits
from wordfold.base.console import Progress
from wordfold.base.errors import Refusal, WordfoldError
from wordfold.base.storage import write_atomically
from wordfold.compare.service import Service
from wordfold.engine.jobs import Job, Result
from wordfold.files.journal import Journal, as_line
from wordfold.files.prompts import BadRow, Row


class Batch:
    def __init__(
        self, service: Service, rows: Sequence[Row | BadRow], settings: dict[str, Any]
    ) -> None:
        self.service, self.rows, self.settings = service, rows, settings

    def results(self, indexes: Sequence[int]) -> Iterator[Result | None]:
        """A bad row gives {line, error}. None means that the next row is still running."""
        makers = (partial(self._job, self.rows[i]) for i in indexes)
        rows = (self.rows[i] for i in indexes)
        for outcome in self.service.in_order(makers, limits.RUNNING_REQUESTS):
            if outcome is None:
                yield None
            elif isinstance(outcome, WordfoldError):
                yield {"line": next(rows).line, "error": str(outcome)}
            else:
                row = next(rows)
                yield {"line": row.line, "request": self._digest(row), **outcome}

    def write(self, path: Path, progress: Progress) -> Iterator[Result]:
        """Carry `path` on to the end, then yield all that it holds."""
        with Journal(path, "line") as journal:
            done, again = 0, []
            for done, record in enumerate(journal.records(), 1):
                row = self.rows[done - 1] if done <= len(self.rows) else None
                if row is None or record["line"] != row.line:
                    raise journal.foreign()
                if record.keys() == {"line", "error"}:
                    # The row may have been mended since, or have failed for want of memory.
                    again += [done - 1] if isinstance(row, Row) else []
                elif record.get("request") != self._digest(row):
                    raise journal.foreign()
            if done:
                progress(f"Carrying on after {done:,} rows already in {path}")
            for result in self.with_progress(done, progress):
                journal.append(result)
            if again:
                redone = dict(zip(again, filter(None, self.results(again)), strict=True))
                records = enumerate(journal.records())
                write_atomically(path, (as_line(redone.get(i, record)) for i, record in records))
        with Journal(path, "line") as journal:
            yield from journal.records()

    def with_progress(self, start: int, progress: Progress) -> Iterator[Result]:
        total = len(self.rows)
        progress(f"Row {start:,} of {total:,}")
        for done, result in enumerate(filter(None, self.results(range(start, total))), start + 1):
            yield result
            progress(f"Row {done:,} of {total:,}")

    def _job(self, row: Row | BadRow) -> Job:
        if isinstance(row, BadRow):
            raise Refusal(row.error)
        return self.service.comparison(row.conversation, self.settings | row.settings)

    def _digest(self, row: Row | BadRow) -> str:
        """Of all that decides a row's result beyond rounding."""
        if isinstance(row, BadRow):
            return ""
        folding = self.service.folding
        merge = folding.checkpoint and str(folding.checkpoint.folder.resolve())
        facts: list[Any] = [row.conversation.messages(), self.settings | row.settings]
        facts += [[folding.model.fingerprint, merge, folding.describe()["adapter"]]]
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]
