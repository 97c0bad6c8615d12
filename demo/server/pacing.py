"""Holds refusals back when they come in a flood, so that they can't take the model's time.

However cheap a refusal is, a caller who sends the next request at once can fill a core with them.
"""

import threading
import time
from contextlib import closing

from demo.server.operations import Stream

_REST_PER_WORK = 15  # refusing gets about a fifteenth of one core
_GRACE_S = 2  # of rest that may be owed before anyone waits
_MOST_COUNTED_S = 0.5  # of one refusal; beyond that it was probably waiting
_MOST_WAIT_PER_WORK = 300  # so that a typo doesn't wait behind someone's megabytes
_LONGEST_WAIT_S = 30
_HEARTBEAT_S = 0.2


class Pacing:
    def __init__(self) -> None:
        self._rested_at = 0.0
        self._lock = threading.Lock()

    def wait_after(self, work: float) -> float:
        """Seconds to hold a refusal that took this many."""
        now, work = time.monotonic(), min(work, _MOST_COUNTED_S)
        with self._lock:
            owed = min(max(0, self._rested_at - now), _LONGEST_WAIT_S)
            self._rested_at = now + owed + _REST_PER_WORK * work
        return min(max(0, owed - _GRACE_S), _MOST_WAIT_PER_WORK * work)


def paced(stream: Stream, pacing: Pacing) -> Stream:
    """For Gradio's events, whose refusals are messages and not statuses."""
    with closing(stream):
        began = time.monotonic()
        for message in stream:
            if message and "error" in message:
                until = time.monotonic() + pacing.wait_after(time.monotonic() - began)
                while (left := until - time.monotonic()) > 0:
                    time.sleep(min(left, _HEARTBEAT_S))
                    yield None
            yield message
            began = time.monotonic()
