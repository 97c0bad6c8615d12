"""Who goes next, with jobs that need no model."""

import pytest

from wordfold.base import limits
from wordfold.engine.jobs import Job
from wordfold.engine.scheduler import Scheduler
from wordfold.engine.ticket import Ticket
from wordfold.model.passes import Chunk

STEPS = []


class Sized(Job):
    def __init__(self, positions, cache_bytes):
        self.positions, self.cache_bytes = positions, cache_bytes

    def run(self):
        yield from ()


def chunk(positions):
    return Chunk(None, range(positions), range(positions))


@pytest.fixture
def scheduler():
    return Scheduler()


@pytest.fixture
def queue(scheduler):
    def add(positions=0, cache_bytes=1):
        ticket = Ticket(Sized(positions, cache_bytes))
        scheduler.add(ticket)
        return ticket

    return add


@pytest.fixture
def start(scheduler, queue):
    def admit(work, positions=0):
        ticket = queue(positions)
        assert scheduler.admit() is ticket
        ticket.work = work
        return ticket

    return admit


def test_only_a_job_without_a_cache_jumps_the_queue(scheduler, queue):
    sizes = (limits.CACHE_BYTES - 1, 2 * limits.CACHE_BYTES, 1, 0)
    first, huge, small, cacheless = (queue(cache_bytes=size) for size in sizes)
    assert [scheduler.admit() for _ in range(3)] == [first, cacheless, None]
    scheduler.remove(first)
    scheduler.remove(cacheless)
    assert [scheduler.admit(), scheduler.admit(), scheduler.place(small)] == [huge, None, 1]


def test_a_short_prompt_is_read_first_unless_a_long_one_has_waited(scheduler, start):
    long, short = start(chunk(64), positions=4000), start(chunk(10), positions=10)
    assert scheduler.next_pass() == [short]
    long.submitted -= 60
    assert scheduler.next_pass() == [long]


def test_answers_move_between_a_long_prompts_chunks(scheduler, start):
    reading, one, other = start(chunk(64)), start(STEPS), start(STEPS)
    assert [scheduler.next_pass() for _ in range(6)] == 2 * [[reading], [reading], [one, other]]


def test_two_threads_take_half_each_and_the_longest_idle_first(scheduler, start):
    tickets = [start(STEPS) for _ in range(4)]
    tickets[0].last_pass = 1
    assert scheduler.next_pass(threads=2) == tickets[1:3]
    tickets[1].in_pass = tickets[2].in_pass = True
    assert scheduler.next_pass(threads=2) == [tickets[3], tickets[0]]
