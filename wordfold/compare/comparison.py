"""One comparison: the standard, grouped and following lanes, step by step, into one result."""

import statistics
import time
from collections.abc import Iterator

import torch

from wordfold.base.errors import Refusal
from wordfold.compare.folding import Folding, Request
from wordfold.compare.reuse import LONGEST_PREFIX, Reuse, answer_key
from wordfold.decoding import measures
from wordfold.decoding.chooser import Choice, Row
from wordfold.decoding.lane import Answer, Lane, advance
from wordfold.decoding.measures import Distribution
from wordfold.engine.jobs import Job, Routine, chunks
from wordfold.merging.checkpoint import Checkpoint
from wordfold.model import hardware
from wordfold.model.cache import Cache, bytes_per_position
from wordfold.model.inputs import Input
from wordfold.model.model import Model, end_ids
from wordfold.model.network import Network
from wordfold.schema.result import LANES, Agreement, ComparisonResult, GroupsResult, SoFar, Timings

_STEPS_BETWEEN_MEMORY_READINGS = 8
_REPLAYED_STEPS_AT_ONCE = 16


class Comparison(Job[ComparisonResult]):
    def __init__(self, folding: Folding, request: Request, reuse: Reuse) -> None:
        self.folding, self.request, self.reuse = folding, request, reuse
        self.network = folding.model.network
        self.reader = folding.checkpoint or folding.model  # of the groups
        tokens, new = len(request.prompt.tokens), request.settings.max_new_tokens
        self.capacity = tokens + new
        if self.capacity > self.network.arch.positions:
            raise Refusal(
                f"The prompt's {tokens:,} tokens and max_new_tokens {new:,} pass this model's "
                f"limit of {self.network.arch.positions:,} positions."
            )
        rows = (self.network, self.reader.network, self.reader.network)
        self.cache_bytes = self.capacity * sum(map(bytes_per_position, rows))
        self.positions = 2 * tokens  # once as tokens, and at most as many as groups
        self._asked = time.perf_counter()
        self._folded: GroupsResult | None = None
        self._standard, self._grouped, self._following = Answer(), Answer(), Answer()
        self._kl: list[float] = []
        self._peak_mb = self._peak_gpu_mb = 0.0

    def run(self) -> Routine[ComparisonResult]:
        started, ids = time.perf_counter(), self.request.prompt.ids
        groups, self._folded = self.folding.fold(self.request)
        given = self.folding.grouped_input(ids, groups)
        grouping_s = time.perf_counter() - started
        # With nothing merged, all three lanes are one row, and so can't differ even by rounding.
        one_row = len(groups) == len(ids) and not self.folding.checkpoint
        key = answer_key(self.request)
        earlier = self.reuse.answers.get(key) if key and not one_row else None

        prefix = yield from self._template_prefix()
        standard = None
        if earlier:
            self._standard = earlier
        else:
            row, seconds = yield from self._read(prefix, self.network.tokens(ids))
            standard = self._lane(row, seconds, self.folding.model)
            self._standard = standard.answer
        if not one_row:
            start = Cache(self.reader.network, 0) if self.folding.checkpoint else prefix
            row, seconds = yield from self._read(start, given)
        grouped = self._lane(row, seconds, self.reader)
        # It is fed the standard answer, so it ends and reads as that does.
        following = self._lane(row, seconds, self.folding.model)
        self._grouped, self._following = grouped.answer, following.answer

        decoding = time.perf_counter()
        yield from self._decode(standard, grouped, following)
        finished = time.perf_counter()
        if key:
            self.reuse.answers[key] = self._standard

        written, reused = len(self._grouped.steps), []
        if earlier:
            reused.append("standard_prefill_s")
        elif one_row:
            reused.append("grouped_prefill_s")
        else:
            written += len(self._standard.steps)
        timings: Timings = {
            "queue_s": started - self._asked,
            "grouping_s": grouping_s,
            "standard_prefill_s": self._standard.prefill_s,
            "grouped_prefill_s": self._grouped.prefill_s,
            "decode_s": finished - decoding,
            "total_s": finished - self._asked,
            "tokens_per_s": written / (finished - decoding),
            "peak_memory_mb": self._peak_mb,
            "reused": reused,
            "shared_prefix_positions": prefix.length,
        }
        if self.network.device != "cpu":
            timings["peak_gpu_memory_mb"] = self._peak_gpu_mb
        return {
            **self._folded,
            "standard": self._standard.as_json(),
            "grouped": self._grouped.as_json(),
            "following": {"steps": list(self._following.steps)},
            "agreement": self._agreement(),
            "timings": timings,
        }

    def snapshot(self) -> SoFar | None:
        if self._folded is None:
            return None
        answers = (self._standard, self._grouped, self._following)
        steps = {lane: list(answer.steps) for lane, answer in zip(LANES, answers, strict=True)}
        return SoFar(self._folded, steps)

    def _template_prefix(self) -> Routine[Cache]:
        """The template before the user's text. Neither lane's prefill time includes it."""
        prompt = self.request.prompt
        ids = tuple(prompt.ids[: prompt.user.start])
        if ids in self.reuse.prefixes:
            return self.reuse.prefixes[ids]
        cache = Cache(self.network, len(ids))
        for chunk in chunks(cache, self.network.tokens(ids)):  # noqa: UP028 (outputs are sent)
            yield chunk
        if 0 < len(ids) <= LONGEST_PREFIX:
            self.reuse.prefixes[ids] = cache
        return cache

    def _read(self, prefix: Cache, given: Input) -> Routine[tuple[Row, float]]:
        cache, seconds = prefix.fork(self.capacity), 0.0
        cache.step_corrector = given.step_corrector
        for chunk in chunks(cache, given):
            output = yield chunk
            seconds += output.seconds
            self._note_memory()
        first = next(_distributions(cache.network, [output.hidden]))
        return Row(cache, int(given.positions[-1]) + 1, output.hidden, first), seconds

    def _lane(self, row: Row, prefill_s: float, speaker: Model | Checkpoint) -> Lane:
        ends = end_ids(speaker.network, speaker.tokenizer)
        lane = Lane(row, self.request.settings, self.request.prompt.ids, speaker.tokenizer, ends)
        lane.answer.prefill_s = prefill_s
        return lane

    def _decode(self, standard: Lane | None, grouped: Lane, following: Lane) -> Routine[None]:
        """Without a live standard lane, an earlier request's answer is replayed."""
        replayed = _distributions(self.network, self._standard.hidden)
        while not (following.answer.stop and grouped.answer.stop):
            choices: dict[Lane, Choice] = {}
            if not following.answer.stop:
                if standard:
                    choices[standard] = yield from standard.choose()
                    token, expected = choices[standard].token, standard.row.next
                else:
                    token, expected = self._standard.ids[len(self._kl)], next(replayed)
                choices[following] = Choice(token)
                self._kl.append(expected.kl_to(following.row.next))
            if standard and grouped.row is standard.row:
                choices[grouped] = choices[standard]
            elif not grouped.answer.stop:
                choices[grouped] = yield from grouped.choose()
            yield from advance(choices)
            if len(self._kl) % _STEPS_BETWEEN_MEMORY_READINGS == 0:
                self._note_memory()
        self._note_memory()

    def _note_memory(self) -> None:
        self._peak_mb = max(self._peak_mb, hardware.resident_mb())
        self._peak_gpu_mb = max(self._peak_gpu_mb, hardware.gpu_memory_mb(self.network.device))

    def _agreement(self) -> Agreement:
        pairs = list(zip(self._standard.steps, self._following.steps, strict=True))
        return {
            "entropy_diff": [after["entropy"] - before["entropy"] for before, after in pairs],
            "kl_steps": self._kl,
            "kl": statistics.fmean(self._kl),
            "top1": statistics.fmean(a["top"][0]["id"] == b["top"][0]["id"] for a, b in pairs),
            "first_divergence": measures.first_divergence(self._standard.ids, self._grouped.ids),
        }


def _distributions(network: Network, hidden: list[torch.Tensor]) -> Iterator[Distribution]:
    for start in range(0, len(hidden), _REPLAYED_STEPS_AT_ONCE):
        states = torch.stack(hidden[start : start + _REPLAYED_STEPS_AT_ONCE])  # [steps, width]
        yield from map(Distribution, network.logits(states.to(network.device)).cpu())
