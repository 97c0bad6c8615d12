"""A place in an answer. Tokens are read ahead of the lanes, which then walk from place to place."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from wordfold.model.cache import Cache
from wordfold.model.distribution import Distribution
from wordfold.model.passes import Step
from wordfold.model.stepping import Prediction


@dataclass(eq=False)
class Place:
    """After a cache's first `length` positions, with what the model predicts there."""

    cache: Cache
    length: int
    position: int  # the next token's number
    hidden: Tensor  # [width]
    next: Distribution
    ahead: "Link | None" = None

    def step(self, tokens: Sequence[int], chances: Sequence[float] = ()) -> Step:
        return Step(self.cache, self.length, self.position, tokens, chances)

    def forked(self) -> "Place":
        cache = self.cache.fork(length=self.length)
        return Place(cache, self.length, self.position, self.hidden, self.next)

    def lay_ahead(self, step: Step, predictions: Sequence[Prediction]) -> None:
        """There are fewer predictions than tokens if the engine left some drafts out."""
        place = self
        for nth, read in enumerate(predictions):
            after = Place(self.cache, place.length + 1, place.position + 1, read.hidden, read.next)
            place.ahead = Link(
                step.tokens[nth], nth >= step.known, read.attention_entropy_diff, after
            )
            place = after


@dataclass(frozen=True)
class Link:
    """A token that has been read, and where it leads."""

    token: int
    is_draft: bool
    attention_entropy_diff: float
    place: Place
