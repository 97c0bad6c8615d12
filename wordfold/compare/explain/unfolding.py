"""`explain` for the cache fold: the heads and stretches whose unfolding restores the answer."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from wordfold.compare.comparison import Comparison
from wordfold.compare.explain.trials import Judge
from wordfold.decode.sequence import Answer
from wordfold.engine.job import Job, Routine, prefill
from wordfold.model.cache import bytes_per_position
from wordfold.model.network import Input
from wordfold.schema import limits
from wordfold.schema.result import ComparisonResult, Explanation, SoFar, Stretch

Stretches = list[list[int]]  # each [layer, head, start, stop]
_GROWTH = 4  # of the number of groups, from one trial to the next
_HALVINGS = 3  # of the gap between a number that fails and one that holds
_PRUNED_UP_TO = 8  # groups, of which each is then tried for whether it is needed


class Unfolding(Job[ComparisonResult]):
    """A trial reads only the standard answer, over a cache with some groups unfolded."""

    is_bulk = True

    def __init__(self, comparison: Comparison) -> None:
        self._comparison, self._trials = comparison, 0
        comparison.reuse = comparison.reuse.keeping_readings()
        whole = comparison.capacity * bytes_per_position(comparison.network)
        self.cache_bytes = comparison.cache_bytes + 3 * whole  # a mend may unfold everything
        self.positions = 2 * comparison.positions

    @property
    def news(self) -> str:
        return self._comparison.news

    def snapshot(self) -> SoFar | None:
        return self._comparison.snapshot()

    def run(self) -> Routine[ComparisonResult]:
        first = self._comparison
        result = yield from first.run()
        explanation: Explanation = {
            "groups": [],
            "mend": None,
            "splits": [],
            "extra_positions": 0,
            "trials": 0,
            "complete": True,
            "stretches": [],
        }
        if result["agreement"]["first_divergence"] is None:
            return {**result, "explanation": explanation}

        self._whole = yield from first.reuse.read(first.network, first.request, first.capacity)
        self._fold = first.folding.fold_cache(first.request, self._whole.reading)
        ranked = yield from self._suspects(result["agreement"]["kl_steps"])
        found = yield from self._search(ranked)
        # A real run rounds differently from a trial, which can tip a very close step.
        wider = ranked[: min(limits.STRETCHES, _GROWTH * len(found))]
        arch, tokens = first.network.arch, len(self._whole.given)
        every_head = [[*head, 0, tokens] for head in np.ndindex(arch.layers, arch.kv_heads)]
        for stretches in filter(None, [found, wider, every_head]):
            mend = _joined([*stretches, *map(list, first.request.settings.unfold or ())])
            mended = yield from self._run_with(mend[: limits.STRETCHES])
            if mended["grouped"]["token_ids"] == result["standard"]["token_ids"]:
                break
        explanation["mend"] = mended["settings"]["unfold"]
        explanation["stretches"] = [self._named(*stretch) for stretch in _joined(stretches)]
        explanation["cache_bytes"] = mended["grouped"]["cache_bytes"]
        explanation["trials"] = self._trials
        return {**result, "explanation": explanation}

    @property
    def _answer(self) -> Answer:
        return self._comparison.answers[0]

    def _suspects(self, drift: list[float]) -> Routine[Stretches]:
        """The merged groups, by how much the standard answer needs them at the steps that drift."""
        tokens, arch = len(self._whole.given), self._comparison.network.arch
        cache = self._whole.cache.fork(self._comparison.capacity, tokens)
        needs = torch.zeros(arch.layers, arch.kv_heads, tokens)

        def note(layer: int, scores: Callable[[], Tensor]) -> None:
            weights = scores().softmax(-1)[..., :tokens]  # [heads, the chunk's steps, tokens]
            steps = torch.tensor(drift[cache.length - tokens + 1 :][: weights.shape[1]])
            needs[layer] += (steps @ weights.square()).unflatten(0, (arch.kv_heads, -1)).sum(1)

        if len(self._answer.ids) > 1:
            yield from prefill(self._answer_rows(), cache, on_scores=note)
        return self._fold.most_harmful(needs.flatten(0, 1), limits.STRETCHES)

    def _search(self, ranked: Stretches) -> Routine[Stretches]:
        """Few of the first that make the answer hold, or none if all of them don't."""
        fails, count = 0, 1
        while not (yield from self._holds(ranked[:count])):
            if count >= len(ranked):
                return []
            fails, count = count, min(len(ranked), _GROWTH * count)
        for _ in range(_HALVINGS):
            if (middle := (fails + count) // 2) > fails:
                holds = yield from self._holds(ranked[:middle])
                fails, count = (fails, middle) if holds else (middle, count)
        found = ranked[:count]
        for stretch in reversed(found[:-1]) if count <= _PRUNED_UP_TO else ():
            fewer = [other for other in found if other != stretch]
            found = fewer if (yield from self._holds(fewer)) else found
        return found

    def _holds(self, stretches: Stretches) -> Routine[bool]:
        first, self._trials = self._comparison, self._trials + 1
        fold = self._fold.unfolded(stretches)
        cache = fold.as_cache(first.network, first.capacity)
        hidden, last = self._answer.hidden[0][None], first.network.arch.layers
        if len(self._answer.ids) > 1:
            output = yield from prefill(self._answer_rows(), cache, depths=[last])
            hidden = torch.cat([hidden, output.states[last]])
        judge = Judge(first.request, first.folding.model.tokenizer, self._answer)
        [outcome] = yield from judge.outcomes([cache], [hidden])
        return outcome.holds

    def _answer_rows(self) -> Input:
        ids, start = self._answer.ids[:-1], len(self._whole.given)
        return Input(self._comparison.network.embed(ids), torch.arange(start, start + len(ids)))

    def _run_with(self, mend: Stretches) -> Routine[ComparisonResult]:
        first = self._comparison
        prompt, settings = first.request.prompt.conversation, first.request.settings.as_json()
        return Comparison(first.folding, first.reuse, prompt, settings | {"unfold": mend}).run()

    def _named(self, layer: int, head: int, start: int, stop: int) -> Stretch:
        text = "".join(token.text for token in self._comparison.request.prompt.tokens[start:stop])
        return {"layer": layer, "head": head, "start": start, "stop": stop, "text": text}


def _joined(stretches: Stretches) -> Stretches:
    """Those that touch in a head become one, which takes the place of the first of them."""
    runs: list[tuple[int, list[int]]] = []
    for rank, (*head, start, stop) in sorted(enumerate(stretches), key=lambda each: each[1]):
        if runs and runs[-1][1][:2] == head and start <= runs[-1][1][3]:
            best, run = runs.pop()
            rank, start, stop = min(rank, best), run[2], max(stop, run[3])
        runs.append((rank, [*head, start, stop]))
    return [run for _, run in sorted(runs)]
