"""One request, from top to bottom: tokenize, fold, prefill, decode, measure."""

from collections import abc
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from typing import NamedTuple

from wordfold.compare.agreement import Agreement
from wordfold.compare.reuse import Prefilled, Reuse, prefill_prompt
from wordfold.compare.timer import Timer
from wordfold.compare.verdicts import marked
from wordfold.decode.prompt_lookup import PromptLookup
from wordfold.decode.sampler import Sampler
from wordfold.decode.sequence import Answer, SampledSequence, Sequence, State, decode
from wordfold.engine.job import Job, Routine
from wordfold.fold.cache.groups import most_bytes
from wordfold.fold.folding import Folding
from wordfold.fold.input.checkpoint import Checkpoint
from wordfold.model.cache import KVCache, bytes_per_position
from wordfold.model.loading import Model, end_ids
from wordfold.model.network import Input
from wordfold.schema.errors import Refusal
from wordfold.schema.result import LANES, ComparisonResult, GroupsResult, SoFar
from wordfold.text.tokenizer import PART_OF_A_CHARACTER

_TURN_S = 0.005  # that a job waits for its marks before it lets others by


class Begun(NamedTuple):
    """Both answers before their first step. An earlier request may have left the standard one."""

    standard: Sequence | Answer
    grouped: Sequence
    shared: int  # positions of a prefix that was not read again


class Comparison(Job[ComparisonResult]):
    """Answers from tokens and from groups. A third sequence reads the groups, but is teacher-forced
    with the first answer, so that the two can be compared at every step."""

    def __init__(self, folding: Folding, reuse: Reuse, prompt: object, settings: object) -> None:
        """Whatever can be refused is refused here, before the job is queued."""
        self.folding, self.reuse = folding, reuse
        self.request = folding.tokenize(prompt, settings)
        self.network = network = folding.model.network
        self.grouped_model = folding.checkpoint or folding.model
        tokens, new = len(self.request.prompt.tokens), self.request.settings.max_new_tokens
        self.capacity = tokens + new
        if self.capacity > network.arch.positions:
            raise Refusal(
                f"The prompt's {tokens:,} tokens and max_new_tokens {new:,} pass this model's "
                f"limit of {network.arch.positions:,} positions."
            )
        self.cache_bytes = self._most_cache_bytes()
        # The input fold reads the tokens, and at most as many groups.
        self.positions = 2 * tokens if self.request.settings.fold == "input" else tokens
        self.depths: abc.Sequence[int] = ()  # whose hidden states `explain` needs; no reuse then
        self.prefills: list[Prefilled] = []
        self.answers: list[Answer] = []  # as in LANES
        self._timer = Timer(network.device)
        self._folded: GroupsResult | None = None
        self._chosen: list[int] = []  # the standard answer's ids, which run ahead of its steps
        self._drift: float | None = None

    @property
    def news(self) -> str:
        return self.folding.news(self.request)

    def run(self) -> Routine[ComparisonResult]:
        request, settings, timer = self.request, self.request.settings, self._timer
        model = self.folding.model
        yield from self.folding.prepare(request)

        # Fold and prefill, in the order that the setting `fold` gives.
        timer.mark("started")
        begin = self._fold_the_input if settings.fold == "input" else self._fold_the_cache
        from_tokens, grouped, prefix = yield from begin()
        assert self._folded
        forced = Sequence(grouped.state, model.tokenizer, model.end_ids, settings.max_new_tokens)
        if isinstance(from_tokens, Answer):
            standard, forced.forced_ids, sequences = from_tokens, from_tokens.ids, [grouped]
        else:
            standard, forced.forced_ids = from_tokens.answer, from_tokens.forced_ids
            sequences = [from_tokens, grouped]
        self.answers = [standard, grouped.answer, forced.answer]
        self._chosen = forced.forced_ids
        timer.mark("prefilled")

        # Decode.
        agreement = Agreement(self.network, from_tokens, grouped, forced)

        def between_passes() -> None:
            self._drift = agreement.tally()
            timer.note_memory()

        counts = yield from decode([*sequences, forced], between_passes)
        timer.mark("decoded")
        self.reuse.keep(request, standard, grouped.answer)

        # Measure.
        written = sum(
            len(each.answer.ids) for each in sequences if isinstance(each, SampledSequence)
        )
        result: ComparisonResult = {
            **self._folded,
            "standard": standard.as_json(),
            "grouped": grouped.answer.as_json(),
            "following": {"steps": list(forced.answer.steps)},
            "agreement": agreement.as_json(self._folded),
            "timings": timer.timings(standard, grouped.answer, written, prefix, counts),
        }
        return (yield from _marked_aside(result, settings.expected))

    def snapshot(self) -> SoFar | None:
        if self._folded is None:
            return None
        steps = [list(answer.steps) for answer in self.answers] or [[] for _ in LANES]
        return SoFar(
            self._folded,
            dict(zip(LANES, steps, strict=True)),
            first=self._first(),
            drift=self._drift,
        )

    def _first(self) -> str | None:
        model = self.folding.model
        if not self._chosen or self._chosen[0] in model.end_ids:
            return None
        return model.tokenizer.decode(self._chosen[:1]).rstrip(PART_OF_A_CHARACTER)

    def _fold_the_input(self) -> Routine[Begun]:
        request, folding, timer = self.request, self.folding, self._timer
        ids, surprisals = request.prompt.ids, self.reuse.surprisals(request)
        timer.reused += ["grouping_s"] if surprisals else []
        with timer.folding():
            self.groups, self._folded = yield from folding.fold_input(request, surprisals)
            merged = folding.grouped_input(ids, self.groups, request.settings.merge)

        is_unmerged = len(self.groups) == len(ids) and not folding.checkpoint
        earlier = None if is_unmerged or self.depths else self.reuse.standard_answer(request)
        lookup = PromptLookup(ids, self.reuse.answers_to_draft_from(request, earlier))
        prefix = yield from self.reuse.shared_prefix(self.network, request)
        if earlier:
            standard: Sequence | Answer = earlier
            timer.reused.append("standard_prefill_s")
        else:
            prefilled = yield from self._prefill(prefix, self.network.tokens(ids))
            standard = sampled = self._sequence(folding.model, prefilled, lookup)
            if is_unmerged:  # all share one cache, and so can't differ even by rounding
                timer.reused.append("grouped_prefill_s")
                return Begun(sampled, sampled.twin(), prefix.length)
        start = KVCache(self.grouped_model.network, 0) if folding.checkpoint else prefix
        prefilled = yield from self._prefill(start, merged)
        return Begun(standard, self._sequence(self.grouped_model, prefilled, lookup), prefix.length)

    def _fold_the_cache(self) -> Routine[Begun]:
        """The prompt is read once, so both answers draw their first token from the same logits."""
        request, folding, timer = self.request, self.folding, self._timer
        ids, model = request.prompt.ids, folding.model
        if self.reuse.reading(request):
            timer.reused += ["standard_prefill_s", "grouped_prefill_s"]
        whole = yield from self.reuse.read(self.network, request, self.capacity)
        with timer.folding():
            fold = folding.fold_cache(request, whole.reading)
            cache = fold.as_cache(self.network, self.capacity) if fold.saves else None
        self._folded = yield from folding.describe_cache(request, fold)

        earlier = self.reuse.standard_answer(request) if cache else None
        lookup = PromptLookup(ids, self.reuse.answers_to_draft_from(request, earlier))
        if earlier:
            standard: Sequence | Answer = replace(earlier, prefill_s=whole.output.seconds)
        else:
            own = whole.cache.fork(self.capacity, len(ids)) if timer.reused else whole.cache
            standard = sampled = self._sequence(model, whole._replace(cache=own), lookup)
        if not cache:
            return Begun(sampled, sampled.twin(), whole.shared)
        return Begun(
            standard, self._sequence(model, whole._replace(cache=cache), lookup), whole.shared
        )

    def _prefill(self, prefix: KVCache, given: Input) -> Routine[Prefilled]:
        prefilled = yield from prefill_prompt(prefix, given, self.capacity, self.depths)
        if self.depths:
            self.prefills.append(prefilled)
        return prefilled

    def _sequence(
        self, model: Model | Checkpoint, prefilled: Prefilled, lookup: PromptLookup
    ) -> Sequence:
        position = int(prefilled.given.positions[-1]) + 1
        state = State.after_prefill(prefilled.cache, position, prefilled.output.hidden)
        sampler = Sampler(self.request.settings, self.request.prompt.ids, model.tokenizer)
        sequence = SampledSequence(state, sampler, end_ids(model.network, model.tokenizer), lookup)
        sequence.answer.prefill_s = prefilled.output.seconds
        return sequence

    def _most_cache_bytes(self) -> int:
        """The standard answer's cache, and one for each of the two sequences that read groups."""
        request, whole = self.request, self.capacity * bytes_per_position(self.network)
        if request.settings.fold == "input":
            return whole + 2 * self.capacity * bytes_per_position(self.grouped_model.network)
        tokens, protected = len(request.prompt.ids), len(request.protected.places)
        return whole + 2 * most_bytes(self.network, tokens, request.settings, protected)


def _marked_aside(result: ComparisonResult, expected: object) -> Routine[ComparisonResult]:
    """Marks a job's result in a thread of its own, since a formula can take seconds."""
    if not expected:
        return marked(result, expected)
    thread = ThreadPoolExecutor(1)
    marking = thread.submit(marked, result, expected)
    thread.shutdown(wait=False)
    while not wait([marking], _TURN_S).done:
        yield None
    return marking.result()
