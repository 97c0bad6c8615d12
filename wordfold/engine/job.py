"""What the engine runs. A job is a generator: it yields work, and is sent the outputs."""

import math
import threading
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Generator, Hashable, Sequence
from typing import Any, Generic, Literal, TypeVar

import torch

from wordfold.model.attention import Step
from wordfold.model.cache import KVCache
from wordfold.model.network import Input
from wordfold.model.passes import Chunk, OnScores, PrefillOutput
from wordfold.schema.errors import WordfoldError
from wordfold.schema.result import SoFar

T = TypeVar("T")
# None is a pause, so that others get a turn. An event is a pause until another job has set it.
Work = Chunk | list[Step] | threading.Event | None
Routine = Generator[Work, Any, T]  # is sent a PrefillOutput for a chunk, and StepOutputs for steps
Room = Literal["main", "reserve", "none"]  # which limit a job's cache counts against

# The most positions in one chunk. Late ones cost a CPU more, since they attend to more.
_GPU_CHUNK, _CPU_CHUNK, _LATE_CPU_CHUNK = 1024, 128, 64
_LATE_POSITION = 1500
_WAKE_S = 0.5  # on Windows, a wait with no timeout ignores Ctrl-C


class Job(ABC, Generic[T]):
    cache_bytes = 0  # the most it can need
    positions = 0  # to prefill, so that short prompts can go first
    is_bulk = False  # much work or a part of it, which nobody expects at once

    @property
    def is_light(self) -> bool:
        """A job without a cache needs no pass, so it never waits in line or for a pass to end."""
        return not self.cache_bytes

    @property
    def news(self) -> str:
        """Says what the job is waiting for, if that takes long."""
        return ""

    @abstractmethod
    def run(self) -> Routine[T]: ...

    def snapshot(self) -> SoFar | None:
        """Returns what there is to show before the end. It is safe to call from any thread."""
        return None


class Future(Generic[T]):
    """A submitted job: how far it has come, and its result. Leaving a `with` block cancels it."""

    def __init__(
        self, job: Job[T], visitor: Hashable = None, drive: Callable[[], None] | None = None
    ) -> None:
        """Where no thread runs the passes, whoever waits calls `drive` for each."""
        self.job = job
        self.visitor = visitor
        self._drive = drive
        self.routine = job.run()
        self.work: Work = None  # what it needs next
        self.left_to_prefill: float = job.positions
        self.room: Room | None = None  # until it starts
        self.in_pass = False  # a thread is computing its work
        self.last_pass = 0
        self.cancelled = False
        self.outcome: T | WordfoldError  # set once it has finished
        self.finished = threading.Event()

    def __enter__(self) -> "Future[T]":
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()

    @property
    def is_decoding(self) -> bool:
        return isinstance(self.work, list)

    @property
    def is_blocked(self) -> bool:
        return isinstance(self.work, threading.Event) and not self.work.is_set()

    def cancel(self) -> None:
        self.cancelled = True

    def wait(self, timeout: float = math.inf) -> bool:
        """Waits for the job, and says whether it has finished."""
        deadline = time.monotonic() + timeout
        while not self.finished.is_set() and (left := deadline - time.monotonic()) > 0:
            if self._drive:
                self._drive()
            else:
                self.finished.wait(min(left, _WAKE_S))
        return self.finished.is_set()

    def result(self) -> T:
        with self:
            self.wait()
        if isinstance(self.outcome, WordfoldError):
            raise self.outcome
        return self.outcome


def prefill(
    given: Input,
    into: KVCache | dict[KVCache, int],
    depths: Sequence[int] = (),
    on_scores: OnScores | None = None,
    stop_at: int | None = None,
    window: int = 0,
) -> Routine[PrefillOutput]:
    """Appends the rows to a cache, or so many of them to each of several caches.

    It works in even chunks, which are short enough that other visitors hardly notice one. The
    output has the hidden states at `depths`, and the queries of the last `window` rows.
    """
    counts = into if isinstance(into, dict) else {into: len(given)}
    owners = [cache for cache, count in counts.items() for _ in range(count)]
    network = owners[0].network
    window_start = max(0, len(owners) - window)
    shape = network.arch.layers, len(owners) - window_start, network.arch.heads
    queries = torch.empty(*shape, network.arch.head_dim, device=network.device)

    outputs: list[PrefillOutput] = []
    start = 0
    while left := len(owners) - start:
        chunks_left = math.ceil(left / longest_chunk(owners[start]))
        stop = start + math.ceil(left / chunks_left)
        chunk = Chunk(given[start:stop], Counter(owners[start:stop]), depths, on_scores, stop_at)
        if stop > window_start:
            chunk.queries = queries[:, max(0, start - window_start) : stop - window_start]
        outputs.append((yield chunk))
        start = stop

    states = {depth: torch.cat([each.states[depth] for each in outputs]) for depth in depths}
    seconds = sum(each.seconds for each in outputs)
    return PrefillOutput(outputs[-1].hidden, states, seconds, queries if window else None)


def longest_chunk(cache: KVCache) -> int:
    if cache.network.device != "cpu":
        return _GPU_CHUNK
    return _CPU_CHUNK if cache.length < _LATE_POSITION else _LATE_CPU_CHUNK
