"""What the engine runs. A job is a generator: it yields work, and is sent the outputs."""

import math
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from typing import Any, Generic, TypeVar

from wordfold.model.cache import Cache
from wordfold.model.inputs import Input
from wordfold.model.passes import Chunk, Step
from wordfold.schema.result import SoFar

T = TypeVar("T")
Work = Chunk | list[Step] | None  # None: only a turn for the job's own code
Routine = Generator[Work, Any, T]  # is sent an Output for a chunk, and Predictions for steps

# The most positions in one chunk. Late ones cost a CPU more, since they attend to more.
_GPU_CHUNK, _CPU_CHUNK, _LATE_CPU_CHUNK = 1024, 128, 64
_LATE_POSITION = 1500


class Job(ABC, Generic[T]):
    cache_bytes = 0  # the most it can need
    positions = 0  # that it must read, so that short prompts can go first
    is_bulk = False  # much work or a part of it, which nobody expects at once

    @property
    def is_light(self) -> bool:
        """A job without a cache needs no pass, so it never waits in line or for a pass to end."""
        return not self.cache_bytes

    @abstractmethod
    def run(self) -> Routine[T]: ...

    def snapshot(self) -> SoFar | None:
        """What there is to show before the end. Safe to call from any thread."""
        return None


def chunks(cache: Cache, given: Input) -> Iterator[Chunk]:
    """The rest of `given`, in even pieces short enough that other visitors hardly notice one."""
    while cache.length < len(given):
        yield chunk_of(given, cache.length, {cache: piece_of(len(given) - cache.length, cache)})


def chunk_of(given: Input, start: int, caches: dict[Cache, int]) -> Chunk:
    part = slice(start, start + sum(caches.values()))
    return Chunk(caches, given.vectors[part], given.positions[part], given.corrections(part))


def piece_of(left: int, cache: Cache) -> int:
    """How many of the positions that are left to read next."""
    return math.ceil(left / math.ceil(left / longest_chunk(cache)))


def pause() -> Work:
    """No work. A job that has long sums of its own yields it between them, to let others by."""
    return None


def longest_chunk(cache: Cache) -> int:
    if cache.network.device != "cpu":
        return _GPU_CHUNK
    return _CPU_CHUNK if cache.length < _LATE_POSITION else _LATE_CPU_CHUNK
