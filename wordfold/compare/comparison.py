"""One comparison, from top to bottom: fold and prefill, decode, measure."""

from concurrent.futures import ThreadPoolExecutor, wait

from wordfold.compare.agreement import Agreement
from wordfold.compare.fold import Fold, Prefills
from wordfold.compare.prefill import Prefilled
from wordfold.compare.timer import Timer
from wordfold.compare.verdicts import marked
from wordfold.decode.prompt_lookup import PromptLookup
from wordfold.decode.sampler import Sampler
from wordfold.decode.sequence import Answer, SampledSequence, Sequence, State, decode
from wordfold.engine.job import Job, Routine
from wordfold.fold.input.checkpoint import Checkpoint
from wordfold.model.loading import Model, end_ids
from wordfold.schema.errors import Refusal
from wordfold.schema.result import LANES, ComparisonResult, SoFar
from wordfold.text.tokenizer import PART_OF_A_CHARACTER

_TURN_S = 0.005  # that a job waits for its marks before it lets others by


class Comparison(Job[ComparisonResult]):
    """Answers once from tokens and once from groups.

    A third sequence also reads the groups, but is teacher-forced with the standard answer. That
    lets the two predictions be compared at every step.
    """

    def __init__(self, fold: Fold) -> None:
        """Whatever can be refused is refused here, before the job is queued."""
        most_positions = fold.network.arch.positions
        if fold.capacity > most_positions:
            raise Refusal(
                f"The prompt's {len(fold.ids):,} tokens and max_new_tokens "
                f"{fold.settings.max_new_tokens:,} pass this model's "
                f"limit of {most_positions:,} positions."
            )
        self.fold = fold
        self.cache_bytes, self.positions = fold.comparison_cost()
        self.answers: list[Answer] = []  # in the order of LANES
        self._model = fold.folding.model
        self._timer = Timer(fold.network.device)
        self._standard_ids: list[int] = []  # as they are chosen, which is ahead of their steps
        self._drift: float | None = None

    @property
    def news(self) -> str:
        return self.fold.news

    def run(self) -> Routine[ComparisonResult]:
        fold = self.fold
        timer = self._timer
        yield from fold.prepare()

        # Fold and prefill, in whichever order this fold does them.
        timer.mark("started")
        prefills = yield from fold.prefill(timer)
        standard, grouped = self._start_answers(prefills)
        forced = self._start_forcing(standard, grouped)
        standard_answer = standard if isinstance(standard, Answer) else standard.answer
        self.answers = [standard_answer, grouped.answer, forced.answer]
        timer.mark("prefilled")

        # Decode. A standard answer that an earlier request left is not written again.
        agreement = Agreement(fold.network, standard, grouped, forced)

        def between_passes() -> None:
            self._drift = agreement.tally()
            timer.note_memory()

        sequences = [each for each in (standard, grouped, forced) if isinstance(each, Sequence)]
        counts = yield from decode(sequences, between_passes)
        timer.mark("decoded")
        fold.reuse.keep_answers(fold.request, standard_answer, grouped.answer)

        # Measure.
        assert fold.described
        sampled = [each for each in sequences if isinstance(each, SampledSequence)]
        written = sum(len(each.answer.ids) for each in sampled)
        timings = timer.timings(standard_answer, grouped.answer, written, prefills.shared, counts)
        result: ComparisonResult = {
            **fold.described,
            "standard": standard_answer.as_json(),
            "grouped": grouped.answer.as_json(),
            "following": {"steps": list(forced.answer.steps)},
            "agreement": agreement.as_json(fold.described),
            "timings": timings,
        }
        return (yield from _marked_aside(result, fold.settings.expected))

    def snapshot(self) -> SoFar | None:
        if self.fold.described is None:
            return None
        steps = [list(answer.steps) for answer in self.answers] or [[] for _ in LANES]
        by_lane = dict(zip(LANES, steps, strict=True))
        return SoFar(self.fold.described, by_lane, first=self._first_text(), drift=self._drift)

    def _start_answers(self, prefills: Prefills) -> tuple[Sequence | Answer, Sequence]:
        """Returns the standard sequence, or its finished answer, and the grouped sequence."""
        fold = self.fold
        earlier_ids = prefills.standard.ids if isinstance(prefills.standard, Answer) else []
        lookup = PromptLookup(fold.ids, [earlier_ids, fold.reuse.last_grouped_ids(fold.request)])

        if isinstance(prefills.standard, Answer):
            assert prefills.grouped
            return prefills.standard, self._sampled(fold.grouped_model, prefills.grouped, lookup)
        standard = self._sampled(self._model, prefills.standard, lookup)
        if prefills.grouped is None:  # with one cache, the two can't differ even by rounding
            return standard, standard.twin()
        return standard, self._sampled(fold.grouped_model, prefills.grouped, lookup)

    def _start_forcing(self, standard: Sequence | Answer, grouped: Sequence) -> Sequence:
        """Returns the sequence that starts from the groups, and is fed the standard answer."""
        longest = self.fold.settings.max_new_tokens
        forced = Sequence(grouped.state, self._model.tokenizer, self._model.end_ids, longest)
        self._standard_ids = standard.ids if isinstance(standard, Answer) else standard.forced_ids
        forced.forced_ids = self._standard_ids
        return forced

    def _sampled(
        self, model: Model | Checkpoint, prefilled: Prefilled, lookup: PromptLookup
    ) -> Sequence:
        """Returns a sequence that chooses its own tokens, starting from a prefilled prompt."""
        position = int(prefilled.given.positions[-1]) + 1
        state = State.after_prefill(prefilled.cache, position, prefilled.output.hidden)
        sampler = Sampler(self.fold.settings, self.fold.ids, model.tokenizer)
        sequence = SampledSequence(state, sampler, end_ids(model.network, model.tokenizer), lookup)
        sequence.answer.prefill_s = prefilled.output.seconds
        return sequence

    def _first_text(self) -> str | None:
        """Returns the standard answer's first token, which is known before its first step is."""
        first = self._standard_ids[:1]
        if not first or first[0] in self._model.end_ids:
            return None
        return self._model.tokenizer.decode(first).rstrip(PART_OF_A_CHARACTER)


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
