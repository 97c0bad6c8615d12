"""From a request to its groups: by its rule, or by hand."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from wordfold.base.errors import Refusal
from wordfold.grouping.pairs import Decision, Evidence, Pairs, Starts
from wordfold.schema.methods import RULES
from wordfold.schema.result import Role
from wordfold.schema.settings import Settings

_BEGINS = "the prompt begins here"
_SINK = "the first token is the model's attention sink, so no rule merges it"
_KEPT = "you asked for these words to stay unmerged"
_TEMPLATE = "template tokens stand alone"
_MEMORY = "the model's memory is never merged"
_BY_HAND = "it was set by hand"


@dataclass(frozen=True)
class Group:
    tokens: range
    reason: str  # why it starts here
    joined: tuple[str, ...] = ()  # why each later token joined it


def groups_from(decision: Decision, span: range, roles: Sequence[Role]) -> list[Group]:
    """`decision` covers `span`; the tokens around it stand alone."""
    padded: Starts = [_MEMORY if role == "memory" else _TEMPLATE for role in roles]
    padded[span.start : span.stop] = decision.starts
    edges = [(i, reason) for i, reason in enumerate(padded) if reason]
    ends = [i for i, _ in edges[1:]] + [len(roles)]
    return [
        Group(
            range(i, end), reason, tuple(decision.joined[j - span.start] for j in range(i + 1, end))
        )
        for (i, reason), end in zip(edges, ends, strict=True)
    ]


def fixed_starts(tokens: int, protected: Collection[int], holds_sink: bool) -> Starts:
    """Where a group starts whatever the rule."""
    fixed: Starts = [_KEPT if i in protected or i - 1 in protected else None for i in range(tokens)]
    fixed[0] = _BEGINS
    if holds_sink and tokens > 1:
        fixed[1] = _SINK
    return fixed


def by_rule(evidence: Evidence, settings: Settings, fixed: Starts, largest: int) -> Decision:
    decision = RULES[settings.rule].run(Pairs(evidence, settings, fixed, largest))
    if not isinstance(decision, Decision):
        raise Refusal(f"The rule {settings.rule} must return join_best(…) or join_where(…).")
    return decision


def by_hand(sizes: Sequence[int], tokens: int, max_group: int) -> Decision:
    if sum(sizes) != tokens:
        raise Refusal(
            f"The sizes in groups add up to {sum(sizes):,}, but the prompt has {tokens:,} tokens. "
            "Hand-made groups fit only the prompt and the model that they were made with."
        )
    if max(sizes) > max_group:
        raise Refusal(f"A group of {max(sizes)} tokens is larger than max_group ({max_group}).")
    starts: Starts = []
    for size in sizes:
        starts += [_BY_HAND, *[None] * (size - 1)]
    starts[0] = _BEGINS
    joined = {i: _BY_HAND for i, apart in enumerate(starts) if not apart}
    return Decision(starts, "These groups were set by hand.", joined=joined)
