"""What the engine runs. A job is a generator: it yields work, and is sent the outputs."""

import math
from collections.abc import Generator, Iterator
from typing import Any, TypeVar

from wordfold.model.cache import Cache
from wordfold.model.inputs import Input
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
        yield Chunk(cache, given.vectors[part], given.positions[part], given.corrections(part))
