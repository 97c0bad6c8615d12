"""A lane is an answer being written on a row. Lanes share a row while their tokens agree."""

from collections.abc import Callable, Generator, Sequence
from typing import Literal

from torch import Tensor

from wordfold.decoding.chooser import Choice, Chooser, Row, Trial, own_scores
from wordfold.decoding.measures import Distribution, attention_entropy_diff
from wordfold.model.passes import Output, Step
from wordfold.model.tokenizer import PART_OF_A_CHARACTER, Tokenizer
from wordfold.schema import result
from wordfold.schema.settings import Settings


class Answer:
    """What a lane has written. It only grows, so another thread may read it meanwhile."""

    def __init__(self) -> None:
        self.steps: list[result.Step] = []
        self.ids: list[int] = []
        self.hidden: list[Tensor] = []  # [width] before each step: enough to get its logits again
        self.stop: Literal["end", "length"] | None = None
        self.prefill_positions = self.cache_bytes = 0
        self.prefill_s = 0.0
        self.score: float | None = None

    def as_json(self) -> result.Answer:
        assert self.stop
        answer: result.Answer = {
            "text": "".join(step["text"] for step in self.steps),
            "token_ids": list(self.ids),
            "stop": self.stop,
            "prefill_positions": self.prefill_positions,
            "cache_bytes": self.cache_bytes,
            "steps": list(self.steps),
        }
        if self.score is not None:
            answer["score"] = self.score
        return answer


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
        self._chooser = Chooser(settings, prompt_ids, tokenizer)
        self._text = ""
        self._winning_values: list[float] = []
        self._score: Callable[[Sequence[float], int], float] | None = None

    def choose(self) -> Generator[list[Step], list[Output], Choice]:
        row = self.row
        return self._chooser.choose(row.next, self.answer.ids, lambda: (row.cache, row.position))

    def record(self, choice: Choice, attention_entropy_diff: float, after: Row) -> None:
        before, answer, token = self.row.next, self.answer, choice.token
        ended = token in self.end_ids
        answer.ids.append(token)
        step: result.Step = {
            "id": token,
            "text": "" if ended else self._new_text(),
            "label": self.tokenizer.label(token),
            "entropy": before.entropy,
            "attention_entropy_diff": attention_entropy_diff,
            "top": [self._option(id_) for id_ in before.top],
            "logits": before.summary,
        }
        if choice.trials:
            step["candidates"] = [self._candidate(trial, token) for trial in choice.trials]
            self._winning_values += [trial.value for trial in choice.trials if trial.id == token]
            self._score = choice.score
        answer.hidden.append(self.row.hidden)
        answer.steps.append(step)
        self.row = after
        if ended or len(answer.steps) == self.settings.max_new_tokens:
            if self._score:
                answer.score = self._score(self._winning_values, len(answer.steps))
            answer.stop = "end" if ended else "length"

    def _option(self, id_: int) -> result.Option:
        probability = float(self.row.next.p[id_])
        return {"id": id_, "text": self.tokenizer.label(id_), "probability": probability}

    def _candidate(self, trial: Trial, chosen: int) -> result.Candidate:
        return {
            **self._option(trial.id),
            "value": trial.value,
            "attention_entropy_diff": trial.attention_entropy_diff,
            "eligible": trial.eligible,
            "chosen": trial.id == chosen,
        }

    def _new_text(self) -> str:
        """Holds back a character until its last byte has come."""
        text = self.tokenizer.decode(self.answer.ids).rstrip(PART_OF_A_CHARACTER)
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
    after: dict[tuple[Row, int], tuple[float, Row]] = {}
    for (key, step), output in zip(steps.items(), outputs, strict=True):
        assert output.logits is not None
        row = Row(step.cache, step.position + 1, output.hidden, Distribution(output.logits))
        after[key] = attention_entropy_diff(own_scores(output)), row
    for lane, choice in choices.items():
        lane.record(choice, *after[lane.row, choice.token])
