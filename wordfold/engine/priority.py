"""Quick work goes ahead of slow work, and any work has a cost that needs no clock."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from wordfold.engine.jobs import Work
from wordfold.engine.ticket import Ticket
from wordfold.model.passes import Chunk

Tickets = list[Ticket[Any]]

_LONGEST_QUICK = 1024  # positions to read: a prompt of about 500 tokens, in both lanes
_MOST_QUICK_AT_ONCE = 2  # a visitor who asks for more is a program, not a person waiting

# Costs are in the time that a CPU takes to read one position. They are estimates from SmolLM2-360M.
_PASS_COST = 7  # of going through the weights once
_ROW_COST = 1.5  # a step's row also needs its logits
_MOST_ROWS_ALONE, _MOST_ROWS_SHARING = 128, 16  # about what a pass takes of a known answer
_PAUSE_COST = 10
_TWICE_AS_COSTLY_AT = 3000  # positions in the cache, for the attention to them


def quick_and_slow(tickets: Sequence[Ticket[Any]]) -> tuple[Tickets, Tickets]:
    """Each in the order given."""
    wanted = (t for t in tickets if not t.cancelled)
    at_once = Counter(t.visitor for t in wanted if _is_short(t) and not t.job.is_light)
    quick: Tickets = []
    slow: Tickets = []
    for ticket in tickets:
        is_one_of_few = at_once[ticket.visitor] <= _MOST_QUICK_AT_ONCE
        is_quick = ticket.job.is_light or (_is_short(ticket) and is_one_of_few)
        (quick if is_quick else slow).append(ticket)
    return quick, slow


def _is_short(ticket: Ticket[Any]) -> bool:
    return ticket.job.positions <= _LONGEST_QUICK and not ticket.job.is_bulk


def cost_of(tickets: Tickets) -> float:
    """Of the one pass that does what they ask for next."""
    most_rows = _MOST_ROWS_ALONE if len(tickets) == 1 else _MOST_ROWS_SHARING
    return _PASS_COST + sum(_own_cost(ticket.work, most_rows) for ticket in tickets)


def _own_cost(work: Work, most_rows: int) -> float:
    if work is None:
        return _PAUSE_COST
    if isinstance(work, Chunk):
        parts: list[tuple[int, float]] = [(c.length, count) for c, count in work.caches.items()]
    else:
        parts = [(step.start, _ROW_COST * min(step.expected_tokens, most_rows)) for step in work]
    return sum(cost * (1 + length / _TWICE_AS_COSTLY_AT) for length, cost in parts)
