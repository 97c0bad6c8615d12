"""Writes a folder that can be uploaded as a Gradio Space as it is."""

import re
import shutil
from importlib import metadata
from pathlib import Path

import wordfold
from wordfold.io.storage import ASSETS, writing
from wordfold.schema.errors import Refusal
from wordfold.schema.options import DEFAULT_MODEL

from .teaching.preview import PICTURE, is_space, space_card

# ZeroGPU takes only the versions that it lists, and a CPU has no use for gigabytes of CUDA.
PYTHON = "3.12.12"
TORCH = {
    "zerogpu": "torch==2.11.0",
    "cpu": "--extra-index-url https://download.pytorch.org/whl/cpu\ntorch==2.13.0+cpu",
    "gpu": "torch==2.13.0",
}
_CARD_FIELDS = """emoji: 🪗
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
"""
_APP = """import sys

from wordfold import main

# The list takes any flag of `wordfold serve`, such as --model.
sys.exit(main(["serve", *sys.argv[1:]]))
"""


def export_space(folder: Path, hardware: str, url: str | None = None) -> Path:
    if url and not is_space(url):
        raise Refusal("A Space's --url must read https://huggingface.co/spaces/YOUR-NAME/ITS-NAME.")
    if folder.exists() and any(folder.iterdir()):
        raise Refusal(f"{folder} is not empty and is never overwritten: choose another folder.")
    sources = {
        "wordfold": Path(wordfold.__file__).parent,
        "demo": Path(__file__).parent,
        "assets": ASSETS,
    }
    if any(folder.resolve().is_relative_to(source.resolve()) for source in sources.values()):
        raise Refusal(f"{folder} is inside what would be copied to it: choose another folder.")
    gradio = metadata.version("gradio")
    fields = _CARD_FIELDS.format(gradio=gradio, python=PYTHON, model=DEFAULT_MODEL)
    written = {
        "README.md": space_card(fields, f"assets/{PICTURE.name}", url),
        "app.py": _APP,
        "requirements.txt": _requirements(hardware),
        "LICENSE": _licence(),
    }
    made = [folder / name for name in (*sources, *written)]
    try:
        with writing(folder):
            for name, source in sources.items():
                _copy(source, folder / name)
            for name, text in written.items():
                (folder / name).write_text(text, encoding="utf-8")
    except BaseException:
        for path in made:  # or the same command would find the folder taken
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
        raise
    return folder


def _copy(source: Path, target: Path) -> None:
    """copytree would go on after a full disk, and then report every file."""
    target.mkdir(parents=True)
    for path in source.iterdir():
        # In an installed copy, the assets and the demo lie inside the package too.
        if path.name not in ("__pycache__", "assets", "demo") and not path.name.startswith("."):
            (_copy if path.is_dir() else shutil.copyfile)(path, target / path.name)


def _licence() -> str:
    files = metadata.files("wordfold") or []
    return next(file for file in files if file.name == "LICENSE").read_text()


def _requirements(hardware: str) -> str:
    """The versions that are installed here, except of what Gradio needs too.

    A Space installs these together with gradio[oauth,mcp], whose extras have pins of their own.
    """
    gradios = {_name(line) for line in metadata.requires("gradio") or []}
    needed = [line for line in metadata.requires("wordfold") or [] if "extra ==" not in line]
    lines = [
        line if name in gradios else f"{name}=={metadata.version(name)}"
        for line in needed
        if (name := _name(line)) not in ("torch", "gradio")
    ]
    return "\n".join([TORCH[hardware], *lines, ""])


def _name(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0].lower().replace("_", "-")
