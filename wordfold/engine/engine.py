"""One loop that batches every visitor's rows. Jobs join and leave between passes."""

import atexit
import threading
import time
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import torch

from wordfold.engine.job import Future, Job, Routine, T
from wordfold.engine.runner import Outcome, explained, run_pass
from wordfold.engine.scheduler import Scheduler
from wordfold.kernels.device import release_free_memory
from wordfold.kernels.threads import on_each_core
from wordfold.schema.errors import WordfoldError

CROWD = 8  # jobs, from which two cores do more with a pass each than with one between them
_IDLE_S = 1  # after which the thread ends; the next job starts it again
_RELEASE_EVERY_S = 1


class Engine:
    """Unthreaded, whoever waits on a future drives the loop, as a forked GPU worker must."""

    def __init__(
        self,
        threaded: bool = True,
        two_cores: bool = False,
        shrink_to: Callable[[int], None] = lambda spare_bytes: None,
    ) -> None:
        """Before each pass, `shrink_to` is told how much cache the running jobs leave spare."""
        self._threaded, self._two_cores, self._shrink_to = threaded, two_cores, shrink_to
        self._next_release = 0.0
        self._scheduler = Scheduler()
        self.waiting, self.running = self._scheduler.waiting, self._scheduler.running
        self._changed = threading.Condition()  # guards the scheduler, and is never held for long
        self._turn = threading.Lock()  # passes may overlap, but the jobs' own code never does
        self._closed = False
        self._thread: threading.Thread | None = None

    def submit(self, job: Job[T], visitor: Hashable = None) -> Future[T]:
        future = Future(job, visitor, drive=None if self._threaded else self.tick)
        with self._changed:
            self._scheduler.add(future)
            self._changed.notify()
            if self._threaded and not self._thread:
                self._thread = threading.Thread(target=self._loop, name="engine", daemon=True)
                self._thread.start()
                atexit.register(self.close)  # torch aborts if Python exits in mid-product
        return future

    def place(self, future: Future[Any]) -> int:
        """In the queue, from 1; 0 once it has started."""
        with self._changed:
            return self._scheduler.place(future)

    def close(self) -> None:
        with self._changed:
            self._closed, thread = True, self._thread
            self._changed.notify()
        if thread:
            thread.join()
        for future in self.waiting + self.running:
            self._finish(future, WordfoldError("Wordfold is shutting down."))

    @torch.inference_mode()
    def tick(self, threads: int = 1) -> None:
        """One forward pass at most, by one of the `threads` that are ticking."""
        with self._turn:
            futures = self._schedule(threads)
        if not futures:
            return
        outcomes = run_pass(futures, threads, partial(self._give_way, set()))
        with self._turn:
            for future, outcome in zip(futures, outcomes, strict=True):
                self._resume(future, outcome)

    def _loop(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._has_jobs() or self._closed, _IDLE_S)
                if self._closed or not self._has_jobs():
                    self._thread = None
                    atexit.unregister(self.close)
                    break
            if self._is_crowded():
                on_each_core(lambda: self.tick(threads=2), self._is_crowded)
            else:
                self.tick()
        release_free_memory()

    def _has_jobs(self) -> bool:
        return bool(self.waiting or self.running)

    def _is_crowded(self) -> bool:
        with self._changed:
            return self._two_cores and len(self._scheduler.foremost()) >= CROWD and not self._closed

    def _schedule(self, threads: int) -> list[Future[Any]]:
        """Drop and admit jobs, then claim those of the next pass."""
        with self._changed:
            abandoned = self._scheduler.abandoned()
        for future in abandoned:
            self._finish(future, WordfoldError("Stopped."))
        self._release_in_a_crowd()
        with self._changed:
            self._scheduler.admit()
            self._shrink_to(self._scheduler.spare_bytes)
            return self._scheduler.next_pass(threads)

    def _release_in_a_crowd(self) -> None:
        """Hands freed caches back to the system now and then, or a class's would pile up."""
        if len(self.running) >= CROWD and time.monotonic() >= self._next_release:
            self._next_release = time.monotonic() + _RELEASE_EVERY_S
            release_free_memory()

    def _give_way(self, served: set[Hashable]) -> None:
        """Groups follow typing even in the middle of a pass, once for each visitor."""
        with self._changed:
            future = self._scheduler.next_light(served)
        if future:
            served.add(future.visitor)
            with self._turn:
                self._resume(future, None)

    def _resume(self, future: Future[Any], outcome: Outcome) -> None:
        """Run the job's own code, up to the next work that it asks for."""
        if isinstance(outcome, WordfoldError):
            self._finish(future, outcome)
            return
        try:
            future.work = future.routine.send(outcome)
        except StopIteration as done:
            self._finish(future, done.value)
        except Exception as error:
            self._finish(future, explained(error))
        future.in_pass = False

    def _finish(self, future: Future[T], outcome: T | WordfoldError) -> None:
        future.routine.close()
        future.work, future.outcome = None, outcome
        with self._changed:
            self._scheduler.remove(future)
        future.finished.set()


def run_alone(routine: Routine[T]) -> T:
    """On this thread, outside any service."""

    class Alone(Job[Any]):
        cache_bytes = 1  # so that its passes are not taken for a light job's

        def run(self) -> Routine[Any]:
            return routine

    return Engine(threaded=False).submit(Alone()).result()
