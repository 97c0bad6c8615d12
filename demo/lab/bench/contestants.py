"""Who does a comparison's work, each as a runner that is timed on numbered sets of prompts."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

from wordfold.compare.folds.input import InputFold
from wordfold.compare.service import Service
from wordfold.engine.engine import run_alone
from wordfold.schema.result import ComparisonResult

from .race import Runner
from .transformers_peer import Pair, Style, Task, TransformersPeer
from .workload import endless, without_drafts

Sets = Sequence[Sequence[str]]  # the prompts of each repeat


class Contestants:
    def __init__(self, service: Service, folder: Path) -> None:
        self.service, self.model, self._folder = service, service.folding.model, folder

    def compare(self, prompt: str, steps: int | None, **settings: Any) -> ComparisonResult:
        """Of exactly `steps` steps, or else as long as the model makes it. No answer is reused."""
        stranger = self.service.for_visitor(None, is_one_person=False)
        with endless(self.model) if steps else nullcontext():
            length = {"max_new_tokens": steps} if steps else {}
            return stranger.compare(prompt, length | settings).result()

    def ours(
        self, sets: Sets, steps: int | None, kept: list[ComparisonResult], **settings: Any
    ) -> Runner:
        def run(repeat: int) -> float:
            results = [self.compare(prompt, steps, **settings) for prompt in sets[repeat]]
            kept.extend(results)
            return sum(result["timings"]["total_s"] for result in results)

        return run

    def ours_without_drafts(self, sets: Sets, steps: int | None) -> Runner:
        return without_drafts(self.model)(self.ours(sets, steps, []))

    def theirs(self, style: Style, pairs: Sequence[list[Pair]]) -> tuple[str, Runner]:
        """With its name."""
        dtype = self.peer.better_dtype(style, pairs[0])
        name = f"transformers {style.__name__.removesuffix('_cache')}, {dtype}"
        return name, lambda repeat: self.peer.seconds(style, dtype, pairs[repeat])

    def pair(self, prompt: str, standard_steps: int, grouped_steps: int) -> Pair:
        """The peer is handed its groups for free."""
        fold = self.service.fold(prompt)
        assert isinstance(fold, InputFold)
        run_alone(fold.groups())
        tokens = self.model.network.tokens(fold.ids)
        groups = fold.merged_input()
        return Task(tokens.vectors, standard_steps), Task(groups.vectors.cpu(), grouped_steps)

    def folded_pair(
        self, prompt: str, standard_steps: int, grouped_steps: int, settings: object = None
    ) -> Pair:
        """For the cache fold, where only the grouped task's length counts."""
        request = self.service.folding.tokenize(prompt, settings or {"fold": "cache"})
        vectors = self.model.network.tokens(request.prompt.ids).vectors
        slots = math.ceil(len(vectors) / request.settings.compression)
        return Task(vectors, standard_steps), Task(vectors[:slots], grouped_steps)

    @cached_property
    def peer(self) -> TransformersPeer:
        return TransformersPeer(self._folder, self.model.network)


def drafts_of(results: Sequence[ComparisonResult]) -> dict[str, str]:
    counts = [result["timings"]["decoding"] for result in results]
    kept, read = sum(c["drafts_kept"] for c in counts), sum(c["drafts"] for c in counts)
    steps = sum(max(len(r["standard"]["steps"]), len(r["grouped"]["steps"])) for r in results)
    passes = sum(c["passes"] for c in counts)
    return {"drafts accepted": f"{kept:,} of {read:,}", "passes": f"{passes:,} for {steps:,} steps"}
