"""The jobs behind `explain`: a comparison with its explanation, and a look inside groups alone."""

from typing import Any

from wordfold.compare.comparison import Comparison
from wordfold.compare.fold import Fold
from wordfold.engine.job import Job, Routine
from wordfold.schema.result import ComparisonResult, Inside, SoFar
from wordfold.schema.settings import check_number


class Explaining(Job[ComparisonResult]):
    """Runs a comparison, and then has its fold explain it."""

    is_bulk = True

    def __init__(self, fold: Fold) -> None:
        self._fold = fold.for_explaining()
        self._comparison = Comparison(self._fold)
        self.cache_bytes = self._comparison.cache_bytes + self._fold.explaining_bytes()
        self.positions = 2 * self._comparison.positions

    @property
    def news(self) -> str:
        return self._comparison.news

    def run(self) -> Routine[ComparisonResult]:
        result = yield from self._comparison.run()
        standard = self._comparison.answers[0]
        return (yield from self._fold.explain(result, standard, self._rerun))

    def snapshot(self) -> SoFar | None:
        so_far = self._comparison.snapshot()
        findings = self._fold.findings()
        if so_far and findings:
            return so_far._replace(explanation=findings | {"complete": False})
        return so_far

    def _rerun(self, changes: dict[str, Any]) -> Routine[ComparisonResult]:
        return Comparison(self._fold.with_settings(changes)).run()


class Inspecting(Job[list[Inside]]):
    """Looks inside the groups of a comparison that has already been run, without searching."""

    def __init__(self, fold: Fold, answer: object, place: object) -> None:
        """`answer` is the standard one's ids. The groups nearest to `place` are looked into."""
        tokens = len(fold.ids)
        ids = fold.checked_answer(answer)
        nearest = check_number("group", place, 0, tokens - 1, whole=True)
        self._work = fold.looking_inside(ids, nearest)
        self.cache_bytes = 3 * fold.bytes_of(tokens + len(ids))
        self.positions = 2 * (tokens + len(ids))

    def run(self) -> Routine[list[Inside]]:
        return self._work
