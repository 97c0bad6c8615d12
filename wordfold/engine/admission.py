"""Which of the waiting jobs may start, within the limits on requests and on cache.

The main room is taken strictly in turn, so that a large job's turn comes. Small jobs that would
wait behind it may use a reserve.
"""

from collections import Counter
from typing import Any

from wordfold.base import limits
from wordfold.engine.priority import Tickets
from wordfold.engine.ticket import Room, Ticket

_MOST_IN_RESERVE = 2  # of one visitor's bulk jobs, and of their others


def in_line(waiting: Tickets, running: Tickets) -> Tickets:
    """Everyone's first goes before anyone's second."""
    so_far, rounds = Counter(ticket.visitor for ticket in running), {}
    for ticket in waiting:
        so_far[ticket.visitor] += 1
        rounds[ticket] = so_far[ticket.visitor]
    return sorted(waiting, key=rounds.__getitem__)


def next_to_start(line: Tickets, running: Tickets) -> tuple[Ticket[Any], Room] | None:
    main = [ticket for ticket in running if ticket.room == "main"]
    # A sole one starts however large it is, or it would wait for ever.
    if not main or _fits(line[0], main, limits.CACHE_BYTES):
        return line[0], "main"
    reserve = [ticket for ticket in running if ticket.room == "reserve"]
    return next(((t, "reserve") for t in line if _may_use_the_reserve(t, reserve)), None)


def _may_use_the_reserve(ticket: Ticket[Any], reserve: Tickets) -> bool:
    """No one job can take more than half of it, and nor can all the bulk work."""
    job, half = ticket.job, limits.RESERVE_CACHE_BYTES // 2
    alike = sum(t.visitor == ticket.visitor and t.job.is_bulk == job.is_bulk for t in reserve)
    if job.cache_bytes > half or alike >= _MOST_IN_RESERVE:
        return False
    return _fits(ticket, reserve, half if job.is_bulk else limits.RESERVE_CACHE_BYTES)


def _fits(ticket: Ticket[Any], room: Tickets, most_bytes: int) -> bool:
    needed = sum(each.job.cache_bytes for each in (ticket, *room))
    return needed <= most_bytes and len(room) < limits.RUNNING_REQUESTS
