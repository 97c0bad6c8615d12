"""A row is a cache and what it predicts next; a lane is an answer being written on a row."""

from collections.abc import Generator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import torch
from torch import Tensor

from wordfold.decoding import decoders, measures
from wordfold.decoding.decoders import Candidate
from wordfold.decoding.measures import Distribution
from wordfold.model.cache import Cache
from wordfold.model.passes import Output, Step
from wordfold.model.tokenizer import Tokenizer
from wordfold.schema.settings import Settings


@dataclass(eq=False)
class Row:
    cache: Cache
    position: int
    hidden: Tensor
    next: Distribution


@dataclass(frozen=True)
class Choice:
    token: int
    candidates: Sequence[Candidate] = ()


class Answer:
    """What a lane has written. It only grows, so another thread may read it meanwhile."""

    def __init__(self) -> None:
        self.steps: list[dict[str, Any]] = []
        self.hidden: list[Tensor] = []  # before each step: enough to work its logits out again
        self.stop: str | None = None
        self.prefill_positions = self.cache_bytes = 0
        self.prefill_s = 0.0
        self.score: float | None = None

    def as_json(self) -> dict[str, Any]:
        stop, steps = self.stop, list(self.steps)
        return {
            "text": "".join(step["text"] for step in steps),
            "token_ids": [step["id"] for step in steps],
            "stop": stop,
            "prefill_positions": self.prefill_positions,
            "cache_bytes": self.cache_bytes,
            "steps": steps,
        } | ({} if self.score is None else {"score": self.score})


class Lane:
    def __init__(
        self,
        row: Row,
        settings: Settings,
        prompt_ids: Sequence[int],
        tokenizer: Tokenizer,
        end_ids: frozenset[int],
    ) -> None:
        self.row, self.settings, self.tokenizer, self.end_ids = row, settings, tokenizer, end_ids
        self.answer = Answer()
        self.answer.prefill_positions = row.cache.length
        self.answer.cache_bytes = row.cache.filled.nbytes
        self._seen = set(prompt_ids)
        self._ids: list[int] = []
        self._text = ""
        self._chosen_values: list[float] = []
        self._generator = torch.Generator().manual_seed(settings.seed)

    def choose(self) -> Generator[list[Step], list[Output], Choice]:
        settings, row = self.settings, self.row
        logits = decoders.penalised(row.next.logits, self._seen, settings.repetition_penalty)
        if settings.decoder == "sample" and settings.temperature > 0:
            return Choice(decoders.sample(logits, settings, self._generator))
        previous = self.tokenizer.alone(self._ids[-1]) if self._ids else None
        if not decoders.branches(settings.decoder, previous):
            return Choice(row.next.top[0] if logits is row.next.logits else int(logits.argmax()))
        ids = measures.top_indexes(logits, settings.candidates)
        outputs = yield [Step(row.cache, id_, row.position, trial=True) for id_ in ids]
        scores = [_own_scores(output) for output in outputs]
        candidates = decoders.weigh(settings.decoder, logits, ids, scores)
        return Choice(decoders.winner(candidates).id, candidates)

    def record(self, choice: Choice, attention_entropy_diff: float, after: Row) -> None:
        before, answer, token = self.row.next, self.answer, choice.token
        self._seen.add(token)
        ended = token in self.end_ids
        step = {
            "id": token,
            "text": "" if ended else self._new_text(token),
            "label": self.tokenizer.label(token),
            "entropy": before.entropy,
            "attention_entropy_diff": attention_entropy_diff,
            "top": [self._describe(id_, before) for id_ in before.top],
            "logits": before.summary,
        }
        if choice.candidates:
            step["candidates"] = [
                self._describe(c.id, before) | asdict(c) | {"chosen": c.id == token}
                for c in choice.candidates
            ]
            self._chosen_values.append(decoders.winner(choice.candidates).value)
        answer.hidden.append(self.row.hidden)
        answer.steps.append(step)
        self.row = after
        length, longest = len(answer.steps), self.settings.max_new_tokens
        if ended or length == longest:
            if self.settings.decoder == "entropy-original" and self._chosen_values:
                answer.score = measures.original_score(self._chosen_values, length, longest)
            answer.stop = "end" if ended else "length"

    def _describe(self, id_: int, among: Distribution) -> dict[str, Any]:
        return {"id": id_, "text": self.tokenizer.label(id_), "probability": float(among.p[id_])}

    def _new_text(self, token: int) -> str:
        """Holds back a character until its last byte has come."""
        self._ids.append(token)
        text = self.tokenizer.decode(self._ids).rstrip("\ufffd")
        new = text[len(self._text) :]
        self._text += new
        return new


def advance(choices: dict[Lane, Choice]) -> Generator[list[Step], list[Output], None]:
    """Feed each lane its token. Lanes on one row stay on it until their tokens differ."""
    steps: dict[tuple[Row, int], Step] = {}
    for lane, choice in choices.items():
        row = lane.row
        if (row, choice.token) not in steps:
            taken = any(other is row for other, _ in steps)
            cache = row.cache.fork() if taken else row.cache
            steps[row, choice.token] = Step(cache, choice.token, row.position)
    outputs = yield list(steps.values())
    after = {}
    for (key, step), output in zip(steps.items(), outputs, strict=True):
        assert output.logits is not None
        row = Row(step.cache, step.position + 1, output.hidden, Distribution(output.logits))
        after[key] = measures.attention_entropy_diff(_own_scores(output)), row
    for lane, choice in choices.items():
        lane.record(choice, *after[lane.row, choice.token])


def _own_scores(output: Output) -> Tensor:
    assert output.scores is not None
    return output.scores[:, 0]
