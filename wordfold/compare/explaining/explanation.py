"""The job behind `explain`: a comparison, the inquiry into it, and a look inside its groups."""

from dataclasses import replace

from wordfold.base import limits
from wordfold.base.errors import Refusal
from wordfold.compare.comparison import Comparison
from wordfold.compare.explaining.inquiry import Inquiry
from wordfold.compare.explaining.insides import Inspector, lens_depths
from wordfold.compare.explaining.splitting import Splitter, trials_at_once
from wordfold.compare.folding import Folding, Request
from wordfold.compare.reuse import Reuse
from wordfold.engine.jobs import Job, Routine
from wordfold.model.cache import bytes_per_position
from wordfold.schema.result import ComparisonResult, SoFar


class Explaining(Job[ComparisonResult]):
    is_bulk = True

    def __init__(self, folding: Folding, request: Request, reuse: Reuse) -> None:
        if folding.checkpoint:
            raise Refusal("A checkpoint takes only its own groups, so none can be split.")
        self._folding, self._request, self._reuse = folding, request, reuse
        self._comparison = Comparison(folding, request, reuse, lens_depths(folding.model))
        capacity = self._comparison.capacity
        rows = max(2, trials_at_once(capacity))  # the mend's check takes two
        trial_bytes = rows * capacity * bytes_per_position(folding.model.network)
        self.cache_bytes = self._comparison.cache_bytes + trial_bytes
        self.positions = 2 * self._comparison.positions
        self._inquiry: Inquiry | None = None

    def run(self) -> Routine[ComparisonResult]:
        folding, request, comparison = self._folding, self._request, self._comparison
        result = yield from comparison.run()
        groups, readings, answer = comparison.groups, comparison.readings, comparison.standard
        splitter = Splitter(folding, request, groups, readings[-1].start.cache, answer)
        if not splitter.merged:
            result["explanation"] = Inquiry(result, splitter, []).findings()
            return result

        inspector = Inspector(folding, request, groups, readings)
        yield from inspector.follow(answer.ids)
        suspects = inspector.by_attention(result["agreement"]["kl_steps"])
        self._inquiry = Inquiry(result, splitter, suspects)
        yield from self._inquiry.run(self._mends)
        result["explanation"] = self._inquiry.findings()

        blamed = [blame["group"] for blame in result["explanation"]["groups"]]
        result["insides"] = yield from inspector.insides(blamed)
        if len(blamed) > limits.GROUPS_LOOKED_INTO:
            note = f"Only the {limits.GROUPS_LOOKED_INTO} most harmful groups were looked into."
            result["notes"] = [*result["notes"], note]
        return result

    def snapshot(self) -> SoFar | None:
        so_far = self._comparison.snapshot()
        if not (so_far and self._inquiry):
            return so_far
        return so_far._replace(explanation=self._inquiry.findings() | {"complete": False})

    def _mends(self, sizes: list[int]) -> Routine[bool]:
        settings = replace(self._request.settings, groups=tuple(sizes))
        request = replace(self._request, settings=settings)
        result = yield from Comparison(self._folding, request, self._reuse).run()
        return result["grouped"]["token_ids"] == self._comparison.standard.ids
