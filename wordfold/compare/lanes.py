"""A comparison's three lanes. Each goes at its own pace, and their agreement is tallied behind."""

import statistics
from collections import deque
from collections.abc import Iterator

from wordfold.compare import verdicts
from wordfold.compare.reading import predicted_from
from wordfold.decoding.answer import Answer
from wordfold.decoding.chooser import Choice
from wordfold.decoding.lane import Lane, Writer
from wordfold.decoding.lookahead import steps_for
from wordfold.decoding.measures import first_divergence
from wordfold.engine.jobs import Routine
from wordfold.model.distribution import Distribution
from wordfold.model.model import Model
from wordfold.schema.result import Agreement, Decoding, GroupsResult, Parting, Rival


class Lanes:
    def __init__(self, standard: Writer | Answer, grouped: Lane, model: Model) -> None:
        """An earlier request's standard answer needs no lane."""
        # It is fed the standard answer, so it ends and reads as that does.
        self.following = Lane(grouped.place, grouped.settings, model.tokenizer, model.end_ids)
        self._grouped, self._lanes = grouped, [grouped, self.following]
        if isinstance(standard, Answer):
            self._standard, self._script = standard, standard.ids
            self._from_tokens = predicted_from(model.network, standard.hidden)
        else:
            self._standard, self._script = standard.answer, standard.chosen
            self._from_tokens = _taken_from(standard.passed)
            self._lanes.insert(0, standard)
        self._writers = [lane for lane in self._lanes if isinstance(lane, Writer)]
        self._passes = self._drafts = 0
        self._kl: list[float] = []
        self._parting: Parting | None = None

    @property
    def counts(self) -> Decoding:
        kept = sum(writer.drafts_kept for writer in self._writers)
        return {"passes": self._passes, "drafts": self._drafts, "drafts_kept": kept}

    def advance(self) -> Routine[bool]:
        """Go as far as has been read, and have more read in one pass. False once all have ended."""
        for writer in self._writers:
            yield from writer.write()
        self.following.choices += map(Choice, self._script[len(self.following.choices) :])
        for lane in self._lanes:
            lane.move_on()
        self._tally()
        if not (steps := steps_for(self._lanes)):
            return False
        predictions = yield list(steps.values())
        for (place, step), read in zip(steps.items(), predictions, strict=True):
            place.lay_ahead(step, read)
            self._drafts += len(read[step.known :])
        self._passes += 1
        return True

    def agreement(self, folded: GroupsResult) -> Agreement:
        pairs = list(zip(self._standard.steps, self.following.answer.steps, strict=True))
        agreement: Agreement = {
            "entropy_diff": [after["entropy"] - before["entropy"] for before, after in pairs],
            "kl_steps": self._kl,
            "kl": statistics.fmean(self._kl),
            "top1": statistics.fmean(a["top"][0]["id"] == b["top"][0]["id"] for a, b in pairs),
            "first_divergence": first_divergence(self._standard.ids, self._grouped.answer.ids),
        }
        if self._parting:
            agreement["parting"] = self._parting
        ratio = folded["compression"]["ratio"]
        if scale := verdicts.scale(folded["model"], ratio, agreement["kl"]):
            agreement["scale"] = scale
        return agreement

    def _tally(self) -> None:
        """Distributions are large, so each is let go as soon as it has been compared."""
        self._grouped.passed.clear()
        while self.following.passed and len(self._kl) < len(self._standard.ids):
            from_tokens, from_groups = next(self._from_tokens), self.following.passed.popleft()
            self._parting = self._parting or self._parting_here(from_tokens, from_groups)
            self._kl.append(from_tokens.kl_to(from_groups))

    def _parting_here(self, from_tokens: Distribution, from_groups: Distribution) -> Parting | None:
        """Until they part, the grouped lane has come as far as the following one, or has ended."""

        def rival(id_: int) -> Rival:
            return {
                "id": id_,
                "text": self.following.tokenizer.label(id_),
                "from_tokens": from_tokens.probability(id_),
                "from_groups": from_groups.probability(id_),
            }

        step, chosen = len(self._kl), self._grouped.choices
        if step >= len(chosen) or chosen[step].token == self._script[step]:
            return None
        return verdicts.parting(rival(self._script[step]), rival(chosen[step].token))


def _taken_from(passed: deque[Distribution]) -> Iterator[Distribution]:
    while True:
        yield passed.popleft()
