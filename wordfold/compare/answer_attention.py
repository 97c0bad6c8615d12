"""Where each token of both answers looks in the prompt, before and after folding."""

from collections.abc import Callable
from itertools import accumulate, chain

import torch
from torch import Tensor

from wordfold.compare.fold import Fold
from wordfold.compare.prefill import Prefilled
from wordfold.compare.timer import Timer
from wordfold.engine.job import Job, Routine, prefill
from wordfold.model.cache import KVCache
from wordfold.model.measures import entropy_bits
from wordfold.model.network import Input
from wordfold.model.passes import PrefillOutput
from wordfold.schema.errors import Refusal
from wordfold.schema.result import (
    ATTENDED_SPANS,
    COPYING_HEADS,
    AnswerAttention,
    Attended,
    GroupsResult,
    StepsAttention,
)

Head = tuple[int, int]  # a layer, and a query head in it
Span = tuple[int, int]  # the prompt's tokens from a start up to a stop
# Is given a layer, a first step, and attention weights: [heads, some steps, prompt positions].
Watch = Callable[[int, int, Tensor], None]

_NO_TOKENS = (0, 0)  # for a position that a folded head lacks
_STEPS_THAT_CHOOSE = 48
_WEIGHT_OF_ANY_WORD = 0.1  # decides between heads where an answer copies nothing
_WEAKEST = 0.005
_DIGITS = 4
_ROWS_AT_ONCE = 64


class _Reader:
    """Feeds answers to the model after one prefilled prompt, whole or folded."""

    def __init__(
        self,
        prefilled: Prefilled,
        capacity: int,
        input_of: Callable[[list[int]], Input],
        spans_of: Callable[[Head], list[Span]],
        first_step: int = 0,
    ) -> None:
        """`spans_of` gives the tokens that each of a head's positions holds."""
        self._positions = len(prefilled.given)
        self._input_of = input_of
        self._spans_of = spans_of
        self._first_step = first_step
        self._cache: KVCache = prefilled.cache.fork(capacity, self._positions)

    def watch(self, answer: list[int], watch: Watch) -> Routine[PrefillOutput]:
        """Shows `watch` the attention of the row that predicts each step."""
        cache = self._cache
        last_of_the_prompt = self._positions - 1
        cache.length = last_of_the_prompt + self._first_step

        def on_scores(layer: int, scores: Callable[[], Tensor]) -> None:
            weights = scores().softmax(-1)[..., : self._positions]
            watch(layer, cache.length - last_of_the_prompt, weights)

        given = self._input_of(answer[:-1])[cache.length :]
        return (yield from prefill(given, cache, [cache.network.arch.layers], on_scores))

    def attended(
        self, answer: list[int], heads: list[Head]
    ) -> Routine[tuple[list[list[Attended]], Tensor]]:
        """Returns each step's strongest spans, by the mean of `heads`, and its hidden state."""
        by_head = {head: self._spans_of(head) for head in heads}
        spans = sorted(set(chain(*by_head.values())))
        columns = {span: column for column, span in enumerate(spans)}
        totals = torch.zeros(len(answer), len(spans))

        def add(layer: int, step: int, weights: Tensor) -> None:
            for (own_layer, head), own_spans in by_head.items():
                if own_layer == layer:
                    places = torch.tensor([columns[span] for span in own_spans])
                    totals[step : step + weights.shape[1]].index_add_(1, places, weights[head])

        output = yield from self.watch(answer, add)
        (hidden,) = output.states.values()
        return _strongest(totals / len(heads), spans), hidden


class AnswersAttention(Job[AnswerAttention]):
    """Reads a comparison's two answers again, each after the whole prompt and the folded one."""

    def __init__(self, fold: Fold, standard: object, grouped: object, forecaster: object) -> None:
        """Takes both answers' token ids, and the digest of any forecaster that took part."""
        if fold.folding.checkpoint:
            raise Refusal("A checkpoint is another model, so its attention can't be compared.")
        self._forecaster = forecaster
        self._standard = fold.checked_answer(standard)
        self._grouped = fold.checked_answer(grouped)
        self._fold = fold.with_settings({"max_new_tokens": 1})
        self._fold.reuses_standard_answer = False
        self._capacity = len(fold.ids) + max(len(self._standard), len(self._grouped))
        cost = self._fold.comparison_cost()
        self.cache_bytes = cost.cache_bytes + fold.bytes_of(self._capacity)
        self.positions = cost.positions + 2 * (len(self._standard) + len(self._grouped))

    @property
    def news(self) -> str:
        return self._fold.news

    def run(self) -> Routine[AnswerAttention]:
        fold = self._fold
        yield from fold.prepare()
        prefills = yield from fold.prefill(Timer(fold.network.device))
        assert isinstance(prefills.standard, Prefilled)
        self._check_same_forecaster()
        answers = [self._standard]
        if self._grouped != self._standard:
            answers.append(self._grouped)

        # The whole prompt.
        whole = self._whole_reader(prefills.standard)
        heads = yield from self._copying_heads(whole)
        by_answer: list[StepsAttention] = []
        for answer in answers:
            spans, hidden = yield from whole.attended(answer, heads)
            by_answer.append({"whole": spans, "folded": spans})
        entropies = yield from self._entropies(hidden)
        del whole

        # The folded prompt.
        if prefills.grouped:
            folded = self._folded_reader(prefills.grouped)
            shared = fold.steps_before_folding
            for answer, steps in zip(answers, by_answer, strict=True):
                if len(answer) > shared:
                    spans, _ = yield from folded.attended(answer, heads)
                    steps["folded"] = steps["whole"][:shared] + spans[shared:]
        return {
            "heads": [list(head) for head in heads],
            "standard": by_answer[0],
            "grouped": by_answer[-1],
            "unfolded_entropies": entropies,
        }

    def _check_same_forecaster(self) -> None:
        assert self._fold.described
        cache = self._fold.described.get("cache")
        if self._forecaster and cache and cache["forecaster"] != self._forecaster:
            raise Refusal("Another forecaster chose this result's groups. Run it again first.")

    def _whole_reader(self, prefilled: Prefilled) -> _Reader:
        fold = self._fold
        alone = [(place, place + 1) for place in range(len(fold.ids))]
        return _Reader(prefilled, self._capacity, fold.whole_input, lambda _: alone)

    def _folded_reader(self, prefilled: Prefilled) -> _Reader:
        fold = self._fold
        arch = fold.network.arch

        def spans_of(head: Head) -> list[Span]:
            assert fold.described
            layer, query_head = head
            return _spans(fold.described, layer, query_head * arch.kv_heads // arch.heads)

        first_step = fold.steps_before_folding
        return _Reader(prefilled, self._capacity, fold.folded_input, spans_of, first_step)

    def _copying_heads(self, whole: _Reader) -> Routine[list[Head]]:
        """Finds the heads that look most at the very token which the standard answer writes next.

        That is how Wu et al. (arXiv 2404.15574) tell a retrieval head.
        """
        fold = self._fold
        arch = fold.network.arch
        answer = self._standard[:_STEPS_THAT_CHOOSE]
        tokens = fold.request.prompt.tokens
        is_word = torch.tensor([token.text.strip().isalnum() for token in tokens])
        is_word[0] = False  # the sink
        is_copied = is_word & (torch.tensor(answer)[:, None] == torch.tensor(fold.ids))
        scores = torch.zeros(arch.layers, arch.heads)

        def add(layer: int, step: int, weights: Tensor) -> None:
            copying = (weights * is_copied[step : step + weights.shape[1]]).sum(-1)
            focus = (weights * is_word).amax(-1)
            scores[layer] += (copying + _WEIGHT_OF_ANY_WORD * focus).sum(-1)

        yield from whole.watch(answer, add)
        best = scores.flatten().topk(min(COPYING_HEADS, scores.numel())).indices
        return sorted(divmod(number, arch.heads) for number in best.tolist())

    def _entropies(self, hidden: Tensor) -> Routine[list[float]]:
        entropies: list[float] = []
        for some in hidden.split(_ROWS_AT_ONCE):
            entropies += entropy_bits(self._fold.network.logits(some).softmax(-1)).tolist()
            yield None
        return [round(bits, _DIGITS) for bits in entropies]


def _spans(result: GroupsResult, layer: int, kv_head: int) -> list[Span]:
    """Lists the tokens that each position of a head's folded cache holds."""
    tokens = len(result["tokens"])
    if cache := result.get("cache"):
        sizes = cache["groups"][layer][kv_head] + [1] * (tokens - cache["covered"])
        lacking = [_NO_TOKENS] * (tokens - len(sizes))
    else:
        sizes = [len(group["tokens"]) for group in result["groups"]]
        lacking = []
    stops = list(accumulate(sizes))
    if result["model"]["merge"] == "drop":
        return lacking + [(stop - 1, stop) for stop in stops]
    return lacking + [(stop - size, stop) for size, stop in zip(sizes, stops, strict=True)]


def _strongest(weights: Tensor, spans: list[Span]) -> list[list[Attended]]:
    """Lists each step's strongest spans, without the sink. `weights` is [steps, spans]."""
    is_sink = torch.tensor([stop <= 1 for _, stop in spans])
    values, columns = weights.masked_fill(is_sink, 0).topk(min(ATTENDED_SPANS, len(spans)))
    return [
        [
            {"start": spans[column][0], "stop": spans[column][1], "weight": round(weight, _DIGITS)}
            for column, weight in zip(own_columns, own_values, strict=True)
            if weight >= _WEAKEST
        ]
        for own_columns, own_values in zip(columns.tolist(), values.tolist(), strict=True)
    ]
