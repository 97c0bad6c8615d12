"""Tells a comparison as it is written, and no part of it twice."""

from typing import Any

from wordfold.schema.result import LANES, SoFar


class Telling:
    """Each lane may go at its own speed, but a step must not change once a snapshot shows it."""

    def __init__(self) -> None:
        self._folded: dict[str, Any] = {}
        self._steps_told = dict.fromkeys(LANES, 0)

    def news(self, so_far: SoFar) -> dict[str, Any]:
        news: dict[str, Any] = {}
        if not self._folded:
            news["folded"] = self._folded = dict(so_far.folded)
        steps = {lane: so_far.steps[lane][told:] for lane, told in self._steps_told.items()}
        for lane in LANES:
            self._steps_told[lane] += len(steps[lane])
        if any(steps.values()):
            news["steps"] = steps
        return news

    def rest_of(self, result: dict[str, Any]) -> dict[str, Any]:
        """The whole of it, if there has been no news."""
        told = self._folded
        rest = {key: value for key, value in result.items() if (key, value) not in told.items()}
        for lane in LANES:
            rest[lane] = result[lane] | {"steps": result[lane]["steps"][self._steps_told[lane] :]}
        return rest
