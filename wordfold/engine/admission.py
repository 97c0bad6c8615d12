"""Which of the waiting jobs may start, within the limits on requests and on cache."""

from collections import Counter
from typing import Any

from wordfold.base import limits
from wordfold.engine.priority import Tickets, quick_and_slow
from wordfold.engine.ticket import Ticket


def in_line(waiting: Tickets, running: Tickets) -> Tickets:
    """Quick jobs, then slow ones. Among each, everyone's first goes before anyone's second."""
    line: Tickets = []
    for tickets in quick_and_slow(running + waiting):
        so_far, rounds = Counter[object](), {}
        for ticket in tickets:
            so_far[ticket.visitor] += 1
            rounds[ticket] = so_far[ticket.visitor]
        line += sorted((t for t in tickets if not t.has_started), key=rounds.__getitem__)
    return line


def next_to_start(line: Tickets, running: Tickets) -> Ticket[Any] | None:
    """Only the first quick job and the first slow one are tried, so a large one's turn comes."""
    if light := [ticket for ticket in line if ticket.job.is_light]:
        return light[0]
    quick, slow = quick_and_slow(running + line)
    quick_running, quick_next = _running_and_next(quick)
    slow_running, slow_next = _running_and_next(slow)
    if quick_next and len(quick_running) < limits.RUNNING_REQUESTS:
        # Room is kept for a slow job that none before it will make room for.
        needed, beside = _bytes(quick_running + quick_next), _bytes(slow_running or slow_next)
        if needed <= max(limits.QUICK_CACHE_BYTES, limits.CACHE_BYTES - beside):
            return quick_next[0]
    if slow_next and len(slow_running) < limits.RUNNING_REQUESTS:
        is_sole = not slow_running and _bytes(quick_running) <= limits.QUICK_CACHE_BYTES
        # A sole one starts however large it is, or it would wait for ever.
        if is_sole or _bytes(running + slow_next) <= limits.CACHE_BYTES:
            return slow_next[0]
    return None


def _running_and_next(tickets: Tickets) -> tuple[Tickets, Tickets]:
    return [t for t in tickets if t.has_started], [t for t in tickets if not t.has_started][:1]


def _bytes(tickets: Tickets) -> int:
    return sum(ticket.job.cache_bytes for ticket in tickets)
