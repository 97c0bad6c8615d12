"""What a run of the benchmark is asked for. It is checked before any model loads."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

from wordfold.base.errors import Refusal
from wordfold.base.paths import ASSETS
from wordfold.files.prompts import NO_CHOICES, read_file

WORKS = (
    *("one", "questions", "regroup", "class", "step", "decode", "prefill", "start", "groups"),
    *("explain", "fair", "memory", "kl"),
)
USUAL_QUESTIONS = ASSETS / "data" / "short-prompts.jsonl"
_QUESTIONS_PER_REPEAT = 4


@dataclass(frozen=True)
class Plan:
    works: Sequence[str]
    repeats: int
    visitors: int
    questions: dict[str, list[list[str]]]  # by file: each repeat's
    before: Path | None

    def __post_init__(self) -> None:
        if unknown := set(self.works) - set(WORKS):
            raise Refusal(f"--only {min(unknown)} is none of {', '.join(WORKS)}.")


def draw_questions(path: Path, repeats: int) -> list[list[str]]:
    """A seeded sample, in which no prompt comes twice."""
    rows, wanted = read_file(path, NO_CHOICES).good_rows(), repeats * _QUESTIONS_PER_REPEAT
    prompts = list(dict.fromkeys(row.conversation.prompt for row in rows))
    if len(prompts) < repeats:
        raise Refusal(f"{path.name} has {len(prompts)} prompts, too few for {repeats} repeats.")
    drawn = Random(0).sample(prompts, min(wanted, len(prompts) - len(prompts) % repeats))
    return [drawn[repeat::repeats] for repeat in range(repeats)]
