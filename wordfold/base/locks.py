"""Keeps two runs from writing to one place."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from wordfold.base.errors import Refusal


@contextmanager
def sole_writer(out: Path | None) -> Iterator[None]:
    """The lock is the system's, which frees it when its process ends, however that ends."""
    if out is None:
        yield
        return
    place = out.resolve()
    lock = FileLock(place.with_name(f".{place.name}.lock"), blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise Refusal(f"Another run is writing {out}. Wait, or choose another --out.") from None
    try:
        yield
    finally:
        with suppress(OSError):  # on Windows, releasing removes it
            Path(lock.lock_file).unlink()
        lock.release()
