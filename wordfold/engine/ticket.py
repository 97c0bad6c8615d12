"""A job's place in the engine, and the way to its result."""

import threading
import time
from typing import TYPE_CHECKING

from wordfold.base.errors import WordfoldError
from wordfold.engine.jobs import Job, Result, Work

if TYPE_CHECKING:
    from wordfold.engine.loop import Engine

_POSITIONS_PER_SECOND_WAITED = 100  # short prompts go first, but a long one's turn does come


class Ticket:
    """A submitted job. Leaving its `with` block frees its rows."""

    def __init__(self, engine: "Engine", job: Job) -> None:
        self.engine, self.job = engine, job
        self.routine = job.run()
        self.work: Work | None = None
        self.due = job.positions + _POSITIONS_PER_SECOND_WAITED * time.monotonic()
        self.in_pass = False  # a thread is computing its work
        self.last_pass = 0.0
        self.cancelled = False
        self.outcome: Result | WordfoldError | None = None
        self.finished = threading.Event()

    def __enter__(self) -> "Ticket":
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()

    def cancel(self) -> None:
        self.cancelled = True

    def wait(self, timeout: float | None = None) -> bool:
        if self.engine.threaded:
            return self.finished.wait(timeout)
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while not self.finished.is_set() and time.monotonic() < deadline:
            self.engine.tick()
        return self.finished.is_set()

    def result(self) -> Result:
        with self:
            self.wait()
        if isinstance(self.outcome, WordfoldError):
            raise self.outcome
        assert self.outcome is not None
        return self.outcome
