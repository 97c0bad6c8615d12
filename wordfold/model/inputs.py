"""What a pass reads: a vector and a position number for each row, and any adapter's corrections."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from torch import Tensor


class Correction(Protocol):
    @property
    def by_row(self) -> list[Tensor]:
        """Its tensors whose length changes from pass to pass, which a compiler must be told."""

    def __call__(self, x: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        """One layer's corrected input, and what to do to its fused projection."""


Corrections = Sequence[Correction]  # one for each layer
# From [rows], true where a step's row has merged groups behind it.
StepCorrector = Callable[[Tensor], Corrections]


@dataclass
class Input:
    """The answer's positions go on from the last one."""

    vectors: Tensor  # [rows, width]
    positions: Tensor  # [rows]
    corrections: Callable[[slice], Corrections | None] = lambda rows: None
    step_corrector: StepCorrector | None = None

    def __len__(self) -> int:
        return len(self.vectors)

    def first(self, rows: int) -> "Input":
        return replace(self, vectors=self.vectors[:rows], positions=self.positions[:rows])
