"""From a request to its groups: by its rule, or by hand."""

from collections.abc import Sequence
from dataclasses import dataclass

from wordfold.base.errors import Refusal
from wordfold.grouping.pairs import Decision, Evidence, Pairs, Starts
from wordfold.schema.methods import RULES
from wordfold.schema.settings import Settings

_BEGINS = "the prompt begins here"
_SINK = "the first token is the model's attention sink, so no rule merges it"


@dataclass(frozen=True)
class Group:
    tokens: range
    reason: str


def groups_from(starts: Starts, span: range, tokens: int) -> list[Group]:
    """`starts` covers `span`; the template's tokens around it stand alone."""
    padded: Starts = ["template tokens stand alone"] * tokens
    padded[span.start : span.stop] = starts
    edges = [(i, reason) for i, reason in enumerate(padded) if reason]
    ends = [i for i, _ in edges[1:]] + [tokens]
    return [Group(range(i, end), reason) for (i, reason), end in zip(edges, ends, strict=True)]


def by_rule(evidence: Evidence, settings: Settings, largest: int, holds_sink: bool) -> Decision:
    fixed: Starts = [None] * len(evidence.ids)
    fixed[0] = _BEGINS
    if holds_sink and len(fixed) > 1:
        fixed[1] = _SINK
    decision = RULES[settings.rule].run(Pairs(evidence, settings, fixed, largest))
    if not isinstance(decision, Decision):
        raise Refusal(f"The rule {settings.rule} must return join_best(…) or join_where(…).")
    return decision


def by_hand(sizes: Sequence[int], tokens: int, max_group: int) -> Decision:
    if sum(sizes) != tokens:
        raise Refusal(
            f"The sizes in groups add up to {sum(sizes):,}, but the prompt has {tokens:,} tokens."
        )
    if max(sizes) > max_group:
        raise Refusal(f"A group of {max(sizes)} tokens is larger than max_group ({max_group}).")
    starts: Starts = []
    for size in sizes:
        starts += ["it was set by hand", *[None] * (size - 1)]
    starts[0] = _BEGINS
    return Decision(starts, "These groups were set by hand.")
