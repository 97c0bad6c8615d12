"""One loop that batches every visitor's rows. Jobs join and leave between passes."""

import atexit
import logging
import threading
import time
from collections import defaultdict
from typing import Any

import torch

from demo.core import hardware, limits
from demo.core.errors import Busy, WordfoldError
from demo.core.jobs import Job, Result, Work
from demo.core.network import Network
from demo.core.passes import Chunk, Output, Step, read_chunk, take_steps

log = logging.getLogger("wordfold")
_POSITIONS_BETWEEN_STEPS = 100  # of prompts, read before the answers in progress move again
_POSITIONS_PER_SECOND_WAITED = 100  # short prompts go first, but a long one's turn does come


class Ticket:
    """A submitted job. Leaving its `with` block frees its rows."""

    def __init__(self, engine: "Engine", job: Job) -> None:
        self.engine, self.job = engine, job
        self.routine = job.run()
        self.work: Work | None = None
        self.due = job.positions + _POSITIONS_PER_SECOND_WAITED * time.monotonic()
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


class Engine:
    """Unthreaded, whoever waits on a ticket drives the loop, as a forked GPU worker must."""

    def __init__(self, threaded: bool = True) -> None:
        self.threaded = threaded
        self.waiting: list[Ticket] = []
        self.running: list[Ticket] = []
        self._changed = threading.Condition()
        self._positions_read = 0
        self._closed = False
        self._thread: threading.Thread | None = None

    def submit(self, job: Job) -> Ticket:
        ticket = Ticket(self, job)
        with self._changed:
            if sum(not waiting.cancelled for waiting in self.waiting) >= limits.QUEUED_REQUESTS:
                raise Busy(
                    f"The queue is full ({limits.QUEUED_REQUESTS} requests are waiting). "
                    "Try again in a minute."
                )
            self.waiting.append(ticket)
            self._changed.notify()
            if self.threaded and not self._thread:
                self._thread = threading.Thread(target=self._loop, name="engine", daemon=True)
                self._thread.start()
                atexit.register(self.close)  # torch aborts if Python exits in mid-product
        return ticket

    def place(self, ticket: Ticket) -> int:
        """In the queue, from 1; 0 once it has started."""
        with self._changed:
            return self.waiting.index(ticket) + 1 if ticket in self.waiting else 0

    def close(self) -> None:
        atexit.unregister(self.close)
        with self._changed:
            self._closed = True
            self._changed.notify()
        if self._thread:
            self._thread.join()
        for ticket in self.waiting + self.running:
            self._finish(ticket, WordfoldError("Wordfold is shutting down."))

    @torch.inference_mode()
    def tick(self) -> None:
        """One forward pass at most."""
        for ticket in self.waiting + self.running:
            if ticket.cancelled:
                self._finish(ticket, WordfoldError("Stopped."))
        if ticket_to_start := self._admit():
            self._resume(ticket_to_start, None)
            if ticket_to_start.job.cache_bytes:
                return
        reading = [t for t in self.running if isinstance(t.work, Chunk)]
        stepping = [t for t in self.running if isinstance(t.work, list)]
        if reading and not (stepping and self._positions_read >= _POSITIONS_BETWEEN_STEPS):
            self._read(min(reading, key=lambda ticket: ticket.due))
        elif stepping:
            self._positions_read = 0
            self._step(stepping)

    def _loop(self) -> None:
        while True:
            with self._changed:
                busy = self._changed.wait_for(self._has_work, timeout=1)
            if not busy:
                hardware.release_free_memory()
                with self._changed:
                    self._changed.wait_for(self._has_work)
            if self._closed:
                return
            self.tick()

    def _has_work(self) -> bool:
        return bool(self.waiting or self.running or self._closed)

    def _admit(self) -> Ticket | None:
        with self._changed:
            if not self.waiting:
                return None
            ticket = self.waiting[0]
            needed = sum(t.job.cache_bytes for t in (ticket, *self.running))
            fits = needed <= limits.CACHE_BYTES and len(self.running) < limits.RUNNING_REQUESTS
            if self.running and not fits:
                weightless = [t for t in self.waiting if not t.job.cache_bytes]
                if not weightless:
                    return None
                ticket = weightless[0]
            self.waiting.remove(ticket)
            self.running.append(ticket)
            return ticket

    def _read(self, ticket: Ticket) -> None:
        assert isinstance(ticket.work, Chunk)
        self._positions_read += len(ticket.work.vectors)
        try:
            output = read_chunk(ticket.work)
        except Exception as error:
            self._finish(ticket, _explained(error))
        else:
            self._resume(ticket, output)

    def _step(self, tickets: list[Ticket]) -> None:
        asked = {t: t.work for t in tickets if isinstance(t.work, list)}
        batches: dict[Network, list[Step]] = defaultdict(list)
        lengths = {step.cache: step.cache.length for steps in asked.values() for step in steps}
        for steps in asked.values():
            for step in steps:
                batches[step.cache.network].append(step)
        outputs: dict[int, Output] = {}
        try:
            for steps in batches.values():
                outputs |= dict(zip(map(id, steps), take_steps(steps), strict=True))
        except Exception as error:
            if len(tickets) == 1:
                return self._finish(tickets[0], _explained(error))
            for cache, length in lengths.items():
                cache.length = length
        else:
            for ticket, steps in asked.items():
                self._resume(ticket, [outputs[id(step)] for step in steps])
            return None
        # Tried one by one, only the request at fault fails.
        for ticket in tickets:
            self._step([ticket])
        return None

    def _resume(self, ticket: Ticket, outputs: Any) -> None:
        try:
            ticket.work = ticket.routine.send(outputs)
        except StopIteration as done:
            self._finish(ticket, done.value)
        except Exception as error:
            self._finish(ticket, _explained(error))

    def _finish(self, ticket: Ticket, outcome: Result | WordfoldError) -> None:
        ticket.routine.close()
        ticket.work, ticket.outcome = None, outcome
        with self._changed:
            (self.running if ticket in self.running else self.waiting).remove(ticket)
        ticket.finished.set()


def _explained(error: Exception) -> WordfoldError:
    """A new error without the traceback, whose frames would keep the request's cache alive."""
    if isinstance(error, WordfoldError):
        return type(error)(str(error))
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in str(error):
        return WordfoldError("Out of memory. Try a shorter prompt, or fewer new tokens.")
    log.error("A request failed", exc_info=error)
    return WordfoldError(f"This request failed ({type(error).__name__}); the log has the details.")
