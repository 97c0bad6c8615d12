"""Writes a folder that can be uploaded as a Gradio Space as it is."""

import re
import shutil
from importlib import metadata
from pathlib import Path

import wordfold
from wordfold.base.errors import Refusal
from wordfold.base.paths import ASSETS
from wordfold.schema.options import DEFAULT_MODEL

# ZeroGPU takes only the versions that it lists, and a CPU has no use for gigabytes of CUDA.
PYTHON = "3.12.12"
TORCH = {
    "zerogpu": "torch==2.11.0",
    "cpu": "--extra-index-url https://download.pytorch.org/whl/cpu\ntorch==2.13.0+cpu",
    "gpu": "torch==2.13.0",
}
_CARD = """---
title: Wordfold
emoji: 🪗
colorFrom: blue
colorTo: yellow
sdk: gradio
sdk_version: {gradio}
python_version: "{python}"
app_file: app.py
license: apache-2.0
short_description: What a model loses when its prompt's tokens are folded
models:
  - {model}
---

See, and teach, what a language model does when its prompt's tokens are merged into groups.
"""
_APP = """import sys

from demo.cli import main

# The list takes any flag of `wordfold serve`, such as --model.
sys.exit(main(["serve", *sys.argv[1:]]))
"""


def export_space(folder: Path, hardware: str) -> Path:
    if folder.exists() and any(folder.iterdir()):
        raise Refusal(f"{folder} is not empty and is never overwritten: choose another folder.")
    sources = {
        "wordfold": Path(wordfold.__file__).parent,
        "demo": Path(__file__).parent,
        "assets": ASSETS,
    }
    if any(folder.resolve().is_relative_to(source.resolve()) for source in sources.values()):
        raise Refusal(f"{folder} is inside what would be copied to it: choose another folder.")
    # In an installed copy, the assets lie inside the package too.
    unwanted = shutil.ignore_patterns("__pycache__", ".*", "assets")
    for name, source in sources.items():
        shutil.copytree(source, folder / name, ignore=unwanted)
    card = _CARD.format(gradio=metadata.version("gradio"), python=PYTHON, model=DEFAULT_MODEL)
    written = {
        "README.md": card,
        "app.py": _APP,
        "requirements.txt": _requirements(hardware),
        "LICENSE": _licence(),
    }
    for name, text in written.items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def _licence() -> str:
    files = metadata.files("wordfold") or []
    return next(file for file in files if file.name == "LICENSE").read_text()


def _requirements(hardware: str) -> str:
    """The versions that are installed here. The Space installs Gradio itself, from the card."""
    needed = [line for line in metadata.requires("wordfold") or [] if "extra ==" not in line]
    names = [re.split(r"[^\w.-]", line)[0] for line in needed]
    pins = [
        f"{name}=={metadata.version(name)}" for name in names if name not in ("torch", "gradio")
    ]
    return "\n".join([TORCH[hardware], *pins, ""])
