"""Which model to load, and what to evaluate. Whoever starts Wordfold chooses, never a visitor."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike

from wordfold.schema import limits
from wordfold.schema.errors import Refusal, quote
from wordfold.schema.folds import DEFAULT_FOLD, FOLDS
from wordfold.schema.settings import Settings, check_number

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
# The shipped adapters fit these weights and no others, whatever their authors publish later.
PINNED_REVISIONS = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": "12fd25f77366fa6b3b4b768ec3050bf629380bac",
    "HuggingFaceTB/SmolLM2-360M-Instruct": "a10cc1512eabd3dde888204e902eca88bddb4951",
}
HALVES = ("tune", "report")
MEMORY_CHOICES = ("on", "off")
PRECISIONS = ("auto", "float32", "bfloat16")


@dataclass(frozen=True)
class ModelOptions:
    model: str = DEFAULT_MODEL
    adapter: str | None = None
    forecaster: str | None = None
    checkpoint: str | None = None
    device: str = "auto"
    precision: str = "auto"
    revision: str | None = None
    memory: str = "on"  # for a model that has one

    def __post_init__(self) -> None:
        if not isinstance(self.model, str | PathLike):
            raise Refusal(
                f"Wordfold takes a model's Hub name or folder, not a {type(self.model).__name__}. "
                "To fold a loaded model's cache, use `with wordfold.folded_cache(model):`. Or "
                "save it and its tokenizer with save_pretrained, and give that folder."
            )
        for name, choices in (("precision", PRECISIONS), ("memory", MEMORY_CHOICES)):
            if (given := getattr(self, name)) not in choices:
                raise Refusal(f"{name} must be {' or '.join(choices)}, not {quote(given)}.")


@dataclass(frozen=True)
class EvaluationPlan:
    fold: str = DEFAULT_FOLD
    compression: Sequence[float] | None = None
    only: Sequence[str] | None = None
    half: str | None = None
    limit: int | None = None
    max_new_tokens: int | None = None
    document: str | None = None  # for the rows that have none of their own

    def __post_init__(self) -> None:
        Settings.parse({"fold": self.fold, "max_new_tokens": self.max_new_tokens})
        Settings.parse({"document": self.document})
        for compression in self.compression or ():
            Settings.parse({"fold": self.fold, "compression": compression})
        if self.half not in (None, *HALVES):
            raise Refusal(f"half must be {' or '.join(HALVES)}, not {quote(self.half)}.")
        if self.limit is not None:
            check_number("limit", self.limit, 1, limits.FILE_ROWS, whole=True)

    @property
    def compressions(self) -> list[float]:
        return list(map(float, self.compression or FOLDS[self.fold].evaluated_compressions))
