"""What the benchmark runs: its works, and prompts that give all contestants equal work."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING

from wordfold.io.prompts.reader import NO_CHOICES, read_file
from wordfold.io.storage import ASSETS
from wordfold.schema.errors import Refusal

if TYPE_CHECKING:  # the flags are read from here, before torch is imported
    from wordfold.model.loading import Model
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

WORKS = (
    *("one", "questions", "regroup", "class", "step", "decode", "prefill", "cache", "deep"),
    *("transformers", "batch", "document", "file", "opening", "crowd", "start", "groups"),
    *("explain", "features", "scale", "fair", "memory", "kl"),
)
USUAL_QUESTIONS = ASSETS / "data" / "short-prompts.jsonl"
_QUESTIONS_PER_REPEAT = 4

_SENTENCES = (
    "The ferry leaves the harbour at dawn and reaches the island before noon.",
    "Most of the passengers are farmers who bring cheese and wool to the market.",
    "A teacher from the village keeps a record of the birds that nest on the cliffs.",
    "In winter the road over the pass is closed, and letters arrive by boat.",
    "The old mill was turned into a library after the river changed its course.",
    "Engineers measured the bridge twice and found that it had moved a little.",
    "Nobody remembers who planted the orchard behind the railway station.",
    "Every spring the council argues about the price of repairing the sea wall.",
    "The baker opens early, because the fishing crews want bread for the voyage.",
    "Visitors often ask why the clock in the square runs a few minutes slow.",
)


@dataclass(frozen=True)
class Plan:
    works: Sequence[str]
    repeats: int
    visitors: int
    questions: dict[str, list[list[str]]]  # by file: each repeat's

    def __post_init__(self) -> None:
        if unknown := set(self.works) - set(WORKS):
            raise Refusal(f"--only {min(unknown)} is none of {', '.join(WORKS)}.")


def draw_questions(path: Path, repeats: int) -> list[list[str]]:
    """A seeded sample, in which no prompt comes twice."""
    rows, wanted = read_file(path, NO_CHOICES).good_rows(), repeats * _QUESTIONS_PER_REPEAT
    prompts = list(dict.fromkeys(row.joined().conversation.prompt for row in rows))
    if len(prompts) < repeats:
        raise Refusal(f"{path.name} has {len(prompts)} prompts, too few for {repeats} repeats.")
    drawn = Random(0).sample(prompts, min(wanted, len(prompts) - len(prompts) % repeats))
    return [drawn[repeat::repeats] for repeat in range(repeats)]


class Prompts:
    """Never the same twice, so that no answer is reused."""

    def __init__(self, model: "Model") -> None:
        self.tokenizer, self.rng = model.tokenizer, Random(0)
        self.made: set[str] = set()

    def make(self, tokens: int) -> str:
        while True:
            words = " ".join(self.rng.choices(_SENTENCES, k=tokens // 8 + 4)).split()
            ids = self.tokenizer.plain_ids(" ".join(words[self.rng.randrange(20) :]))
            prompt = self.tokenizer.decode(ids[:tokens])
            if prompt not in self.made:
                self.made.add(prompt)
                return prompt


def never_stop(model: "Model") -> None:
    model.network.arch = replace(model.network.arch, end_ids=frozenset())
    model.tokenizer.end_id = None


@contextmanager
def endless(model: "Model") -> Iterator[None]:
    arch, end_id = model.network.arch, model.tokenizer.end_id
    never_stop(model)
    try:
        yield
    finally:
        model.network.arch, model.tokenizer.end_id = arch, end_id


@contextmanager
def without_drafts(model: "Model") -> Iterator[None]:
    """Where a pass is said to cost nothing, no draft is worth reading."""
    kernel = model.network.kernel
    model.network.kernel = replace(kernel, rows_per_pass=0)
    try:
        yield
    finally:
        model.network.kernel = kernel
