"""Measures what grouping loses on a file of prompts, under each rule and merge."""

import json
import random
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from wordfold.compare.batch import by_document, document_of
from wordfold.compare.comparison import Comparison
from wordfold.compare.folds import fold_for, fold_named
from wordfold.compare.reuse import Reuse
from wordfold.compare.service import Service
from wordfold.compare.verdicts import is_right
from wordfold.engine.engine import run_alone
from wordfold.fold.folding import Folding, Request
from wordfold.io.console import Progress
from wordfold.io.prompts.rows import Row
from wordfold.io.storage import Journal, short_digest
from wordfold.schema.errors import Refusal, WordfoldError
from wordfold.schema.folds import DEFAULT_FOLD, FOLDS
from wordfold.schema.registry import Method
from wordfold.schema.result import ComparisonResult
from wordfold.schema.settings import Settings

Record = dict[str, Any]
USUAL_NEW_TOKENS = 64
_PROMPTS_AT_ONCE = 32  # few enough that their standard answers stay in the reuse cache
_TOKENS_AT_ONCE = 8192  # whose unfolded caches are kept while they are folded in each way
_ROW_SETTINGS = ("raw", "system", "thinking", "document")  # a part of the prompt, not of the test


@dataclass(frozen=True)
class Condition:
    rule: str
    merge: str  # "trained", "untrained" (with no adapter at all) or "drop"
    compression: float | None
    fold: str = DEFAULT_FOLD

    def folding(self, base: Folding) -> Folding:
        return replace(base, adapter=None) if self.merge == "untrained" else base


def conditions(
    folding: Folding,
    compressions: Sequence[float],
    only: Sequence[str] | None,
    fold: str = DEFAULT_FOLD,
) -> list[Condition]:
    """Lists what is to be measured. `only` picks rules, merges or both by name."""
    if folding.checkpoint:
        raise Refusal("eval compares grouping rules, and a checkpoint takes only its own.")
    rules = FOLDS[fold].rules
    every = [
        Condition(rule, merge, compression, fold)
        for compression in [*compressions, None]  # None for the rules that aim at no compression
        for rule, merge in fold_named(fold).evaluated(folding)
        if _aims(rules[rule]) == (compression is not None)
    ]

    def named(name: str) -> list[Condition]:
        return [c for c in every if name in (c.rule, c.merge, f"{c.rule}/{c.merge}")]

    for name in only or []:
        if not named(name):
            known = ", ".join(dict.fromkeys(f"{c.rule}/{c.merge}" for c in every))
            raise Refusal(f"--only {name} matches none of {known}.")
    return [c for c in dict.fromkeys(every) if not only or any(c in named(name) for name in only)]


def _aims(rule: Method) -> bool:
    return rule.uses is None or "compression" in rule.uses


def passage_of(row: Row) -> str:
    """Names what one passage's questions share: the document, or all before the last blank line."""
    return short_digest(row.document or row.conversation.prompt.rsplit("\n\n", 1)[0])


def notes_on(rows: list[Row], fold: str) -> list[str]:
    """Warns where a passage inside the prompt might be taken for a folded document."""
    bare = sum(not (row.document.strip() or row.conversation.history) for row in rows)
    if FOLDS[fold].sees_question or not bare:
        return []
    return [
        f"Only the system message was folded in {bare:,} of {len(rows):,} prompts, which have no "
        "document. To fold a passage, put it in a context column."
    ]


def select(rows: list[Row], half: str | None, limit: int | None) -> list[Row]:
    if half:
        rows = [row for row in rows if int(passage_of(row)[:2], 16) % 2 == (half == "report")]
    if not rows:
        raise Refusal(f"The {half} half of this file is empty.")
    return random.Random(0).sample(rows, len(rows))[:limit]


def measure(
    service: Service,
    rows: list[Row],
    wanted: list[Condition],
    max_new_tokens: int | None,
    out: Path | None,
    progress: Progress,
) -> dict[Condition, list[Record]]:
    """Runs each row under each condition, through the engine. `out` keeps the answers."""

    requests: dict[int, Request] = {}  # by the row's id

    def settings_of(row: Row, condition: Condition) -> dict[str, Any]:
        settings = _own_settings(row)
        length = max_new_tokens or (None if requests[id(row)].thinks else USUAL_NEW_TOKENS)
        settings |= {"max_new_tokens": length, "seed": _seed(row, condition.fold)}
        settings |= {"rule": condition.rule, "compression": condition.compression}
        settings |= {} if condition.fold == DEFAULT_FOLD else {"fold": condition.fold}
        return settings | ({"merge": "drop"} if condition.merge == "drop" else {})

    def job(row: Row, condition: Condition, reuse: Reuse) -> Comparison:
        folding = condition.folding(service.folding)
        return Comparison(fold_for(folding, reuse, row.conversation, settings_of(row, condition)))

    def key(row: Row, condition: Condition) -> str:
        """Names all that decides the answers. The references don't, as marks are made anew."""
        made_by = condition.folding(service.folding).describe()
        asked = row.conversation.messages(), settings_of(row, condition), condition.merge
        weights = service.folding.model.identity, made_by["adapter"], made_by["precision"]
        chosen_by = fold_named(condition.fold).identity(service.folding, condition.rule)
        return short_digest(json.dumps([*asked, *weights, *chosen_by]))

    for row in rows:  # each is checked before any costly work
        try:
            requests[id(row)] = service.folding.tokenize(row.conversation, _own_settings(row))
            job(row, wanted[0], service.reuse)
            _references(row)
        except Refusal as refusal:
            raise Refusal(f"{row.place.capitalize()}: {refusal}") from None
    for condition in wanted:  # a forecaster that is still to be fitted is part of the keys
        run_alone(job(rows[0], condition, service.reuse).fold.prepare())
    with Journal(out, "key") if out else nullcontext() as journal:
        known = {record["key"]: record for record in journal.records()} if journal else {}
        total = len(rows) * len(wanted)
        done = sum(key(row, condition) in known for row in rows for condition in wanted)
        progress(f"Measured {done:,} of {total:,}")
        for some, condition, reuse in _rounds(rows, requests, wanted, service.reuse):
            keys = [key(row, condition) for row in some]
            by_key = dict(zip(keys, some, strict=True))  # rows may differ only in their references
            todo = [row for own, row in by_key.items() if own not in known]
            results = service.in_order(partial(job, row, condition, reuse) for row in todo)
            for row, result in zip(todo, filter(None, results), strict=True):
                if isinstance(result, WordfoldError):
                    raise Refusal(f"{row.place.capitalize()}: {result}")
                record = {"key": key(row, condition), "line": row.line, **_measures(result)}
                known[record["key"]] = record
                done += keys.count(record["key"])
                if journal:
                    journal.append(record)
                progress(f"Measured {done:,} of {total:,}")
    return {
        condition: [_judged(known[key(row, condition)], row, requests[id(row)]) for row in rows]
        for condition in wanted
    }


def _rounds(
    rows: list[Row], requests: dict[int, Request], wanted: list[Condition], reuse: Reuse
) -> Iterator[tuple[list[Row], Condition, Reuse]]:
    """A few prompts go through every condition, so that they are read and answered only once."""
    fold = wanted[0].fold
    for some in _read_together(rows, requests, fold):
        own = reuse
        at_once = len(some)
        if len(by_document(_documents(some, fold))) < len(some):  # some share a document
            own = reuse.keeping_documents()
            at_once = _questions_at_once(some, requests, fold)
        for start in range(0, len(some), at_once):
            prompts = own.keeping_prompts()
            for condition in wanted:
                yield some[start : start + at_once], condition, prompts


def _questions_at_once(rows: list[Row], requests: dict[int, Request], fold: str) -> int:
    """A fold that sees the question keeps each prompt's whole cache, and not only a document's."""
    if not FOLDS[fold].sees_question:
        return _PROMPTS_AT_ONCE
    longest = max(len(requests[id(row)].prompt.ids) for row in rows)
    return max(1, min(_PROMPTS_AT_ONCE, _TOKENS_AT_ONCE // longest))


def _documents(rows: list[Row], fold: str) -> list[str | None]:
    return [document_of(row, row.settings | {"fold": fold}) for row in rows]


def _read_together(rows: list[Row], requests: dict[int, Request], fold: str) -> Iterator[list[Row]]:
    """Cuts the rows into lists whose documents can be kept at once. One's rows stay together."""
    some: list[Row] = []
    tokens = 0
    for places in by_document(_documents(rows, fold)):
        length = len(requests[id(rows[places[0]])].prompt.ids)
        is_full = tokens + length > _TOKENS_AT_ONCE or len(some) + len(places) > _PROMPTS_AT_ONCE
        if some and is_full:
            yield some
            some = []
            tokens = 0
        some += [rows[place] for place in places]
        tokens += length
    yield some


def _seed(row: Row, fold: str) -> int:
    """Questions that share a fold share a seed, so that a random rule folds their document once."""
    [document] = _documents([row], fold)
    return int(document[:8], 16) if document and not FOLDS[fold].sees_question else row.line


def _own_settings(row: Row) -> dict[str, Any]:
    return {name: row.settings[name] for name in _ROW_SETTINGS if name in row.settings}


def _references(row: Row) -> Sequence[str]:
    return Settings.parse({"expected": row.settings.get("expected")}).references or row.answers


def _measures(result: ComparisonResult) -> Record:
    compression = result["compression"]
    return {
        "tokens": compression["tokens"],
        # A slot of a folded cache counts with its bias.
        "groups": compression["tokens"] / compression["ratio"],
        "kl": result["agreement"]["kl"],
        "top1": result["agreement"]["top1"],
        "standard": result["standard"]["text"],
        "grouped": result["grouped"]["text"],
    }


def _judged(record: Record, row: Row, request: Request) -> Record:
    """Adds a mark to each answer if the row has a reference. None means not judged."""
    references = _references(row)
    context = request.prompt.generation_prompt, row.joined().conversation.prompt
    marks = {
        f"{lane}_right": is_right(record[lane], references, *context)
        for lane in ("standard", "grouped")
        if references
    }
    uncovered = len(request.prompt.ids) - record["tokens"]  # such as the template or the question
    return record | marks | {"passage": passage_of(row), "uncovered": uncovered}
