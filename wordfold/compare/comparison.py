"""One comparison: the standard, grouped and following lanes, step by step, into one result."""

import statistics
import time
from collections.abc import Sequence

from wordfold.base.errors import Refusal
from wordfold.compare import verdicts
from wordfold.compare.folding import Folding, Request
from wordfold.compare.reading import Reading, distributions, read, template_prefix
from wordfold.compare.reuse import Reuse
from wordfold.compare.surprise import fold
from wordfold.decoding import measures
from wordfold.decoding.chooser import Choice
from wordfold.decoding.lane import Answer, Lane, advance
from wordfold.decoding.measures import Distribution
from wordfold.engine.jobs import Job, Routine
from wordfold.grouping.groups import Group
from wordfold.merging.checkpoint import Checkpoint
from wordfold.model import hardware
from wordfold.model.cache import Cache, bytes_per_position
from wordfold.model.inputs import Input
from wordfold.model.model import Model, end_ids
from wordfold.schema import result
from wordfold.schema.result import (
    LANES,
    Agreement,
    ComparisonResult,
    GroupsResult,
    Parting,
    Rival,
    SoFar,
    Timings,
)

_STEPS_BETWEEN_MEMORY_READINGS = 8


class Comparison(Job[ComparisonResult]):
    def __init__(
        self, folding: Folding, request: Request, reuse: Reuse, depths: Sequence[int] = ()
    ) -> None:
        """With `depths`, both readings are made afresh and kept, with their states there."""
        self.folding, self.request, self.reuse, self._depths = folding, request, reuse, depths
        self.groups: list[Group] = []
        self.readings: list[Reading] = []  # of the tokens, then of the groups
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
        self._parting: Parting | None = None
        self._peak_mb = self._peak_gpu_mb = 0.0

    def run(self) -> Routine[ComparisonResult]:
        started, ids = time.perf_counter(), self.request.prompt.ids
        has_surprisals = self.reuse.prompt_key(self.request) in self.reuse.surprisals
        was_surprised = self.request.needs_surprisals and has_surprisals
        self.groups, self._folded = yield from fold(self.folding, self.request, self.reuse)
        given = self.folding.grouped_input(ids, self.groups, self.request.settings.merge)
        grouping_s = time.perf_counter() - started
        # With nothing merged, all three lanes are one row, and so can't differ even by rounding.
        one_row = len(self.groups) == len(ids) and not self.folding.checkpoint
        key = self.reuse.answer_key(self.request)
        earlier = self.reuse.answers.get(key) if key and not one_row and not self._depths else None

        prefix = yield from template_prefix(self.network, self.request, self.reuse)
        standard = None
        if earlier:
            self._standard = earlier
        else:
            reading = yield from self._read(prefix, self.network.tokens(ids))
            standard = self._lane(reading, self.folding.model)
            self._standard = standard.answer
        if not one_row:
            start = Cache(self.reader.network, 0) if self.folding.checkpoint else prefix
            reading = yield from self._read(start, given)
        grouped = self._lane(reading, self.reader)
        # It is fed the standard answer, so it ends and reads as that does.
        following = self._lane(reading, self.folding.model)
        self._grouped, self._following = grouped.answer, following.answer

        decoding = time.perf_counter()
        yield from self._decode(standard, grouped, following)
        finished = time.perf_counter()
        if key:
            self.reuse.answers[key] = self._standard

        written, reused = len(self._grouped.steps), ["grouping_s"] if was_surprised else []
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
            "standard": self._judged(self._standard),
            "grouped": self._judged(self._grouped),
            "following": {"steps": list(self._following.steps)},
            "agreement": self._agreement(self._folded),
            "timings": timings,
        }

    @property
    def standard(self) -> Answer:
        return self._standard

    def snapshot(self) -> SoFar | None:
        if self._folded is None:
            return None
        answers = (self._standard, self._grouped, self._following)
        steps = {lane: list(answer.steps) for lane, answer in zip(LANES, answers, strict=True)}
        return SoFar(self._folded, steps)

    def _read(self, prefix: Cache, given: Input) -> Routine[Reading]:
        reading = yield from read(prefix, given, self.capacity, self._depths)
        self._note_memory()
        if self._depths:
            self.readings.append(reading)
        return reading

    def _lane(self, reading: Reading, speaker: Model | Checkpoint) -> Lane:
        ends, request = end_ids(speaker.network, speaker.tokenizer), self.request
        lane = Lane(reading.row, request.settings, request.prompt.ids, speaker.tokenizer, ends)
        lane.answer.prefill_s = reading.seconds
        return lane

    def _decode(self, standard: Lane | None, grouped: Lane, following: Lane) -> Routine[None]:
        """Without a live standard lane, an earlier request's answer is replayed."""
        replayed = distributions(self.network, self._standard.hidden)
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
            if not self._parting and following in choices and grouped in choices:
                self._note_parting(token, choices[grouped].token, expected, following.row.next)
            yield from advance(choices)
            if len(self._kl) % _STEPS_BETWEEN_MEMORY_READINGS == 0:
                self._note_memory()
        self._note_memory()

    def _note_parting(
        self, standard: int, grouped: int, from_tokens: Distribution, from_groups: Distribution
    ) -> None:
        def rival(id_: int) -> Rival:
            return {
                "id": id_,
                "text": self.folding.model.tokenizer.label(id_),
                "from_tokens": float(from_tokens.p[id_]),
                "from_groups": float(from_groups.p[id_]),
            }

        if standard != grouped:
            self._parting = verdicts.parting(rival(standard), rival(grouped))

    def _judged(self, answer: Answer) -> result.Answer:
        fields, expected = answer.as_json(), self.request.settings.expected
        if expected.strip():
            fields["right"] = verdicts.is_right(fields["text"], [expected])
        return fields

    def _note_memory(self) -> None:
        self._peak_mb = max(self._peak_mb, hardware.resident_mb())
        self._peak_gpu_mb = max(self._peak_gpu_mb, hardware.gpu_memory_mb(self.network.device))

    def _agreement(self, folded: GroupsResult) -> Agreement:
        pairs = list(zip(self._standard.steps, self._following.steps, strict=True))
        agreement: Agreement = {
            "entropy_diff": [after["entropy"] - before["entropy"] for before, after in pairs],
            "kl_steps": self._kl,
            "kl": statistics.fmean(self._kl),
            "top1": statistics.fmean(a["top"][0]["id"] == b["top"][0]["id"] for a, b in pairs),
            "first_divergence": measures.first_divergence(self._standard.ids, self._grouped.ids),
        }
        if self._parting:
            agreement["parting"] = self._parting
        ratio = folded["compression"]["ratio"]
        if scale := verdicts.scale(folded["model"], ratio, agreement["kl"]):
            agreement["scale"] = scale
        return agreement
