"""The ways of folding that an evaluation compares: each rule, trained and not, and dropping."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from wordfold.base.errors import Refusal
from wordfold.compare.folding import Folding
from wordfold.merging.merge import Layout, MergedInput
from wordfold.schema.methods import RULES


class Dropping(Folding):
    """The control: a rule's groups, of which only the last tokens are read."""

    def merge(self, layout: Layout, how: str = "trained") -> MergedInput:
        return super().merge(layout, "drop")


@dataclass(frozen=True)
class Condition:
    rule: str
    merge: str  # "trained", "untrained", "drop" (by surprise) or "dropping" (by the rule's groups)
    compression: float | None

    def folding(self, base: Folding) -> Folding:
        if self.merge == "dropping":
            return Dropping(base.model, base.adapter)
        return replace(base, adapter=None) if self.merge == "untrained" else base


def conditions(
    folding: Folding, compressions: Sequence[float], only: Sequence[str] | None
) -> list[Condition]:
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
    has_scorer = folding.adapter and folding.adapter.module.format > 1
    if rule == "none" or (rule == "learned" and not has_scorer):  # it would repeat attention
        return []
    if rule == "learned":
        return ["trained", "drop", "dropping"]
    merges = ["trained", "untrained"] if folding.adapter else ["untrained"]
    if rule != "attention":
        return merges
    return [*merges, "dropping"] if has_scorer else [*merges, "drop", "dropping"]
