"""Prompts of exact lengths and a model that never stops early, so that all do equal work."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from wordfold.model.model import Model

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


class Prompts:
    """Never the same twice, so that no answer is reused."""

    def __init__(self, model: Model) -> None:
        self.tokenizer, self.rng = model.tokenizer, random.Random(0)
        self.made: set[str] = set()

    def make(self, tokens: int) -> str:
        while True:
            words = " ".join(self.rng.choices(_SENTENCES, k=tokens // 8 + 4)).split()
            ids = self.tokenizer.plain_ids(" ".join(words[self.rng.randrange(20) :]))
            prompt = self.tokenizer.decode(ids[:tokens])
            if prompt not in self.made:
                self.made.add(prompt)
                return prompt


def never_stop(model: Model) -> None:
    model.network.arch = replace(model.network.arch, end_ids=frozenset())
    model.tokenizer.end_id = None


@contextmanager
def endless(model: Model) -> Iterator[None]:
    arch, end_id = model.network.arch, model.tokenizer.end_id
    never_stop(model)
    try:
        yield
    finally:
        model.network.arch, model.tokenizer.end_id = arch, end_id


@contextmanager
def without_drafts(model: Model) -> Iterator[None]:
    """Where a pass is said to cost nothing, no draft is worth reading."""
    kernel = model.network.kernel
    model.network.kernel = replace(kernel, rows_per_pass=0)
    try:
        yield
    finally:
        model.network.kernel = kernel
