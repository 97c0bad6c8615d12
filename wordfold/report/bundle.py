"""The views' markup, styles, scripts and recorded data. Every kind of page is built from these."""

import json
from typing import Any

from plotly.offline import get_plotlyjs

from wordfold.base.paths import ASSETS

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
