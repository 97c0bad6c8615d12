"""What the engine runs. A job is a generator: it yields work, and is sent the outputs."""

import math
from collections.abc import Generator, Iterator
from typing import Any, TypeVar

import torch

from wordfold.compare.folding import Folding, Request
from wordfold.grouping.heatmap import heatmap
from wordfold.merging.merge import Input, token_input
from wordfold.model.cache import Cache, bytes_per_position
from wordfold.model.passes import Chunk, Step

T = TypeVar("T")
Work = Chunk | list[Step]
Routine = Generator[Work, Any, T]
Result = dict[str, Any]


class Job:
    cache_bytes = 0  # the most it can need; a job that needs none never waits in line
    positions = 0  # that it must read, so that short prompts can go first

    def run(self) -> Routine[Result]:
        raise NotImplementedError

    def snapshot(self) -> Result | None:
        """The result so far. Safe to call from any thread."""
        return None


def chunks(cache: Cache, given: Input) -> Iterator[Chunk]:
    """The rest of `given`, in pieces short enough that other visitors hardly notice one."""
    while (start := cache.length) < len(given):
        most = 1024 if cache.network.device != "cpu" else 128 if start < 1500 else 64
        left = len(given) - start
        end = start + math.ceil(left / math.ceil(left / most))
        part = slice(start, end)
        yield Chunk(cache, given.vectors[part], given.positions[part], given.correction(start, end))


class Grouping(Job):
    def __init__(self, folding: Folding, request: Request) -> None:
        self.folding, self.request = folding, request

    def run(self) -> Routine[Result]:
        yield from ()
        return self.folding.fold(self.request)[1]


class AttentionMap(Job):
    """Any layer's attention over the prompt's tokens, for one head or their mean."""

    def __init__(self, folding: Folding, request: Request, layer: int, head: int | None) -> None:
        self.network, self.ids = folding.model.network, request.prompt.ids
        self.layer, self.head = layer, head
        self.positions = len(self.ids)
        self.cache_bytes = self.positions * (bytes_per_position(self.network) + 4 * self.positions)

    def run(self) -> Routine[Result]:
        cache = Cache(self.network, len(self.ids))
        attention = torch.zeros(len(self.ids), len(self.ids))
        for chunk in chunks(cache, token_input(self.network, self.ids)):
            start, chunk.watch = cache.length, self.layer
            weights = (yield chunk).scores.softmax(-1)
            rows = weights.mean(0) if self.head is None else weights[self.head]
            attention[start : cache.length, : cache.length] = rows
        return heatmap(attention, masked=True) | {"layer": self.layer, "head": self.head}
