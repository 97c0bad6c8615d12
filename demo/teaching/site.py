"""The recorded examples and the lesson: for the live page, a static site and the guide."""

import json
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from wordfold.io.results import shipped_evaluations
from wordfold.io.storage import ASSETS, write_atomically
from wordfold.report import bundle
from wordfold.report.export import whole_page

from .captions import caption_of
from .lesson import build_lesson
from .preview import PICTURE, preview_tags, published_file, space_card

_CARD_FIELDS = """sdk: static
app_file: index.html
short_description: What a model loses when its prompt is folded
"""

GUIDE = Path(__file__).parents[2] / "docs" / "teaching.md"
_HEAD = "| Step | The question | The answer |\n|---|---|---|\n"


@cache
def recorded() -> dict[str, Any]:
    examples = _captioned(ASSETS / "examples")
    return {
        "examples": examples,
        "baseExamples": _captioned(ASSETS / "examples" / "base"),
        "questions": _questions(examples),
        "lesson": build_lesson(examples),
        "evaluations": shipped_evaluations(),
    }


def _questions(examples: list[Any]) -> list[dict[str, str]]:
    """Lists each question that was recorded about a document, once."""
    questions = []
    for example in examples:
        result = example["result"]
        asked = {name: result["settings"][name] for name in ("document", "expected")}
        asked["prompt"] = result["prompt"]
        if asked["document"] and asked not in questions:
            questions.append(asked)
    return questions


def _captioned(folder: Path) -> list[Any]:
    examples = [json.loads(path.read_bytes()) for path in sorted(folder.glob("*.json"))]
    return [example | {"caption": caption_of(example)} for example in examples]


def export_site(folder: Path, url: str | None = None) -> Iterator[Path]:
    """Writes the page, its picture and a Space's card. `url` is where they will be published."""
    tags = preview_tags(published_file(url, PICTURE.name) if url else PICTURE.name)
    chats = {**recorded(), "baseExamples": ()}  # the site has no model to choose
    page = whole_page(bundle.markup("teach/site/site.html"), "teach/site/site.js", chats, tags)
    write_atomically(folder / "index.html", page)
    yield folder / "index.html"
    write_atomically(folder / PICTURE.name, PICTURE.read_bytes())
    yield folder / PICTURE.name
    card = folder / "README.md"
    if not card.exists() or _is_unedited(card):
        write_atomically(card, space_card(_CARD_FIELDS, PICTURE.name, url))
        yield card


def _is_unedited(card: Path) -> bool:
    """Says whether the card is as we wrote it, for whichever address."""
    without_address = re.sub(rb"thumbnail: .*/preview\.png\n", b"", card.read_bytes())
    return without_address == space_card(_CARD_FIELDS, PICTURE.name, None).encode()


def answer_key() -> str:
    return _HEAD + "".join(
        f"| {number}. {step['title']} | {step['ask']} | {step['options'][step['right']]} |\n"
        for number, step in enumerate(recorded()["lesson"], 1)
    )


def write_answer_key() -> None:
    table = re.compile(re.escape(_HEAD) + r"(\|.*\n)*")
    write_atomically(GUIDE, table.sub(lambda _: answer_key(), GUIDE.read_text("utf-8")))
