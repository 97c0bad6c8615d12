"""The recorded examples and the lesson, for the live page and as a static site."""

import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from demo.teaching.captions import caption_of
from demo.teaching.lesson import build_lesson
from wordfold.base.paths import ASSETS
from wordfold.base.storage import write_atomically
from wordfold.files.evaluations import shipped_evaluations
from wordfold.report import bundle
from wordfold.report.export import whole_page

_SPACE_CARD = """---
title: Wordfold
sdk: static
app_file: index.html
short_description: What a model loses when its prompt is folded
---

Wordfold's recorded examples and its lesson, as one static page.
"""


@cache
def recorded() -> dict[str, Any]:
    examples = _captioned(ASSETS / "examples")
    return {
        "examples": examples,
        "baseExamples": _captioned(ASSETS / "examples" / "base"),
        "lesson": build_lesson(examples),
        "evaluations": shipped_evaluations(),
    }


def _captioned(folder: Path) -> list[Any]:
    examples = [json.loads(path.read_bytes()) for path in sorted(folder.glob("*.json"))]
    return [example | {"caption": caption_of(example)} for example in examples]


def export_site(folder: Path) -> Iterator[Path]:
    chats = {**recorded(), "baseExamples": ()}  # the site has no model to choose
    page = whole_page(bundle.markup("teach/site/site.html"), "teach/site/site.js", chats)
    write_atomically(folder / "index.html", page)
    yield folder / "index.html"
    if not (folder / "README.md").exists():
        write_atomically(folder / "README.md", _SPACE_CARD)
        yield folder / "README.md"
