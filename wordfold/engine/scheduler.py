"""Who goes next: admission, priority and fair shares. It runs nothing and reads no clock."""

import math
from collections import Counter
from collections.abc import Container, Hashable, Sequence
from typing import Any

from wordfold.engine.job import Future, Room, Work
from wordfold.model.passes import Chunk
from wordfold.schema import limits
from wordfold.schema.errors import Busy

Futures = list[Future[Any]]

_LONGEST_QUICK = 1024  # positions to prefill: a prompt of about 500 tokens, in both lanes
_MOST_QUICK_AT_ONCE = 2  # a visitor who asks for more is a program, not a person waiting

# Costs are in a CPU's time to prefill one position. They are estimates from SmolLM2-360M.
_PASS_COST = 7  # of going through the weights once
_ROW_COST = 1.5  # a step's row also needs its logits
_MOST_ROWS_ALONE, _MOST_ROWS_SHARING = 128, 16  # about what a pass takes of a known answer
_PAUSE_COST = 10
_TWICE_AS_COSTLY_AT = 3000  # positions in the cache, for the attention to them

_MOST_SLOW_PER_QUICK = 1 / 3  # so while both wait, slow work gets up to a quarter of the time

# Decoding gets as much time as one visitor's prefill, within this limit. When a class presses Run,
# everyone's first token then comes before anyone's whole answer.
_MOST_PREFILLS_PER_DECODE = 16
_OWN_PREFILLS_PER_DECODE = 4

_MOST_IN_RESERVE = 2  # of one visitor's bulk jobs, and of their others


class Scheduler:
    def __init__(self) -> None:
        self.waiting: Futures = []
        self.running: Futures = []
        self._quick, self._slow = FairQueue(), FairQueue()
        self._owed_to_slow = 0.0
        self._passes = 0

    def add(self, future: Future[Any]) -> None:
        if future.job.is_light:
            self._start(future, "none")
            return
        visitors = [waiting.visitor for waiting in self.waiting if not waiting.cancelled]
        is_modest = visitors.count(future.visitor) < limits.RUNNING_REQUESTS
        places = limits.QUEUED_REQUESTS + (limits.SPARE_PLACES if is_modest else 0)
        if len(visitors) >= places:
            raise Busy(
                f"The queue is full ({len(visitors)} requests are waiting). Try again in a minute."
            )
        self.waiting[:] = _in_line([*self.waiting, future], self.running)

    def remove(self, future: Future[Any]) -> None:
        (self.running if future.room else self.waiting).remove(future)

    def place(self, future: Future[Any]) -> int:
        """In the queue, from 1; 0 once it has started."""
        return self.waiting.index(future) + 1 if future in self.waiting else 0

    def abandoned(self) -> Futures:
        """Claims those that were cancelled."""
        everyone = self.waiting + self.running
        return self._claim([f for f in everyone if f.cancelled and not f.in_pass])

    def admit(self) -> None:
        """Start all that fit."""
        while self.waiting:
            self.waiting[:] = _in_line(self.waiting, self.running)
            if not (start := _next_to_start(self.waiting, self.running)):
                return
            future, room = start
            self.waiting.remove(future)
            self._start(future, room)

    @property
    def spare_bytes(self) -> int:
        return limits.CACHE_BYTES - sum(future.job.cache_bytes for future in self.running)

    def foremost(self) -> Futures:
        """The running jobs that get most of the passes."""
        working = [f for f in self.running if not f.job.is_light and not f.is_blocked]
        quick, slow = quick_and_slow(working)
        return quick or slow

    def next_pass(self, threads: int = 1) -> Futures:
        """Claims one job's prefill, or a decode batch, for one of `threads` to run."""
        everyone = quick_and_slow(self.running + self.waiting)
        quick, slow = ([f for f in futures if f.room and not f.is_blocked] for futures in everyone)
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

    def next_light(self, served: Container[Hashable]) -> Future[Any] | None:
        """Claims a job that may run in the middle of another's pass."""
        for future in self.running:
            if future.job.is_light and not future.in_pass and future.visitor not in served:
                return self._claim([future])[0]
        return None

    def _start(self, future: Future[Any], room: Room) -> None:
        self.running.append(future)
        future.room = room

    def _claim(self, futures: Futures) -> Futures:
        self._passes += 1
        for future in futures:
            future.in_pass, future.last_pass = True, self._passes
        return futures


def _visitors(futures: Futures) -> int:
    return len({future.visitor for future in futures})


class FairQueue:
    """Shares passes among visitors. Prefill goes one job at a time, and all decode together."""

    def __init__(self) -> None:
        self._lead: dict[Hashable, float] = {}  # what each visitor has had beyond an equal share
        self._owed_to_decode = 0.0

    def propose(self, futures: Futures, threads: int) -> Futures:
        """The next pass for one of `threads`: one job's prefill, or a decode batch."""
        free = [future for future in futures if not future.in_pass]
        prefilling = [future for future in free if not future.is_decoding]
        decoding = sorted((f for f in free if f.is_decoding), key=lambda f: f.last_pass)
        decoding = decoding[: math.ceil(len(futures) / threads)]
        if prefilling and not (decoding and self._owed_to_decode >= cost_of(decoding)):
            return [min(prefilling, key=self._lead_after_prefill)]
        return decoding

    def charge(self, chosen: Futures, futures: Futures) -> None:
        first, cost = chosen[0], cost_of(chosen)
        if first.is_decoding:
            self._owed_to_decode = max(0, self._owed_to_decode - cost)
            return
        in_prefill = {future.visitor for future in futures if not future.is_decoding}
        self._lead = {each: self._lead.get(each, 0) - cost / len(in_prefill) for each in in_prefill}
        self._lead[first.visitor] += cost
        first.left_to_prefill = max(0, first.left_to_prefill - cost)
        if in_decode := {future.visitor for future in futures if future.is_decoding}:
            # One visitor's many requests end soonest if more of them decode together.
            sharers = _OWN_PREFILLS_PER_DECODE if in_decode <= in_prefill else len(in_prefill)
            self._owed_to_decode += cost / min(sharers, _MOST_PREFILLS_PER_DECODE)

    def _lead_after_prefill(self, future: Future[Any]) -> float:
        """So short prompts go first, each is prefilled whole, and a long one's turn does come."""
        return self._lead.get(future.visitor, 0) + future.left_to_prefill


def _in_line(waiting: Futures, running: Futures) -> Futures:
    """Everyone's first goes before anyone's second."""
    so_far, rounds = Counter(future.visitor for future in running), {}
    for future in waiting:
        so_far[future.visitor] += 1
        rounds[future] = so_far[future.visitor]
    return sorted(waiting, key=rounds.__getitem__)


def _next_to_start(line: Futures, running: Futures) -> tuple[Future[Any], Room] | None:
    """The main room goes strictly in turn, so that a large job's turn comes.

    Small jobs that would wait behind it may use the reserve.
    """
    main = [future for future in running if future.room == "main"]
    # A sole one starts however large it is, or it would wait for ever.
    if not main or _fits(line[0], main, limits.CACHE_BYTES):
        return line[0], "main"
    reserve = [future for future in running if future.room == "reserve"]
    return next(((f, "reserve") for f in line if _may_use_the_reserve(f, reserve)), None)


def _may_use_the_reserve(future: Future[Any], reserve: Futures) -> bool:
    """No one job can take more than half of it, and nor can all the bulk work."""
    job, half = future.job, limits.RESERVE_CACHE_BYTES // 2
    alike = sum(f.visitor == future.visitor and f.job.is_bulk == job.is_bulk for f in reserve)
    if job.cache_bytes > half or alike >= _MOST_IN_RESERVE:
        return False
    return _fits(future, reserve, half if job.is_bulk else limits.RESERVE_CACHE_BYTES)


def _fits(future: Future[Any], room: Futures, most_bytes: int) -> bool:
    needed = sum(each.job.cache_bytes for each in (future, *room))
    return needed <= most_bytes and len(room) < limits.RUNNING_REQUESTS


def quick_and_slow(futures: Sequence[Future[Any]]) -> tuple[Futures, Futures]:
    """Each in the order given."""
    wanted = (f for f in futures if not f.cancelled)
    at_once = Counter(f.visitor for f in wanted if _is_short(f) and not f.job.is_light)
    quick: Futures = []
    slow: Futures = []
    for future in futures:
        is_one_of_few = at_once[future.visitor] <= _MOST_QUICK_AT_ONCE
        is_quick = future.job.is_light or (_is_short(future) and is_one_of_few)
        (quick if is_quick else slow).append(future)
    return quick, slow


def _is_short(future: Future[Any]) -> bool:
    return future.job.positions <= _LONGEST_QUICK and not future.job.is_bulk


def cost_of(futures: Futures) -> float:
    """Of the one pass that does what they ask for next."""
    most_rows = _MOST_ROWS_ALONE if len(futures) == 1 else _MOST_ROWS_SHARING
    return _PASS_COST + sum(_own_cost(future.work, most_rows) for future in futures)


def _own_cost(work: Work, most_rows: int) -> float:
    if isinstance(work, Chunk):
        parts: list[tuple[int, float]] = [(c.length, count) for c, count in work.caches.items()]
    elif isinstance(work, list):
        parts = [(step.start, _ROW_COST * min(step.expected_tokens, most_rows)) for step in work]
    else:
        return _PAUSE_COST
    return sum(cost * (1 + length / _TWICE_AS_COSTLY_AT) for length, cost in parts)
