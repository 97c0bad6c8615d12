"""The search for a mend: a few groups which, if left unmerged, bring the standard answer back."""

from collections.abc import Iterable, Sequence
from typing import Protocol, TypeVar

from wordfold.engine.job import Routine

Group = TypeVar("Group")


class Trials(Protocol[Group]):
    """Reads the standard answer with some groups unmerged. Each fold has its own way."""

    def holds(self, groups: list[Group]) -> Routine[bool]:
        """Says whether the decoder would choose the standard answer at every step."""

    def can_afford(self, groups: list[Group]) -> bool:
        """Says whether this trial is worth its time, when a mend is known already."""

    def smallest_known(self) -> list[Group] | None:
        """Returns the fewest groups with which any trial has held, in their ranked order."""


def find_mend(
    trials: Trials[Group], ranked: Sequence[Group], counts: Iterable[int], halvings: int = 0
) -> Routine[list[Group] | None]:
    """Unmerges ever more of the `ranked` groups, as many as each of `counts`, until a trial holds.

    The gap to the last count that failed is then halved, `halvings` times.
    """
    failed = 0
    for count in counts:
        known = trials.smallest_known()
        if (known and len(known) <= count) or (yield from trials.holds(list(ranked[:count]))):
            break
        failed = count

    for _ in range(halvings):
        known = trials.smallest_known()
        middle = (failed + len(known)) // 2 if known else failed
        if middle > failed and not (yield from trials.holds(list(ranked[:middle]))):
            failed = middle
    return trials.smallest_known()


def prune(trials: Trials[Group], mend: list[Group]) -> Routine[list[Group]]:
    """Tries to do without ever shorter runs of a mend's groups, the least promising first."""
    size = max(1, len(mend) // 4)
    while size:
        for end in range(len(mend), 0, -size):
            fewer = mend[: max(0, end - size)] + mend[end:]
            if fewer and trials.can_afford(fewer) and (yield from trials.holds(fewer)):
                mend = fewer
        size //= 2
    return mend
