"""One loop that batches every visitor's rows. Jobs join and leave between passes."""

import atexit
import logging
import math
import threading
import time
from collections import defaultdict
from typing import Any

import torch

from wordfold.base import limits
from wordfold.base.errors import Busy, WordfoldError
from wordfold.engine.jobs import Job, Result
from wordfold.engine.ticket import Ticket
from wordfold.model import cores, hardware
from wordfold.model.network import Network
from wordfold.model.passes import Chunk, Output, Step, read_chunk, take_steps

log = logging.getLogger("wordfold")
CROWD = 8  # jobs, from which two cores do more with a pass each than with one between them
_POSITIONS_BETWEEN_STEPS = 100  # of prompts, read by each thread before the answers move again


class Engine:
    """Unthreaded, whoever waits on a ticket drives the loop, as a forked GPU worker must."""

    def __init__(self, threaded: bool = True, two_cores: bool = False) -> None:
        self.threaded, self._two_cores = threaded, two_cores
        self.waiting: list[Ticket] = []
        self.running: list[Ticket] = []
        self._changed = threading.Condition()  # guards the two lists, and is never held for long
        self._turn = threading.Lock()  # passes may overlap, but the jobs' own code never does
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
        with self._changed:
            self._closed, thread = True, self._thread
            self._changed.notify()
        if thread:
            thread.join()
        for ticket in self.waiting + self.running:
            self._finish(ticket, WordfoldError("Wordfold is shutting down."))

    @torch.inference_mode()
    def tick(self, sharing: int = 1) -> None:
        """One forward pass at most, by one of the `sharing` threads that are ticking."""
        with self._turn:
            tickets = self._choose(sharing)
            for ticket in tickets:
                ticket.in_pass, ticket.last_pass = True, time.monotonic()
        if not tickets:
            return
        reading = isinstance(tickets[0].work, Chunk)
        outcomes = [_read(tickets[0], sharing)] if reading else _step(tickets)
        with self._turn:
            for ticket, outcome in zip(tickets, outcomes, strict=True):
                ticket.in_pass = False
                if isinstance(outcome, WordfoldError):
                    self._finish(ticket, outcome)
                else:
                    self._resume(ticket, outcome)

    def _loop(self) -> None:
        """Ends after an idle second; the next job starts it again."""
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self.waiting or self.running or self._closed, 1)
                if self._closed or not (self.waiting or self.running):
                    self._thread = None
                    atexit.unregister(self.close)
                    break
            if self._is_crowded():
                cores.on_each_core(lambda: self.tick(sharing=2), self._is_crowded)
            else:
                self.tick()
        hardware.release_free_memory()

    def _is_crowded(self) -> bool:
        return self._two_cores and len(self.running) >= CROWD and not self._closed

    def _choose(self, sharing: int) -> list[Ticket]:
        """Drop and admit jobs, then pick the next pass: one job's chunk, or many jobs' steps."""
        for ticket in self.waiting + self.running:
            if ticket.cancelled and not ticket.in_pass:
                self._finish(ticket, WordfoldError("Stopped."))
        if ticket_to_start := self._admit():
            self._resume(ticket_to_start, None)
            if ticket_to_start.job.cache_bytes:
                return []
        free = [ticket for ticket in self.running if not ticket.in_pass]
        reading = [(t, t.work) for t in free if isinstance(t.work, Chunk)]
        stepping = [t for t in free if isinstance(t.work, list)]
        step_is_due = self._positions_read >= sharing * _POSITIONS_BETWEEN_STEPS
        if reading and not (stepping and step_is_due):
            ticket, chunk = min(reading, key=lambda pair: pair[0].due)
            self._positions_read += len(chunk.vectors)
            return [ticket]
        self._positions_read = 0
        stepping.sort(key=lambda ticket: ticket.last_pass)
        return stepping[: math.ceil(len(self.running) / sharing)]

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


def _read(ticket: Ticket, sharing: int) -> Output | WordfoldError:
    assert isinstance(ticket.work, Chunk)
    try:
        output = read_chunk(ticket.work, lambda: ticket.cancelled)
    except Exception as error:
        return _explained(error)
    output.seconds /= sharing  # so that a time on one core compares with one on both
    return output


def _step(tickets: list[Ticket]) -> list[list[Output] | WordfoldError]:
    asked = [ticket.work for ticket in tickets if isinstance(ticket.work, list)]
    lengths = {step.cache: step.cache.length for steps in asked for step in steps}
    batches: dict[Network, list[Step]] = defaultdict(list)
    for steps in asked:
        for step in steps:
            batches[step.cache.network].append(step)
    outputs: dict[int, Output] = {}
    try:
        for steps in batches.values():
            outputs |= dict(zip(map(id, steps), take_steps(steps), strict=True))
        return [[outputs[id(step)] for step in steps] for steps in asked]
    except Exception as error:
        if len(tickets) == 1:
            return [_explained(error)]
    for cache, length in lengths.items():
        cache.length = length
    # Tried one by one, only the request at fault fails.
    return [_step([ticket])[0] for ticket in tickets]


def _explained(error: Exception) -> WordfoldError:
    """A new error without the traceback, whose frames would keep the request's cache alive."""
    if isinstance(error, WordfoldError):
        return type(error)(str(error))
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in str(error):
        return WordfoldError("Out of memory. Try a shorter prompt, or fewer new tokens.")
    log.error("A request failed", exc_info=error)
    return WordfoldError(f"This request failed ({type(error).__name__}); the log has the details.")
