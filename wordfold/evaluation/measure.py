"""Runs a file's prompts under each rule, compression and merge, and keeps each one's measures."""

import hashlib
import json
import random
import re
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from wordfold.base.console import Progress
from wordfold.base.errors import Refusal, WordfoldError
from wordfold.compare.comparison import Comparison
from wordfold.compare.folding import Folding
from wordfold.compare.service import Service
from wordfold.engine.jobs import Result
from wordfold.files.journal import Journal
from wordfold.files.prompts import Row
from wordfold.grouping.groups import Group
from wordfold.merging.merge import Input, last_tokens_only

_PROMPTS_AT_ONCE = 32  # few enough that their standard answers stay in the reuse cache


class Dropping(Folding):
    """The control: the default rule's groups, of which only the last tokens are read."""

    def grouped_input(self, ids: list[int], groups: list[Group]) -> Input:
        return last_tokens_only(self.model.network, ids, groups)


@dataclass(frozen=True)
class Condition:
    rule: str
    merge: str  # "trained", "untrained" or "dropping"
    compression: float | None

    def folding(self, base: Folding) -> Folding:
        if self.merge == "dropping":
            return Dropping(base.model, base.adapter)
        return base if self.merge == "trained" else replace(base, adapter=None)


def conditions(
    folding: Folding, compressions: Sequence[float], only: Sequence[str] | None
) -> list[Condition]:
    merges = ["trained", "untrained"] if folding.adapter else ["untrained"]
    aimed = [(rule, merge) for rule in ("attention", "random") for merge in merges]
    every = [
        Condition(*pair, c) for c in compressions for pair in [*aimed, ("attention", "dropping")]
    ]
    every += [Condition(rule, merge, None) for rule in ("words", "relations") for merge in merges]

    def named(name: str) -> list[Condition]:
        return [c for c in every if name in (c.rule, c.merge, f"{c.rule}/{c.merge}")]

    for name in only or []:
        if not named(name):
            known = ", ".join(dict.fromkeys(f"{c.rule}/{c.merge}" for c in every))
            raise Refusal(f"--only {name} matches none of {known}.")
    return [c for c in dict.fromkeys(every) if not only or any(c in named(name) for name in only)]


def passage_of(row: Row) -> str:
    """All before the last blank line, so that questions on one passage stay together."""
    return hashlib.sha256(row.conversation.prompt.rsplit("\n\n", 1)[0].encode()).hexdigest()[:16]


def select(rows: list[Row], half: str | None, limit: int | None) -> list[Row]:
    if half:
        rows = [row for row in rows if int(passage_of(row)[:2], 16) % 2 == (half == "report")]
    if not rows:
        raise Refusal(f"The {half} half of this file is empty.")
    return random.Random(0).sample(rows, len(rows))[:limit]


def is_right(text: str, answers: Sequence[str]) -> bool:
    """Whether the text contains a reference, whatever its case and spacing; 18 is not in 180."""

    def plain(words: str) -> str:
        return " ".join(re.sub(r"(?<=\d),(?=\d{3})", "", words).casefold().split())

    for answer in map(plain, answers):
        before = r"(?<!\d)(?<!\d\.)" if answer[0].isdigit() else ""
        after = r"(?!\d|\.\d*[1-9])" if answer[-1].isdigit() else ""
        if re.search(before + re.escape(answer) + after, plain(text)):
            return True
    return False


def measure(
    service: Service,
    rows: list[Row],
    wanted: list[Condition],
    max_new_tokens: int,
    out: Path | None,
    progress: Progress,
) -> dict[Condition, list[dict[str, Any]]]:
    def key(row: Row, condition: Condition) -> str:
        folding = condition.folding(service.folding)
        facts = [row.line, row.conversation.messages(), row.answers, vars(condition)]
        facts += [max_new_tokens, folding.model.fingerprint, folding.describe()["adapter"]]
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]

    def job(row: Row, condition: Condition) -> Comparison:
        folding = condition.folding(service.folding)
        settings = {"rule": condition.rule, "compression": condition.compression}
        settings |= {"max_new_tokens": max_new_tokens, "seed": row.line}
        return Comparison(folding, folding.request(row.conversation, settings), service.reuse)

    def checked(row: Row) -> Row:
        try:
            job(row, wanted[0])
        except Refusal as refusal:
            raise Refusal(f"Line {row.line}: {refusal}") from None
        return row

    rows = list(map(checked, rows))
    with Journal(out, "key") if out else nullcontext() as journal:
        known = {record["key"]: record for record in journal.records()} if journal else {}
        for start in range(0, len(rows), _PROMPTS_AT_ONCE):
            for number, condition in enumerate(wanted):
                some = rows[start : start + _PROMPTS_AT_ONCE]
                progress(
                    f"Measured {start * len(wanted) + number * len(some):,} "
                    f"of {len(rows) * len(wanted):,}"
                )
                todo = [row for row in some if key(row, condition) not in known]
                outcomes = service.in_order(partial(job, row, condition) for row in todo)
                for row, outcome in zip(todo, filter(None, outcomes), strict=True):
                    if isinstance(outcome, WordfoldError):
                        raise Refusal(f"Line {row.line}: {outcome}")
                    record = {"key": key(row, condition), **_measures(row, outcome)}
                    known[key(row, condition)] = record
                    if journal:
                        journal.append(record)
    return {condition: [known[key(row, condition)] for row in rows] for condition in wanted}


def _measures(row: Row, result: Result) -> dict[str, Any]:
    right = {
        f"{lane}_right": is_right(result[lane]["text"], row.answers) if row.answers else None
        for lane in ("standard", "grouped")
    }
    return {
        "line": row.line,
        "passage": passage_of(row),
        "tokens": result["compression"]["tokens"],
        "groups": result["compression"]["groups"],
        "kl": result["agreement"]["kl"],
        "top1": result["agreement"]["top1"],
        **right,
    }
