"""The views' markup, styles, scripts and recorded data. Every kind of page is built from these."""

import json
from functools import cache
from typing import Any

from plotly.offline import get_plotlyjs

from demo.paths import ASSETS
from demo.ui.lesson import build_lesson

_WEB = ASSETS / "web"
# In order: a script may use what the ones before it define.
_VIEWS = ("groups", "heatmap", "answers", "entropy", "branches", "sweep")
VIEWER = ("dom", "plots", *_VIEWS, "figures", "viewer")
SITE = (*VIEWER, "lesson", "gallery")
LIVE = (*SITE, "channels", "files", "request", "live")


def markup(name: str) -> str:
    return (_WEB / f"{name}.html").read_text("utf-8")


def styles() -> str:
    return (_WEB / "wordfold.css").read_text("utf-8")


def script(parts: tuple[str, ...]) -> str:
    body = "\n".join((_WEB / "js" / f"{part}.js").read_text("utf-8") for part in parts)
    return f'(() => {{\n"use strict";\nconst wordfold = (window.wordfold = {{}});\n{body}\n}})();'


def plotly() -> str:
    return str(get_plotlyjs())


def inert_json(value: Any) -> str:
    """JSON that can't end a script element or open a tag."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


def evaluations() -> list[dict[str, Any]]:
    return [json.loads(path.read_bytes()) for path in sorted(ASSETS.glob("evaluation/*.json"))]


@cache
def recorded() -> dict[str, Any]:
    examples = [json.loads(path.read_bytes()) for path in sorted(ASSETS.glob("examples/*.json"))]
    return {"examples": examples, "lesson": build_lesson(examples), "evaluations": evaluations()}
