"""What a folded cache in transformers has saved."""

from dataclasses import dataclass, field
from typing import NamedTuple


class PromptSaving(NamedTuple):
    tokens: int
    whole_bytes: int
    folded_bytes: int


@dataclass
class Saving:
    """Each row of a batch, and each beam, is a prompt. So is a later turn that was folded."""

    prompts: list[PromptSaving] = field(default_factory=list)

    @property
    def whole_bytes(self) -> int:
        return sum(prompt.whole_bytes for prompt in self.prompts)

    @property
    def folded_bytes(self) -> int:
        return sum(prompt.folded_bytes for prompt in self.prompts)

    @property
    def ratio(self) -> float:
        return self.whole_bytes / self.folded_bytes if self.prompts else 1.0

    def __str__(self) -> str:
        if not self.prompts:
            return "No prompt has been folded."
        tokens = sum(prompt.tokens for prompt in self.prompts)
        return (
            f"The cache of {tokens:,} prompt tokens went from {self.whole_bytes / 1e6:,.3g} MB "
            f"to {self.folded_bytes / 1e6:,.3g} MB ({self.ratio:.2f}×)."
        )
