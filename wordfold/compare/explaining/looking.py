"""Looks inside the groups of a comparison that has already been run, without searching."""

from wordfold.base import limits
from wordfold.base.errors import Refusal
from wordfold.compare.explaining.insides import Inspector, lens_depths
from wordfold.compare.folding import Folding, Request
from wordfold.compare.reading import read, template_prefix
from wordfold.compare.reuse import Reuse
from wordfold.compare.surprise import fold
from wordfold.engine.jobs import Job, Routine
from wordfold.model.cache import bytes_per_position
from wordfold.schema.result import Inside
from wordfold.schema.settings import check_number


class Looking(Job[list[Inside]]):
    def __init__(
        self, folding: Folding, request: Request, reuse: Reuse, answer: object, place: object
    ) -> None:
        """`answer` is the standard one's ids. The groups nearest to `place` are looked into."""
        network, tokens = folding.model.network, len(request.prompt.ids)
        most = min(limits.NEW_TOKENS, network.arch.positions - tokens)
        if folding.checkpoint:
            raise Refusal("A checkpoint's groups can't be looked into: another model reads them.")
        if not isinstance(answer, list) or not 0 < len(answer) <= most:
            raise Refusal(f"answer must be a list of 1 to {most:,} token ids.")
        last_id = network.arch.vocabulary - 1
        self._answer = [check_number("A token id", id_, 0, last_id, whole=True) for id_ in answer]
        self._place = check_number("group", place, 0, tokens - 1, whole=True)
        self._folding, self._request, self._reuse = folding, request, reuse
        self._capacity = tokens + len(answer)
        self.cache_bytes = 3 * self._capacity * bytes_per_position(network)
        self.positions = 2 * self._capacity

    def run(self) -> Routine[list[Inside]]:
        folding, request, network = self._folding, self._request, self._folding.model.network
        groups, _ = yield from fold(folding, request, self._reuse)
        merged = [place for place, group in enumerate(groups) if len(group.tokens) > 1]
        if not merged:
            return []
        prefix = yield from template_prefix(network, request, self._reuse)
        ids, depths, readings = request.prompt.ids, lens_depths(folding.model), []
        for given in (
            network.tokens(ids),
            folding.grouped_input(ids, groups, request.settings.merge),
        ):
            readings.append((yield from read(prefix, given, self._capacity, depths)))
        inspector = Inspector(folding, request, groups, readings)
        yield from inspector.follow(self._answer)
        merged.sort(key=lambda place: abs(place - self._place))
        return (yield from inspector.insides(merged))
