"""kvpress as a contestant. It runs in the Python that WORDFOLD_KVPRESS_PYTHON names."""

import json
import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from wordfold.schema.errors import WordfoldError

ABSENT = {"kvpress": "WORDFOLD_KVPRESS_PYTHON names no Python that has it"}
Timed = Callable[..., float]  # is given the name of a method of the script's, and its arguments


@contextmanager
def kvpress(folder: Path, dtype: str) -> Iterator[Timed | None]:
    python = os.environ.get("WORDFOLD_KVPRESS_PYTHON")
    if not python:
        yield None
        return
    script = Path(__file__).with_name("kvpress_script.py")
    command = [python, "-P", str(script), str(folder), dtype]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as child:

        def timed(*call: object) -> float:
            assert child.stdin and child.stdout
            print(json.dumps(call), file=child.stdin, flush=True)
            if not (seconds := child.stdout.readline()):
                raise WordfoldError("kvpress failed. Its error stands above.")
            return float(seconds)

        timed("forget")  # so that it has loaded before anything is timed beside it
        yield timed
