"""A submitted job: how far it has come, and the way to its result."""

import math
import threading
import time
from collections.abc import Callable, Hashable
from typing import Generic, Literal

from wordfold.base.errors import WordfoldError
from wordfold.engine.jobs import Job, T, Work

Room = Literal["main", "reserve", "none"]  # which limit its cache counts against
_WAKE_S = 0.5  # on Windows, a wait with no timeout ignores Ctrl-C


class Ticket(Generic[T]):
    """Leaving its `with` block frees its rows."""

    def __init__(
        self, job: Job[T], visitor: Hashable = None, drive: Callable[[], None] | None = None
    ) -> None:
        """Where no thread runs the passes, whoever waits calls `drive` for each."""
        self.job, self.visitor, self._drive = job, visitor, drive
        self.routine = job.run()
        self.work: Work = None  # what it needs next
        self.left_to_read: float = job.positions
        self.room: Room | None = None  # until it starts
        self.in_pass = False  # a thread is computing its work
        self.last_pass = 0
        self.cancelled = False
        self.outcome: T | WordfoldError  # set once it has finished
        self.finished = threading.Event()

    def __enter__(self) -> "Ticket[T]":
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()

    @property
    def is_stepping(self) -> bool:
        return isinstance(self.work, list)

    def cancel(self) -> None:
        self.cancelled = True

    def wait(self, timeout: float = math.inf) -> bool:
        """Whether it has finished."""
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
