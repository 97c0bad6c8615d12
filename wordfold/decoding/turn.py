"""What a decoder is shown, and the two ways in which it can answer: a token, or trials.

The decoders' files are read whenever settings are checked, so none of them may load torch.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from wordfold.decoding.measures import top_indexes
from wordfold.schema.settings import Settings

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Turn:
    """One step of one answer."""

    settings: Settings
    logits: "Tensor"  # [vocabulary], after the repetition penalty
    best: int  # the likeliest token
    written: Sequence[int]  # the answer so far
    text_of: Callable[[int], str]  # one token's text
    draw: Callable[[], float]  # from 0 up to 1; both answers draw the same seeded numbers

    @property
    def previous(self) -> str | None:
        """The text of the answer's last token."""
        return self.text_of(self.written[-1]) if self.written else None

    def likeliest(self, count: int) -> list[int]:
        return top_indexes(self.logits, count)


@dataclass(frozen=True)
class Trials:
    """Asks for each of `ids` to be read by the model. The eligible one of lowest value wins."""

    ids: Sequence[int]
    value: Callable[["Tensor"], float]  # of a token's attention scores, [heads, keys]
    eligible: Callable[[int], bool] = lambda id_: True
    # The whole answer's score, from the winners' values and its length.
    score: Callable[[Sequence[float], int], float] | None = None
