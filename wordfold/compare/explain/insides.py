"""What a merged group holds: its nearest tokens, the logit lens, and the answer's attention."""

from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from wordfold.compare.prefill import Prefilled
from wordfold.engine.job import Routine, prefill
from wordfold.fold.input.groups import Group
from wordfold.model.loading import Model
from wordfold.model.network import Input
from wordfold.schema import limits
from wordfold.schema.result import TOP_TOKENS, Inside, Lens, Neighbour, Option

_DEPTHS, _GUESSES = 4, 3
_DIGITS = 5
_ROWS_AT_ONCE, _VOCABULARY_AT_ONCE = 64, 16384


def lens_depths(model: Model) -> list[int]:
    layers = model.network.arch.layers
    return sorted({max(1, layers * part // _DEPTHS) for part in range(1, _DEPTHS + 1)})


class Inspector:
    def __init__(self, model: Model, groups: list[Group], prefills: Sequence[Prefilled]) -> None:
        """`prefills` are of the tokens and of the groups, with their states at `lens_depths`."""
        self._model = model
        self._groups = groups
        self._apart, self._grouped = prefills
        self._merged = [place for place, group in enumerate(groups) if len(group.tokens) > 1]
        # Each is [steps, groups].
        self._attention = self._attention_apart = torch.zeros(0, len(groups))

    def follow(self, whole: Input, folded: Input) -> Routine[None]:
        """Reads the standard answer after both forms of the prompt, to see where it looks."""
        self._attention = yield from _answer_attention(self._grouped, folded)
        apart = yield from _answer_attention(self._apart, whole)
        parts = apart.split([len(group.tokens) for group in self._groups], 1)
        self._attention_apart = torch.stack([part.sum(1) for part in parts], 1)

    def by_attention(self, weights: Sequence[float]) -> list[int]:
        """The merged groups, by how much the standard lane reads them at the weighted steps."""
        read = (torch.tensor(weights) @ self._attention_apart).tolist()
        return sorted(self._merged, key=lambda place: -read[place])

    def insides(self, wanted: Sequence[int]) -> Routine[list[Inside]]:
        places = sorted(wanted[: limits.GROUPS_LOOKED_INTO])
        nearest = yield from self._nearest(self._grouped.given.vectors[places].cpu())
        tokens = [i for place in places for i in self._groups[place].tokens]
        lenses: list[list[Lens]] = [[] for _ in places]
        for depth in self._grouped.output.states:
            at_groups = yield from self._guesses(_states_at(self._grouped, depth, places))
            at_tokens = yield from self._guesses(_states_at(self._apart, depth, tokens))
            by_token = dict(zip(tokens, at_tokens, strict=True))
            for place, lens, guesses in zip(places, lenses, at_groups, strict=True):
                own = [by_token[i] for i in self._groups[place].tokens]
                lens.append({"depth": depth, "group": guesses, "tokens": own})
        return [
            {
                "group": place,
                "nearest": neighbours,
                "lens": lens,
                "attention": _rounded(self._attention[:, place]),
                "attention_apart": _rounded(self._attention_apart[:, place]),
            }
            for place, neighbours, lens in zip(places, nearest, lenses, strict=True)
        ]

    def _nearest(self, vectors: Tensor) -> Routine[list[list[Neighbour]]]:
        directions, parts = F.normalize(vectors, dim=-1), []
        for embeddings in self._model.network.embeddings.split(_VOCABULARY_AT_ONCE):
            parts.append(directions @ F.normalize(embeddings.float(), dim=-1).T)
            yield None
        label = self._model.tokenizer.label
        return [
            [{"id": id_, "text": label(id_), "similarity": value} for id_, value in row]
            for row in _largest(torch.cat(parts, 1), TOP_TOKENS)
        ]

    def _guesses(self, states: Tensor) -> Routine[list[list[Option]]]:
        """The logit lens: the model's own head, put on the states of an earlier layer."""
        network, label = self._model.network, self._model.tokenizer.label
        guesses: list[list[Option]] = []
        for some in states.split(_ROWS_AT_ONCE):
            chances = network.logits(some).softmax(-1)  # [rows, vocabulary]
            guesses += [
                [{"id": id_, "text": label(id_), "probability": value} for id_, value in row]
                for row in _largest(chances, _GUESSES)
            ]
            yield None
        return guesses


def _states_at(prefilled: Prefilled, depth: int, rows: list[int]) -> Tensor:
    """Counted from the end, since the shared prefix has none."""
    return prefilled.output.states[depth][[row - len(prefilled.given) for row in rows]]


def _answer_attention(prefilled: Prefilled, with_answer: Input) -> Routine[Tensor]:
    """[steps, the prompt's rows]: where the row that predicts each step looks, on average."""
    rows = len(prefilled.given)
    cache = prefilled.cache.fork(length=rows - 1)
    attention = torch.zeros(len(with_answer) - cache.length, rows)

    def note(_: int, scores: Callable[[], Tensor]) -> None:
        weights = scores().softmax(-1).mean(0)  # [the chunk's rows, rows so far]
        step = cache.length - (rows - 1)
        attention[step : step + len(weights)] += weights[:, :rows]

    yield from prefill(with_answer[cache.length :], cache, on_scores=note)
    return attention / cache.network.arch.layers


def _largest(values: Tensor, count: int) -> list[list[tuple[int, float]]]:
    top, ids = values.topk(count)
    return [list(zip(i.tolist(), _rounded(v), strict=True)) for i, v in zip(ids, top, strict=True)]


def _rounded(values: Tensor) -> list[float]:
    return [round(value, _DIGITS) for value in values.tolist()]
