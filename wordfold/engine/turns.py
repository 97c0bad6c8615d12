"""Shares the passes among visitors, however many requests each has."""

import math
from collections.abc import Hashable
from typing import Any

from wordfold.engine.priority import Tickets, cost_of
from wordfold.engine.ticket import Ticket

# A step is shared by all, so it gets the time of one reader; in a crowd, still a fifth.
_MOST_READERS_PER_STEP = 4


class Turns:
    """Prompts are read one job at a time. Answers step together."""

    def __init__(self) -> None:
        self._lead: dict[Hashable, float] = {}  # what each reader has had beyond an equal share
        self._owed_to_steps = 0.0

    def propose(self, tickets: Tickets, threads: int) -> Tickets:
        """The next pass for one of `threads`: a job that reads, or the jobs that step."""
        free = [ticket for ticket in tickets if not ticket.in_pass]
        reading = [ticket for ticket in free if not ticket.is_stepping]
        stepping = sorted((t for t in free if t.is_stepping), key=lambda t: t.last_pass)
        stepping = stepping[: math.ceil(len(tickets) / threads)]
        if reading and not (stepping and self._owed_to_steps >= cost_of(stepping)):
            return [min(reading, key=self._lead_when_read)]
        return stepping

    def charge(self, chosen: Tickets, tickets: Tickets) -> None:
        first, cost = chosen[0], cost_of(chosen)
        if first.is_stepping:
            self._owed_to_steps = max(0, self._owed_to_steps - cost)
            return
        readers = {ticket.visitor for ticket in tickets if not ticket.is_stepping}
        self._lead = {each: self._lead.get(each, 0) - cost / len(readers) for each in readers}
        self._lead[first.visitor] += cost
        first.left_to_read = max(0, first.left_to_read - cost)
        if steppers := {ticket.visitor for ticket in tickets if ticket.is_stepping}:
            # One visitor's many requests end soonest if more of them step together.
            sharers = _MOST_READERS_PER_STEP if steppers <= readers else len(readers)
            self._owed_to_steps += cost / min(sharers, _MOST_READERS_PER_STEP)

    def _lead_when_read(self, ticket: Ticket[Any]) -> float:
        """So short prompts go first, each is read to its end, and a long one's turn does come."""
        return self._lead.get(ticket.visitor, 0) + ticket.left_to_read
