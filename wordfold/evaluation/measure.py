"""Runs a file's prompts under each condition, and keeps each one's measures."""

import json
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from wordfold.base.console import Progress
from wordfold.base.digests import short_digest
from wordfold.base.errors import Refusal, WordfoldError
from wordfold.compare.comparison import Comparison
from wordfold.compare.folding import Folding, Request
from wordfold.compare.service import Service
from wordfold.compare.verdicts import is_right
from wordfold.evaluation.conditions import Condition
from wordfold.evaluation.packed import Outcome, PackedComparisons
from wordfold.evaluation.rows import passage_of
from wordfold.files.journal import Journal
from wordfold.files.rows import Row

Record = dict[str, Any]
_PROMPTS_AT_ONCE = 32  # few enough that their standard answers stay in the reuse cache
_PACKED_PROMPTS_AT_ONCE = 512
_ROW_SETTINGS = ("raw", "system", "thinking")  # these are part of a prompt; the rest is the test


def measure(
    service: Service,
    rows: list[Row],
    wanted: list[Condition],
    max_new_tokens: int,
    out: Path | None,
    progress: Progress,
) -> dict[Condition, list[Record]]:
    """On a CPU through the engine, as a visitor's requests go; on a GPU in packed batches."""
    model = service.folding.model
    packed = PackedComparisons(model) if model.network.device.startswith("cuda") else None
    at_once = _PACKED_PROMPTS_AT_ONCE if packed else _PROMPTS_AT_ONCE

    def key(row: Row, condition: Condition) -> str:
        folding = condition.folding(service.folding)
        facts = [row.stored_line, row.conversation.messages(), row.answers, vars(condition)]
        facts += [max_new_tokens, folding.model.identity, folding.describe()["adapter"]]
        facts += _own_settings(row).items()
        return short_digest(json.dumps(facts))

    def request(row: Row, condition: Condition) -> Request:
        settings = _own_settings(row) | {"max_new_tokens": max_new_tokens, "seed": row.stored_line}
        settings |= {"rule": condition.rule, "compression": condition.compression}
        settings |= {"merge": "drop"} if condition.merge == "drop" else {}
        try:
            return service.comparison(row.conversation, settings).request
        except Refusal as refusal:
            raise Refusal(f"{row.place.capitalize()}: {refusal}") from None

    def compare(condition: Condition, requests: list[Request]) -> Iterator[Outcome | WordfoldError]:
        folding = condition.folding(service.folding)
        if packed and condition.merge != "drop":  # the engine alone reads surprisals
            return packed.compare(folding, requests)
        return _through_engine(service, folding, requests)

    for row in rows:  # refuse before any costly work
        request(row, wanted[0])
    with Journal(out, "key") if out else nullcontext() as journal:
        known = {record["key"]: record for record in journal.records()} if journal else {}
        for start in range(0, len(rows), at_once):
            some = rows[start : start + at_once]
            for number, condition in enumerate(wanted):
                done = start * len(wanted) + number * len(some)
                progress(f"Measured {done:,} of {len(rows) * len(wanted):,}")
                todo = [row for row in some if key(row, condition) not in known]
                requests = [request(row, condition) for row in todo]
                outcomes = compare(condition, requests)
                for row, outcome in zip(todo, outcomes, strict=True):
                    if isinstance(outcome, WordfoldError):
                        raise Refusal(f"{row.place.capitalize()}: {outcome}")
                    record = {"key": key(row, condition), **_measures(row, outcome)}
                    known[record["key"]] = record
                    if journal:
                        journal.append(record)
    return {condition: [known[key(row, condition)] for row in rows] for condition in wanted}


def _own_settings(row: Row) -> dict[str, Any]:
    return {name: row.settings[name] for name in _ROW_SETTINGS if name in row.settings}


def _through_engine(
    service: Service, folding: Folding, requests: list[Request]
) -> Iterator[Outcome | WordfoldError]:
    jobs = (partial(Comparison, folding, request, service.reuse) for request in requests)
    for result in filter(None, service.in_order(jobs)):
        if isinstance(result, WordfoldError):
            yield result
        else:
            counts, agreement = result["compression"], result["agreement"]
            texts = result["standard"]["text"], result["grouped"]["text"]
            yield Outcome(
                counts["tokens"], counts["groups"], agreement["kl"], agreement["top1"], *texts
            )


def _measures(row: Row, outcome: Outcome) -> Record:
    return {
        "line": row.line,
        "passage": passage_of(row),
        "tokens": outcome.tokens,
        "groups": outcome.groups,
        "kl": outcome.kl,
        "top1": outcome.top1,
        "standard_right": is_right(outcome.standard, row.answers) if row.answers else None,
        "grouped_right": is_right(outcome.grouped, row.answers) if row.answers else None,
    }
