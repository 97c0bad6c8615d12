"""Who goes next. It runs nothing and takes no lock: the loop does both."""

import math
from typing import Any

from wordfold.base import limits
from wordfold.base.errors import Busy
from wordfold.engine.ticket import Ticket
from wordfold.model.passes import Chunk

_POSITIONS_BETWEEN_STEPS = 100  # of prompts, read by each thread before the answers move again
_POSITIONS_PER_SECOND_WAITED = 100  # short prompts go first, but a long one's turn does come


class Scheduler:
    def __init__(self) -> None:
        self.waiting: list[Ticket[Any]] = []
        self.running: list[Ticket[Any]] = []
        self._positions_read = 0  # since the answers last moved

    def add(self, ticket: Ticket[Any]) -> None:
        if sum(not waiting.cancelled for waiting in self.waiting) >= limits.QUEUED_REQUESTS:
            raise Busy(
                f"The queue is full ({limits.QUEUED_REQUESTS} requests are waiting). "
                "Try again in a minute."
            )
        self.waiting.append(ticket)

    def remove(self, ticket: Ticket[Any]) -> None:
        (self.running if ticket in self.running else self.waiting).remove(ticket)

    def place(self, ticket: Ticket[Any]) -> int:
        """In the queue, from 1; 0 once it has started."""
        return self.waiting.index(ticket) + 1 if ticket in self.waiting else 0

    def abandoned(self) -> list[Ticket[Any]]:
        return [t for t in self.waiting + self.running if t.cancelled and not t.in_pass]

    def admit(self) -> Ticket[Any] | None:
        """Start the first in line if it fits; if not, the first that needs no cache."""
        if self.waiting and self._fits(self.waiting[0]):
            ticket = self.waiting[0]
        else:
            cacheless = [t for t in self.waiting if not t.job.cache_bytes]
            if not cacheless:
                return None
            ticket = cacheless[0]
        self.waiting.remove(ticket)
        self.running.append(ticket)
        return ticket

    def next_pass(self, threads: int = 1) -> list[Ticket[Any]]:
        """One job whose chunk is read, or the jobs that step, for one of `threads` to run."""
        free = [ticket for ticket in self.running if not ticket.in_pass]
        chunks = {ticket: ticket.work for ticket in free if isinstance(ticket.work, Chunk)}
        stepping = [ticket for ticket in free if isinstance(ticket.work, list)]
        step_is_due = self._positions_read >= threads * _POSITIONS_BETWEEN_STEPS
        if chunks and not (stepping and step_is_due):
            reader = min(chunks, key=_reading_order)
            self._positions_read += len(chunks[reader].vectors)
            return [reader]
        self._positions_read = 0
        stepping.sort(key=lambda ticket: ticket.last_pass)
        return stepping[: math.ceil(len(self.running) / threads)]

    def _fits(self, ticket: Ticket[Any]) -> bool:
        if not self.running:
            return True  # however large it is, or it would wait for ever
        needed = sum(t.job.cache_bytes for t in (ticket, *self.running))
        return needed <= limits.CACHE_BYTES and len(self.running) < limits.RUNNING_REQUESTS


def _reading_order(ticket: Ticket[Any]) -> float:
    return ticket.job.positions + _POSITIONS_PER_SECOND_WAITED * ticket.submitted
