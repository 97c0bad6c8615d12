"""The views' markup, styles and recorded data. Every kind of page is built from these."""

import json
import posixpath
import re
from typing import Any

from plotly.offline import get_plotlyjs

from wordfold.base.paths import ASSETS

WEB = ASSETS / "web"
# A folder's styles may override those of the folders before it.
_FOLDERS = ("lib", "views", "teach", "live")
_INCLUDE = re.compile(r"<!-- include (\S+) -->")


def markup(name: str) -> str:
    """A file under `assets/web`, with the files that it includes in place."""
    folder = posixpath.dirname(name)
    text = (WEB / name).read_text("utf-8")
    return _INCLUDE.sub(lambda found: markup(posixpath.join(folder, found[1])).strip(), text)


def styles() -> str:
    sheets = [sheet for folder in _FOLDERS for sheet in sorted((WEB / folder).rglob("*.css"))]
    return "\n".join(sheet.read_text("utf-8") for sheet in sheets)


def plotly() -> str:
    return str(get_plotlyjs())


def inert_json(value: Any) -> str:
    """JSON that can't end a script element or open a tag."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")
