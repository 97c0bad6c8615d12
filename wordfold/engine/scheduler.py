"""Who goes next. It runs nothing, takes no lock and reads no clock."""

from collections.abc import Container, Hashable
from typing import Any

from wordfold.base import limits
from wordfold.base.errors import Busy
from wordfold.engine.admission import in_line, next_to_start
from wordfold.engine.priority import Tickets, cost_of, quick_and_slow
from wordfold.engine.ticket import Room, Ticket
from wordfold.engine.turns import Turns

_MOST_SLOW_PER_QUICK = 1 / 3  # so while both wait, slow work gets up to a quarter of the time


class Scheduler:
    def __init__(self) -> None:
        self.waiting: Tickets = []
        self.running: Tickets = []
        self._quick, self._slow = Turns(), Turns()
        self._owed_to_slow = 0.0
        self._passes = 0

    def add(self, ticket: Ticket[Any]) -> None:
        if ticket.job.is_light:
            self._start(ticket, "none")
            return
        visitors = [waiting.visitor for waiting in self.waiting if not waiting.cancelled]
        is_modest = visitors.count(ticket.visitor) < limits.RUNNING_REQUESTS
        places = limits.QUEUED_REQUESTS + (limits.SPARE_PLACES if is_modest else 0)
        if len(visitors) >= places:
            raise Busy(
                f"The queue is full ({len(visitors)} requests are waiting). Try again in a minute."
            )
        self.waiting[:] = in_line([*self.waiting, ticket], self.running)

    def remove(self, ticket: Ticket[Any]) -> None:
        (self.running if ticket.room else self.waiting).remove(ticket)

    def place(self, ticket: Ticket[Any]) -> int:
        """In the queue, from 1; 0 once it has started."""
        return self.waiting.index(ticket) + 1 if ticket in self.waiting else 0

    def abandoned(self) -> Tickets:
        """Claims those that were cancelled."""
        everyone = self.waiting + self.running
        return self._claim([t for t in everyone if t.cancelled and not t.in_pass])

    def admit(self) -> None:
        """Start all that fit."""
        while self.waiting:
            self.waiting[:] = in_line(self.waiting, self.running)
            if not (start := next_to_start(self.waiting, self.running)):
                return
            ticket, room = start
            self.waiting.remove(ticket)
            self._start(ticket, room)

    def foremost(self) -> Tickets:
        """The running jobs that get most of the passes."""
        quick, slow = quick_and_slow([t for t in self.running if not t.job.is_light])
        return quick or slow

    def next_pass(self, threads: int = 1) -> Tickets:
        """Claims a job that reads, or the jobs that step, for one of `threads` to run."""
        everyone = quick_and_slow(self.running + self.waiting)
        quick, slow = ([t for t in tickets if t.room] for tickets in everyone)
        quick_pass = self._quick.propose(quick, threads)
        slow_pass = self._slow.propose(slow, threads)
        if slow_pass and (not quick_pass or self._owed_to_slow >= cost_of(slow_pass)):
            self._slow.charge(slow_pass, slow)
            self._owed_to_slow = 0
            return self._claim(slow_pass)
        if quick_pass:
            self._quick.charge(quick_pass, quick)
            share = min(_MOST_SLOW_PER_QUICK, _visitors(slow) / _visitors(quick))
            self._owed_to_slow += share * cost_of(quick_pass)
        return self._claim(quick_pass)

    def next_light(self, served: Container[Hashable]) -> Ticket[Any] | None:
        """Claims a job that may run in the middle of another's pass."""
        for ticket in self.running:
            if ticket.job.is_light and not ticket.in_pass and ticket.visitor not in served:
                return self._claim([ticket])[0]
        return None

    def _start(self, ticket: Ticket[Any], room: Room) -> None:
        self.running.append(ticket)
        ticket.room = room

    def _claim(self, tickets: Tickets) -> Tickets:
        self._passes += 1
        for ticket in tickets:
            ticket.in_pass, ticket.last_pass = True, self._passes
        return tickets


def _visitors(tickets: Tickets) -> int:
    return len({ticket.visitor for ticket in tickets})
