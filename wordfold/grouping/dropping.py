"""Merging's rival: save as many positions by dropping the least surprising tokens.

A dropped token is put in the group of the next one that stays, and only a group's last is read.
"""

from collections.abc import Sequence

from wordfold.grouping.joining import exact_joins
from wordfold.grouping.pairs import Decision, Starts, why_protected

_CREDIT = (
    "Attention played no part here: the rule only set how many tokens go, and those that the "
    "model found least surprising were dropped."
)
_SPARED_BITS = 1000.0  # so that digits and line breaks go last, as rules leave them unmerged


def by_surprise(
    rule: Decision, fixed: Starts, texts: Sequence[str], surprisals: Sequence[float], largest: int
) -> Decision:
    """Joining the pair (i - 1, i) drops token i - 1. `surprisals` are in bits."""
    costs = [
        bits + (_SPARED_BITS if why_protected(text) else 0)
        for text, bits in zip(texts, surprisals, strict=True)
    ]
    allowed = [i for i, reason in enumerate(fixed) if not reason]
    joined, _ = exact_joins([0.0, *(-cost for cost in costs[:-1])], allowed, rule.joins, largest)
    starts: Starts = [
        reason or f"the token before it stays, with a surprise of {surprisals[i - 1]:.1f} bits"
        for i, reason in enumerate(fixed)
    ]
    for i in joined:
        starts[i] = None
    why = {
        i: f"the earlier token is dropped: its surprise is only {surprisals[i - 1]:.1f} bits"
        for i in joined
    }
    return Decision(starts, _CREDIT, rule.aimed, why)
