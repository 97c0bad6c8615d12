"""`explain` for a folded cache: the heads and stretches whose unfolding restores the answer."""

from collections.abc import Callable, Sequence
from statistics import fmean

import numpy as np
import torch
from torch import Tensor

from wordfold.compare.explain.mend import find_mend, prune
from wordfold.compare.explain.trials import Judge
from wordfold.compare.fold import Fold, Rerun
from wordfold.compare.prefill import Prefilled
from wordfold.decode.sequence import Answer
from wordfold.engine.job import Routine, prefill
from wordfold.fold.cache.groups import HeadGroups
from wordfold.model.network import Input
from wordfold.schema import limits
from wordfold.schema.result import ComparisonResult, Explanation, Stretch

Span = tuple[int, ...]  # a layer, a head, a start and a stop
_GROWTH = 4  # of the number of groups, from one trial to the next
_HALVINGS = 3  # of the gap between a number that fails and one that holds
_PRUNED_UP_TO = 8  # groups, of which each is then tried for whether it is needed


class Unfolder:
    """Runs trials, each of which reads the standard answer with some groups unfolded."""

    def __init__(self, fold: Fold, whole: Prefilled, groups: HeadGroups, standard: Answer) -> None:
        """`whole` and `groups` hold the prompt's first tokens, which the fold covers."""
        self._fold = fold
        self._covered = groups.whole.tokens
        self._whole = whole
        self._groups = groups
        self._standard = standard
        self._tried: dict[tuple[Span, ...], bool] = {}

    def explain(self, result: ComparisonResult, rerun: Rerun) -> Routine[Explanation]:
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
            return explanation

        ranked = yield from self._suspects(result["agreement"]["kl_steps"])
        found = (yield from find_mend(self, ranked, _counts(len(ranked)), _HALVINGS)) or []
        if len(found) <= _PRUNED_UP_TO:
            found = yield from prune(self, found)

        # A real run rounds differently from a trial, which can tip a very close step.
        wider = ranked[: _GROWTH * len(found)]
        for stretches in filter(None, [found, wider, self._every_head()]):
            mend = _joined([*stretches, *(self._fold.settings.unfold or ())])
            mended = yield from rerun({"unfold": mend[: limits.STRETCHES]})
            if mended["grouped"]["token_ids"] == self._standard.ids:
                break
        explanation["mend"] = mended["settings"]["unfold"]
        explanation["stretches"] = [self._named(*stretch) for stretch in _joined(stretches)]
        explanation["cache_bytes"] = mended["grouped"]["cache_bytes"]
        explanation["trials"] = len(self._tried)
        return explanation

    def holds(self, groups: list[Span]) -> Routine[bool]:
        if tuple(groups) not in self._tried:
            self._tried[tuple(groups)] = yield from self._try(groups)
        return self._tried[tuple(groups)]

    def can_afford(self, groups: list[Span]) -> bool:
        return True  # a trial reads nothing that the fold covers

    def smallest_known(self) -> list[Span] | None:
        holding = [list(groups) for groups, holds in self._tried.items() if holds]
        return min(holding, key=len, default=None)

    def _suspects(self, drift: list[float]) -> Routine[list[Span]]:
        """Ranks the merged groups by how much the standard answer needs them where it drifts."""
        tokens = self._covered
        arch = self._fold.network.arch
        cache = self._whole.cache.fork(self._fold.capacity, tokens)
        needs = torch.zeros(arch.layers, arch.kv_heads, tokens)
        # What a question's tokens read bears on every step. Its last token predicts the first.
        question = len(self._fold.ids) - tokens
        drift_of_rows = torch.tensor([fmean(drift)] * question + drift[1:])

        def note(layer: int, scores: Callable[[], Tensor]) -> None:
            weights = scores().softmax(-1)[..., :tokens]  # [heads, the chunk's rows, tokens]
            first_row = cache.length - tokens
            own_drift = drift_of_rows[first_row : first_row + weights.shape[1]]
            by_query_head = own_drift @ weights.square()
            needs[layer] += by_query_head.unflatten(0, (arch.kv_heads, -1)).sum(1)

        if rows := self._later_rows():
            yield from prefill(rows, cache, on_scores=note)
        return list(map(tuple, self._groups.most_harmful(needs.flatten(0, 1), limits.STRETCHES)))

    def _try(self, stretches: list[Span]) -> Routine[bool]:
        network = self._fold.network
        cache = self._groups.unfolded(stretches).as_cache(network, self._fold.capacity)
        hidden = self._whole.output.hidden[None]  # of the last token before the fold
        if rows := self._later_rows():
            last = network.arch.layers
            output = yield from prefill(rows, cache, depths=[last])
            hidden = torch.cat([hidden, output.states[last]])
        judge = Judge(self._fold.request, self._fold.folding.model.tokenizer, self._standard)
        [outcome] = yield from judge.outcomes([cache], [hidden[-len(self._standard.ids) :]])
        return outcome.holds

    def _later_rows(self) -> Input:
        """Returns what is read after the fold: any rest of the prompt, and the standard answer."""
        start = self._covered
        ids = self._fold.ids[start:] + self._standard.ids[:-1]
        return Input(self._fold.network.embed(ids), torch.arange(start, start + len(ids)))

    def _every_head(self) -> list[Span]:
        arch = self._fold.network.arch
        return [(*head, 0, self._covered) for head in np.ndindex(arch.layers, arch.kv_heads)]

    def _named(self, layer: int, head: int, start: int, stop: int) -> Stretch:
        text = "".join(token.text for token in self._fold.request.prompt.tokens[start:stop])
        return {"layer": layer, "head": head, "start": start, "stop": stop, "text": text}


def _counts(most: int) -> list[int]:
    """Lists how many groups to unfold in turn: 1, 4, 16 and so on, and at last all."""
    counts = [1]
    while counts[-1] < most:
        counts.append(min(most, _GROWTH * counts[-1]))
    return counts


def _joined(stretches: Sequence[Span]) -> list[list[int]]:
    """Joins the stretches that touch in a head. Each takes the place of its first part."""
    runs: list[tuple[int, list[int]]] = []
    for rank, (*head, start, stop) in sorted(enumerate(stretches), key=lambda each: each[1]):
        if runs and runs[-1][1][:2] == head and start <= runs[-1][1][3]:
            earlier_rank, (*_, start, earlier_stop) = runs.pop()
            rank = min(rank, earlier_rank)
            stop = max(stop, earlier_stop)
        runs.append((rank, [*head, start, stop]))
    return [run for _, run in sorted(runs)]
