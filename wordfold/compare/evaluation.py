"""Measures what grouping loses on a file of prompts, under each rule and merge."""

import json
import random
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

from wordfold.compare.comparison import Comparison
from wordfold.compare.reuse import Reuse
from wordfold.compare.service import Service
from wordfold.compare.verdicts import is_right
from wordfold.engine.engine import run_alone
from wordfold.fold.cache import snapkv
from wordfold.fold.folding import Folding, Request
from wordfold.io.console import Progress
from wordfold.io.prompts.rows import Row
from wordfold.io.storage import Journal, short_digest
from wordfold.schema.errors import Refusal, WordfoldError
from wordfold.schema.registry import EVICTING_RULES, RULES
from wordfold.schema.result import ComparisonResult
from wordfold.schema.settings import CACHE_METHODS, Settings

Record = dict[str, Any]
USUAL_NEW_TOKENS = 64
_PROMPTS_AT_ONCE = 32  # few enough that their standard answers stay in the reuse cache
_TOKENS_AT_ONCE = 8192  # whose unfolded caches are kept while they are folded in each way
_ROW_SETTINGS = ("raw", "system", "thinking")  # these are part of a prompt; the rest is the test


@dataclass(frozen=True)
class Condition:
    rule: str
    merge: str  # "trained", "untrained" (with no adapter at all) or "drop"
    compression: float | None
    fold: str = "input"

    def folding(self, base: Folding) -> Folding:
        return replace(base, adapter=None) if self.merge == "untrained" else base


def conditions(
    folding: Folding, compressions: Sequence[float], only: Sequence[str] | None, fold: str = "input"
) -> list[Condition]:
    if folding.checkpoint:
        raise Refusal("eval compares grouping rules, and a checkpoint takes only its own.")
    if fold == "cache":
        every = [Condition(*each, ratio, fold) for ratio in compressions for each in CACHE_METHODS]
    else:
        every = [
            Condition(rule, merge, compression)
            for compression in [*compressions, None]
            for rule in RULES
            for merge in _merges(rule, folding)
            if _aims(rule) == (compression is not None)
        ]

    def named(name: str) -> list[Condition]:
        return [c for c in every if name in (c.rule, c.merge, f"{c.rule}/{c.merge}")]

    for name in only or []:
        if not named(name):
            known = ", ".join(dict.fromkeys(f"{c.rule}/{c.merge}" for c in every))
            raise Refusal(f"--only {name} matches none of {known}.")
    return [c for c in dict.fromkeys(every) if not only or any(c in named(name) for name in only)]


def _aims(rule: str) -> bool:
    uses = RULES[rule].uses
    return uses is None or "compression" in uses


def _merges(rule: str, folding: Folding) -> list[str]:
    if rule == "none" or (rule == "learned" and not folding.has_scorer):  # it would be attention
        return []
    if rule == "learned":
        return ["trained", "drop"]
    merges = ["trained", "untrained"] if folding.adapter else ["untrained"]
    return [*merges, "drop"] if rule == "attention" and not folding.has_scorer else merges


def passage_of(row: Row) -> str:
    """All before the last blank line, so that questions on one passage stay together."""
    return short_digest(row.conversation.prompt.rsplit("\n\n", 1)[0])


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
    """Through the engine, as a visitor's requests go. `out` keeps each pair of answers."""

    requests: dict[int, Request] = {}  # by the row's id

    def settings_of(row: Row, condition: Condition) -> dict[str, Any]:
        settings = _own_settings(row)
        length = max_new_tokens or (None if requests[id(row)].thinks else USUAL_NEW_TOKENS)
        settings |= {"max_new_tokens": length, "seed": row.line}
        settings |= {"rule": condition.rule, "compression": condition.compression}
        settings |= {"fold": "cache"} if condition.fold == "cache" else {}
        return settings | ({"merge": "drop"} if condition.merge == "drop" else {})

    def job(row: Row, condition: Condition, reuse: Reuse) -> Comparison:
        folding, settings = condition.folding(service.folding), settings_of(row, condition)
        return Comparison(folding, reuse, row.conversation, settings)

    def key(row: Row, condition: Condition) -> str:
        """Of all that decides the answers. They are judged afresh, so the references are not."""
        made_by = condition.folding(service.folding).describe()
        asked = row.conversation.messages(), settings_of(row, condition), condition.merge
        weights = service.folding.model.identity, made_by["adapter"], made_by["precision"]
        source = service.folding.forecaster if condition.fold == "cache" else None
        chosen_by: list[object] = [source.identity] if source else []
        if condition.rule in EVICTING_RULES:
            chosen_by = [snapkv.WINDOW]
        return short_digest(json.dumps([*asked, *weights, *chosen_by]))

    for row in rows:  # each is checked before any costly work
        try:
            requests[id(row)] = service.folding.tokenize(row.conversation, _own_settings(row))
            job(row, wanted[0], service.reuse)
            _references(row)
        except Refusal as refusal:
            raise Refusal(f"{row.place.capitalize()}: {refusal}") from None
    for condition in wanted:  # a forecaster that is still to be fitted is part of the keys
        run_alone(service.folding.prepare(job(rows[0], condition, service.reuse).request))
    with Journal(out, "key") if out else nullcontext() as journal:
        known = {record["key"]: record for record in journal.records()} if journal else {}
        total = len(rows) * len(wanted)
        done = sum(key(row, condition) in known for row in rows for condition in wanted)
        progress(f"Measured {done:,} of {total:,}")
        for some, condition, reuse in _rounds(rows, requests, wanted, service.reuse):
            todo = [row for row in some if key(row, condition) not in known]
            results = service.in_order(partial(job, row, condition, reuse) for row in todo)
            for row, result in zip(todo, filter(None, results), strict=True):
                if isinstance(result, WordfoldError):
                    raise Refusal(f"{row.place.capitalize()}: {result}")
                record = {"key": key(row, condition), "line": row.line, **_measures(result)}
                known[record["key"]], done = record, done + 1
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
    while rows:
        totals = accumulate(len(requests[id(row)].prompt.ids) for row in rows[:_PROMPTS_AT_ONCE])
        count, own = sum(total <= _TOKENS_AT_ONCE for total in totals), reuse.keeping_readings()
        yield from ((rows[:count], condition, own) for condition in wanted)
        rows = rows[count:]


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
    context = request.prompt.generation_prompt, row.conversation.prompt
    marks = {
        f"{lane}_right": is_right(record[lane], references, *context)
        for lane in ("standard", "grouped")
        if references
    }
    uncovered = len(request.prompt.ids) - record["tokens"]  # the input fold leaves the template
    return record | marks | {"passage": passage_of(row), "uncovered": uncovered}
