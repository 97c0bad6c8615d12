"""Values that hold in a `with` block, and in the threads and tasks that are started from it.

A context variable does that for asyncio's tasks, but before Python 3.14 a thread never inherits
one. So `Thread.start` and `ThreadPoolExecutor.submit` are wrapped to pass it on. Where nothing is
held, they do just what they did.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from threading import Thread
from typing import Any

_held = ContextVar[tuple[Any, ...]]("the values of the enclosing blocks", default=())
_start = Thread.start
_submit = ThreadPoolExecutor.submit


def held() -> tuple[Any, ...]:
    """Returns the values that hold in the running thread, the innermost last."""
    return _held.get()


@contextmanager
def holding(value: Any) -> Iterator[None]:
    _held.set((*held(), value))
    try:
        yield
    finally:
        # A generator's block may end in another context than it began in, so `reset` won't do.
        _held.set(tuple(other for other in held() if other is not value))


def _run_with(values: tuple[Any, ...], work: Callable[..., Any], /, *args: Any, **kw: Any) -> Any:
    before = held()
    _held.set(values)
    try:
        return work(*args, **kw)
    finally:
        _held.set(before)


def _start_thread(thread: Thread) -> None:
    if values := held():
        run = thread.run

        def run_once() -> None:
            del thread.run  # or the finished thread would keep the values alive
            _run_with(values, run)

        thread.run = run_once  # type: ignore[method-assign]
    _start(thread)


def _submit_task(pool: ThreadPoolExecutor, work: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not (values := held()):
        return _submit(pool, work, *args, **kwargs)
    task = partial(_run_with, values, work)
    # A worker that this starts will serve others too, so only the task inherits.
    return _run_with((), _submit, pool, task, *args, **kwargs)


Thread.start = _start_thread  # type: ignore[assignment]
ThreadPoolExecutor.submit = _submit_task  # type: ignore[assignment]
