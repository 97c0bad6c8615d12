"""Many comparisons in order: a file's rows, or one prompt's sweep of compressions."""

import json
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, cast

from wordfold.compare.folds import fold_named
from wordfold.compare.service import Service
from wordfold.compare.verdicts import marked
from wordfold.engine.job import Job
from wordfold.fold.folding import Folding
from wordfold.io.console import Progress
from wordfold.io.prompts.rows import BadRow, Row
from wordfold.io.reordering import reordered
from wordfold.io.storage import Journal, as_line, short_digest, write_atomically
from wordfold.schema import limits
from wordfold.schema.errors import Refusal, WordfoldError
from wordfold.schema.folds import DEFAULT_FOLD, FOLDS, spec_of
from wordfold.schema.result import AnsweredRow, ComparisonResult, FailedRow, SweepPoint
from wordfold.schema.settings import Settings

RowOutcome = AnsweredRow | FailedRow


def _expected(row: Row) -> object:
    references = list(dict.fromkeys(row.answers))
    return row.settings.get("expected") or (references[0] if len(references) == 1 else references)


def document_of(row: Row, settings: dict[str, Any]) -> str | None:
    """Names what stands before a row's question, if its fold reads that once for all questions."""
    spec = spec_of(settings)
    if not spec.has_groups_per_head or (spec.sees_question and not settings.get("document")):
        return None
    typed = [settings.get(name) or "" for name in ("system", "document")]
    return short_digest(json.dumps([typed, row.conversation.history]))


def by_document(documents: Sequence[str | None]) -> list[list[int]]:
    """Gathers the places of equal documents, in the order of their first. None stands alone."""
    places: dict[Hashable, list[int]] = {}
    for place, document in enumerate(documents):
        places.setdefault(document or place, []).append(place)
    return list(places.values())


class Batch:
    def __init__(
        self, service: Service, rows: Sequence[Row | BadRow], settings: dict[str, Any]
    ) -> None:
        """An `expected` among the `settings` counts only if no row has a reference of its own."""
        self.service = service
        self.rows = rows
        self.settings = settings
        self.has_references = any(isinstance(row, Row) and _expected(row) for row in rows)

    def settings_of(self, row: Row) -> dict[str, Any]:
        own = {"expected": _expected(row)} if self.has_references else {}
        return self.settings | row.settings | own

    def results(self, indexes: Sequence[int]) -> Iterator[RowOutcome | None]:
        """A bad row gives {line, error}. None means that the next row is still running.

        The rows of one document run together, and those that come early wait for their turn.
        """
        rows = [self.rows[index] for index in indexes]
        together = by_document([self._document_of(row) for row in rows])
        outcomes = self._outcomes([[rows[place] for place in places] for places in together])
        return reordered(outcomes, chain.from_iterable(together))

    def _outcomes(self, together: list[list[Row | BadRow]]) -> Iterator[RowOutcome | None]:
        def makers() -> Iterator[Callable[[], Job[ComparisonResult]]]:
            for some in together:
                service = self.service.keeping_documents() if len(some) > 1 else self.service
                yield from (partial(self._job, service, row) for row in some)

        rows = chain.from_iterable(together)
        for outcome in self.service.in_order(makers(), limits.RUNNING_REQUESTS):
            if outcome is None:
                yield None
            elif isinstance(outcome, WordfoldError):
                yield self._labelled({"error": str(outcome)}, next(rows))
            else:
                row = next(rows)
                yield self._labelled({"request": self._digest(row), **outcome}, row)

    def write(self, path: Path, progress: Progress) -> Iterator[RowOutcome]:
        """Carries `path` on to the end, and then yields all that it holds."""
        with Journal(path, "line") as journal:
            done, again, mislabelled = self._check_earlier(journal)
            if done:
                progress(f"Carrying on after {done:,} rows already in {path}")
            for result in self.with_progress(done, progress):
                journal.append(result)
            redone = dict(zip(again, filter(None, self.results(again)), strict=True))
        if redone or mislabelled:
            write_atomically(path, self._mended_lines(path, redone))
        with Journal(path, "line") as journal:
            yield from journal.records()

    def _mended_lines(self, path: Path, redone: dict[int, RowOutcome]) -> Iterator[bytes]:
        """It closes the file as it ends, since Windows can't replace an open one."""
        with Journal(path, "line") as journal:
            for index, record in enumerate(journal.records()):
                yield as_line(self._labelled(redone.get(index, record), self.rows[index]))

    def with_progress(self, start: int, progress: Progress) -> Iterator[RowOutcome]:
        total = len(self.rows)
        progress(f"Row {start:,} of {total:,}")
        for done, result in enumerate(filter(None, self.results(range(start, total))), start + 1):
            yield result
            progress(f"Row {done:,} of {total:,}")

    def _check_earlier(self, journal: Journal) -> tuple[int, list[int], bool]:
        """How many rows it has, which are worth another try, and if any is labelled otherwise."""
        done, again, mislabelled = 0, [], False
        for index, record in enumerate(journal.records()):
            if index >= len(self.rows):
                raise journal.foreign()
            row, failed = self.rows[index], record.keys() - {"columns"} == {"line", "error"}
            if record["line"] != row.line:
                raise journal.foreign()
            if not failed:
                self._check_made_alike(record, row, journal)
            if failed and isinstance(row, Row):  # mended since, or it failed for want of memory
                again.append(index)
            mislabelled = mislabelled or record != self._labelled(record, row)
            done += 1
        return done, again, mislabelled

    def _check_made_alike(self, record: Any, row: Row | BadRow, journal: Journal) -> None:
        if isinstance(row, BadRow) or record.get("request") != self._digest(row):
            raise journal.foreign()
        folding = self.service.folding
        then, now = record["model"].get("precision"), folding.describe()["precision"]
        if str(then).partition(",")[0] != now.partition(",")[0]:  # the rest names the kernel
            raise Refusal(
                f"{journal.path} holds results at another precision ({then}, not {now}), and they "
                "are never mixed. Give the same --precision, or choose another --out."
            )
        # A default may have changed since.
        settings = folding.tokenize(row.conversation, self.settings_of(row)).settings
        if Settings.parse(record["settings"] | {"expected": settings.expected}) != settings:
            raise journal.foreign()

    def _labelled(self, outcome: Any, row: Row | BadRow) -> RowOutcome:
        """Gives an outcome the row's number, other columns and marks, in place of any it had."""
        if isinstance(row, Row) and "error" not in outcome:
            outcome = marked(outcome, self.settings_of(row).get("expected"))
        rest = {key: value for key, value in outcome.items() if key not in ("line", "columns")}
        return cast(RowOutcome, row.label() | rest)

    def _document_of(self, row: Row | BadRow) -> str | None:
        return document_of(row, self.settings | row.settings) if isinstance(row, Row) else None

    def _job(self, service: Service, row: Row | BadRow) -> Job[ComparisonResult]:
        if isinstance(row, BadRow):
            raise Refusal(row.error)
        return service.comparison(row.conversation, self.settings_of(row))

    def _digest(self, row: Row | BadRow) -> str:
        """Names the request as it was given, together with the weights that answer it."""
        if isinstance(row, BadRow):
            return ""
        folding = self.service.folding
        checkpoint = str(folding.checkpoint.folder.resolve()) if folding.checkpoint else None
        adapter = folding.describe()["adapter"]
        made_by: list[object] = [folding.model.identity, checkpoint, adapter]
        given = self.settings | row.settings
        if (fold := given.get("fold") or DEFAULT_FOLD) in FOLDS:
            made_by += fold_named(fold).identity(folding, given.get("rule") or Settings().rule)
        facts = [row.conversation.messages(), given, made_by]
        return short_digest(json.dumps(facts, sort_keys=True))


def sweep_settings(settings: Settings, folding: Folding) -> list[dict[str, Any]]:
    """Lists the settings of a sweep's points: each of the fold's lines, at each compression."""
    variants = fold_named(settings.fold).swept(folding, settings.rule)
    by_rule = settings.as_json() | {settings.spec.mend_setting: None}
    return [
        by_rule | {"rule": variant.rule, "merge": variant.merge, "compression": compression}
        for compression in settings.spec.swept_compressions
        for variant in variants
    ]


def sweep_point(result: ComparisonResult) -> SweepPoint:
    return {
        "rule": result["settings"]["rule"],
        "merge": result["model"]["merge"],
        "ratio": result["compression"]["ratio"],
        "cache_ratio": result["standard"]["cache_bytes"] / result["grouped"]["cache_bytes"],
        "kl": result["agreement"]["kl"],
    }
