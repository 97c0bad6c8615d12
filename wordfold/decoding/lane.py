"""A lane is an answer being written. It moves on over every chosen token that has been read."""

from collections import deque
from collections.abc import Callable, Sequence
from itertools import islice

from wordfold.decoding.answer import Answer
from wordfold.decoding.chooser import Choice, Chooser, Trial
from wordfold.decoding.drafter import Drafter
from wordfold.decoding.place import Link, Place
from wordfold.engine.jobs import Routine
from wordfold.model.distribution import Distribution
from wordfold.model.passes import Step
from wordfold.model.tokenizer import PART_OF_A_CHARACTER, Tokenizer
from wordfold.schema import result
from wordfold.schema.settings import Settings

_LONGEST_DRAFT = 15


class Lane:
    """Is given its tokens, by whoever adds to `choices`."""

    def __init__(
        self, place: Place, settings: Settings, tokenizer: Tokenizer, end_ids: frozenset[int]
    ) -> None:
        self.place, self.settings = place, settings
        self.tokenizer, self.end_ids = tokenizer, end_ids
        self.choices: list[Choice] = []  # of the steps taken, and of those still to be read
        self.passed: deque[Distribution] = deque()  # of the steps taken, until someone takes them
        self.answer = Answer()
        self.answer.prefill_positions = place.length
        self.answer.cache_bytes = place.cache.filled.nbytes
        self._text = ""
        self._winning_values: list[float] = []
        self._score: Callable[[Sequence[float], int], float] | None = None

    def move_on(self) -> None:
        for choice in self.choices[len(self.answer.ids) :]:
            link = self.place.ahead
            if not link or link.token != choice.token:
                return
            self._record(choice, link)

    def next_step(self) -> Step | None:
        """What must be read before it can move on."""
        unread = [choice.token for choice in self.choices[len(self.answer.ids) :]]
        return self.place.step(unread) if unread else None

    def _record(self, choice: Choice, link: Link) -> None:
        before, answer, token = self.place.next, self.answer, choice.token
        ended = token in self.end_ids
        answer.ids.append(token)
        step: result.Step = {
            "id": token,
            "text": "" if ended else self._new_text(),
            "label": self.tokenizer.label(token),
            "entropy": before.entropy,
            "attention_entropy_diff": link.attention_entropy_diff,
            "top": [self._option(id_) for id_ in before.top],
            "logits": before.summary,
        }
        if choice.trials:
            step["candidates"] = [self._candidate(trial, token) for trial in choice.trials]
            self._winning_values += [trial.value for trial in choice.trials if trial.id == token]
            self._score = choice.score
        answer.hidden.append(self.place.hidden)
        answer.steps.append(step)
        self.passed.append(before)
        self.place = link.place
        if ended or len(answer.steps) == self.settings.max_new_tokens:
            if self._score:
                answer.score = self._score(self._winning_values, len(answer.steps))
            answer.stop = "end" if ended else "length"

    def _option(self, id_: int) -> result.Option:
        probability = self.place.next.probability(id_)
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


class Writer(Lane):
    """Chooses its own tokens, and has drafts read after them."""

    def __init__(
        self,
        place: Place,
        settings: Settings,
        tokenizer: Tokenizer,
        end_ids: frozenset[int],
        prompt_ids: Sequence[int],
        drafter: Drafter,
    ) -> None:
        super().__init__(place, settings, tokenizer, end_ids)
        self._chooser, self._drafter = Chooser(settings, prompt_ids, tokenizer), drafter
        self.chosen: list[int] = []
        self.drafts_kept = 0

    def echo(self) -> Lane:
        """A lane that makes the same choices from the same place."""
        lane = Lane(self.place, self.settings, self.tokenizer, self.end_ids)
        lane.choices, lane.answer.prefill_s = self.choices, self.answer.prefill_s
        return lane

    def write(self) -> Routine[None]:
        """Up to a token that has not been read. The decoder is asked once for each step."""
        self.move_on()
        while not self.answer.stop and len(self.choices) == len(self.answer.ids):
            here = self.place.step([])
            choice = yield from self._chooser.choose(self.place.next, self.answer.ids, here)
            self.choices.append(choice)
            self.chosen.append(choice.token)
            self._drafter.note(self.chosen)
            if (link := self.place.ahead) and link.is_draft:
                self.drafts_kept += link.token == choice.token
            self.move_on()

    def next_step(self) -> Step | None:
        if self.answer.stop:
            return None
        tokens, chances = self.chosen[-1:], []
        room = min(_LONGEST_DRAFT, self.settings.max_new_tokens - len(self.chosen))
        for token, chance in islice(self._drafter.draft(self.chosen), room):
            if tokens[-1] in self.end_ids:
                break
            tokens.append(token)
            chances.append(chance)
        return self.place.step(tokens, chances)
