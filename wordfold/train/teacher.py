"""The frozen model, reading tokens. It writes the synthetic prompts, and then answers them."""

from collections.abc import Iterator, Sequence

import numpy as np

from wordfold.decode.prompt_lookup import PromptLookup
from wordfold.decode.sampler import Sampler
from wordfold.decode.sequence import SampledSequence, State, decode
from wordfold.engine.engine import run_alone
from wordfold.engine.job import Routine, prefill
from wordfold.fold.input.pairs import why_protected
from wordfold.fold.input.scorer import marks_of
from wordfold.model.cache import KVCache
from wordfold.model.loading import Model
from wordfold.schema.settings import Settings

BATCHES_AT_ONCE = 16  # their cache takes about as much memory as training on one
_WIDE_SAMPLING = {"decoder": "sample", "top_k": 1000, "top_p": 1}


class Teacher:
    def __init__(self, model: Model, batch_tokens: int) -> None:
        self.model, self.network, self.device = model, model.network, model.network.device
        self.batch_tokens = batch_tokens
        self.vocabulary = model.tokenizer.vocabulary(model.network.arch.vocabulary)
        # By token id:
        self.marks = marks_of(self.vocabulary).to(self.device)
        self.protected = np.array([bool(why_protected(text)) for text in self.vocabulary])
        self.breaks_line = np.array(["\n" in text for text in self.vocabulary])
        self.starts_word = np.array([text.startswith(" ") for text in self.vocabulary])

    def generate(
        self,
        prompts: Sequence[list[int]],
        steps: int,
        temperatures: Sequence[float],
        seed: int,
        until: str = "",
    ) -> list[list[int]]:
        """Each prompt's next tokens, through its end token, or one with a sign from `until`."""
        ends, written = self._ends(until), []
        seeds = np.random.default_rng(seed).integers(2**32, size=len(prompts)).tolist()
        settings = [
            Settings.parse(_WIDE_SAMPLING | {"temperature": t, "seed": s, "max_new_tokens": steps})
            for t, s in zip(temperatures, seeds, strict=True)
        ]
        sizes = [len(ids) + steps for ids in prompts]
        for some in runs_within(sizes, BATCHES_AT_ONCE * self.batch_tokens):
            written += run_alone(self._generate(prompts[some], settings[some], ends))
        return written

    def _ends(self, until: str) -> frozenset[int]:
        stops = (id_ for id_, text in enumerate(self.vocabulary) for sign in until if sign in text)
        return self.model.end_ids.union(stops)

    def _generate(
        self, prompts: Sequence[list[int]], settings: list[Settings], ends: frozenset[int]
    ) -> Routine[list[list[int]]]:
        def begin(ids: list[int], own: Settings) -> Routine[SampledSequence]:
            cache = KVCache(self.network, len(ids) + own.max_new_tokens)
            output = yield from prefill(self.network.tokens(ids), cache)
            state = State.after_prefill(cache, len(ids), output.hidden)
            sampler = Sampler(own, ids, self.model.tokenizer)
            return SampledSequence(state, sampler, ends, PromptLookup(ids))

        sequences = []
        for ids, own in zip(prompts, settings, strict=True):
            sequences.append((yield from begin(ids, own)))
        yield from decode([*sequences])
        return [sequence.answer.ids for sequence in sequences]


def runs_within(sizes: Sequence[int], budget: int) -> Iterator[slice]:
    """Consecutive runs whose sizes fit the budget. One that is too large goes alone."""
    start = total = 0
    for i, size in enumerate(sizes):
        if i > start and total + size > budget:
            yield slice(start, i)
            start, total = i, 0
        total += size
    if start < len(sizes):
        yield slice(start, len(sizes))
