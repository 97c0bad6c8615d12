"""A checkout of Wordfold, this one or an earlier release, run in processes of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from wordfold.base.errors import Refusal, WordfoldError
from wordfold.schema.options import ModelOptions

# Every release has these names.
_COMPARING = """
import json, sys, time
from demo import Wordfold
from demo.lab.bench.workload import never_stop

model = Wordfold(sys.argv[1], device=sys.argv[2], precision=sys.argv[3])
for line in sys.stdin:
    asked = json.loads(line)
    if asked["endless"]:
        never_stop(model._service.folding.model)
    start = time.perf_counter()
    result = model.compare(asked["prompt"], **asked["settings"])
    print(json.dumps([time.perf_counter() - start, result]), flush=True)
"""


class Release:
    def __init__(self, folder: Path, options: ModelOptions) -> None:
        if not (folder / "demo" / "cli.py").exists():
            raise Refusal(f"{folder} is not a checkout of Wordfold.")
        self._options = options
        self._environment = os.environ | {"PYTHONPATH": str(folder.resolve())}

    def __enter__(self) -> "Release":
        """Loads the model, for `compare`."""
        chosen, pipe = self._options, subprocess.PIPE
        arguments = [chosen.model, chosen.device, chosen.precision]
        command = [sys.executable, "-P", "-c", _COMPARING, *arguments]
        self._child = subprocess.Popen(command, env=self._environment, stdin=pipe, stdout=pipe)
        return self

    def __exit__(self, *_: object) -> None:
        self._child.communicate()

    def compare(self, prompt: object, settings: object, endless: bool) -> tuple[float, Any]:
        """Its seconds and its result. Once `endless`, the model never ends an answer again."""
        assert self._child.stdin and self._child.stdout
        asked = {"prompt": prompt, "settings": settings, "endless": endless}
        self._child.stdin.write(json.dumps(asked).encode() + b"\n")
        self._child.stdin.flush()
        if not (line := self._child.stdout.readline()):
            raise WordfoldError("A release failed to make a comparison; its error is above.")
        seconds, result = json.loads(line)
        return seconds, result

    def groups(self, prompt: str) -> None:
        """`wordfold groups`, from the start of Python to its end."""
        flags = ["--model", self._options.model, "--device", self._options.device]
        command = [sys.executable, "-P", "-m", "demo.cli", "groups", prompt, *flags]
        done = subprocess.run(command, env=self._environment, capture_output=True, text=True)
        if done.returncode:
            raise WordfoldError(f"A release failed to make groups: {done.stderr.strip()[-200:]}")
