"""Runs `math_script.py` in a process of its own, which starts with the first formula.

sympy is slow to import, and can't be stopped within 9^9^9^9. math-verify's own timeouts are
signals, which only a main thread can use.
"""

import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

_SCRIPT = Path(__file__).with_name("math_script.py")
_LONGEST_WAIT_S = 20  # behind other visitors' formulas

Formulas = tuple[str, ...]


class _MathProcess:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, references: Formulas, formulas: Formulas) -> list[bool | None]:
        if not self._lock.acquire(timeout=_LONGEST_WAIT_S):
            raise TimeoutError
        try:
            return self._exchange(json.dumps([references, formulas])) or [None] * len(formulas)
        finally:
            self._lock.release()

    def _exchange(self, request: str) -> list[bool | None] | None:
        """Returns the script's reply, or None if it ran out of time and ended itself."""
        process = self._process or subprocess.Popen(
            [sys.executable, "-P", str(_SCRIPT)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        assert process.stdin and process.stdout
        self._process = None  # until it has replied, so that no later request gets this reply
        with suppress(OSError):
            process.stdin.write(request.encode() + b"\n")
            process.stdin.flush()
            if reply := process.stdout.readline():
                self._process = process
                return json.loads(reply)
        with suppress(OSError), process:
            process.kill()
        return None


def are_equal(references: Formulas, formulas: Formulas) -> list[bool | None]:
    """Returns for each formula whether it equals any reference, or None if that is not known."""
    try:
        return _remembered(references, formulas)
    except TimeoutError:
        return [None] * len(formulas)


@lru_cache(maxsize=1024)
def _remembered(references: Formulas, formulas: Formulas) -> list[bool | None]:
    return _process_of(os.getpid()).ask(references, formulas)


@cache
def _process_of(pid: int) -> _MathProcess:
    """A forked process, such as ZeroGPU's, must not share its parent's pipes."""
    return _MathProcess()
