"""Makes .venv and installs Wordfold in it, with a torch that suits this machine."""

from __future__ import annotations  # so that an old Python gets as far as the message

import argparse
import platform
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
_OLDEST_PYTHON = (3, 11)
_CPU_WHEELS = "https://download.pytorch.org/whl/cpu"


def obstacle() -> str | None:
    if sys.version_info < _OLDEST_PYTHON:
        return f"Wordfold needs Python 3.11 or later, and this is {platform.python_version()}."
    if platform.system() == "Darwin" and platform.machine() != "arm64":
        return (
            "Wordfold needs torch 2.8 or later, and there is none for Intel Macs. If this Mac has "
            "Apple silicon, this Python is an Intel one: install an arm64 Python. If not, open "
            "a Wordfold that runs on another machine in your browser."
        )
    return None


def would_pull_cuda_in_vain() -> bool:
    """Only on Linux does the usual torch bring CUDA, which takes several gigabytes."""
    return platform.system() == "Linux" and not shutil.which("nvidia-smi")


def pip_install(*arguments: str, silently: bool = False) -> bool:
    python = ROOT / ".venv" / ("Scripts" if platform.system() == "Windows" else "bin") / "python"
    command = [str(python), "-m", "pip", "install", "--quiet", *arguments]
    return subprocess.run(command, cwd=ROOT, capture_output=silently).returncode == 0


def install_cpu_torch() -> bool:
    pins = (ROOT / "constraints.txt").read_text().splitlines()
    [pin] = (line.split(";")[0] for line in pins if line.startswith("torch=="))
    is_at_hand = pip_install("--no-deps", "--no-index", pin, silently=True)
    return is_at_hand or pip_install("--no-deps", f"{pin}+cpu", "--index-url", _CPU_WHEELS)


def main(arguments: list[str] | None = None) -> str | None:
    """What went wrong, if anything did."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cuda", action="store_true", help="start anew, with the usual torch")
    wants_cuda = parser.parse_args(arguments).cuda
    if why := obstacle():
        return why
    venv.create(
        ROOT / ".venv", clear=wants_cuda, with_pip=True, symlinks=platform.system() != "Windows"
    )
    if would_pull_cuda_in_vain() and not wants_cuda and not install_cpu_torch():
        return "The CPU build of torch couldn't be had. --cuda takes the usual one, of several GB."
    if not pip_install("--constraint", "constraints.txt", "--editable", "."):
        return "Wordfold was not installed: pip says why above."
    return None


if __name__ == "__main__":
    sys.exit(main())
