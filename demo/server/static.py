"""What every visitor is sent alike: compressed once, and named so that a browser may keep it."""

import gzip
import hashlib
import json
from functools import cache
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from wordfold.report.plotly_js import plotly_js

from ..teaching.site import recorded

_FOR_GOOD = "public, max-age=31536000, immutable"
_VERSION_DIGITS = 12


@cache
def _files() -> dict[str, bytes]:
    texts = {"plotly.js": plotly_js()}
    for name, data in (("first", _one_press_away()), ("recorded", recorded())):
        texts[f"{name}.json"] = json.dumps(data, separators=(",", ":"))
    return {name: text.encode() for name, text in texts.items()}


def _one_press_away() -> dict[str, Any]:
    """Returns the opening example, with its other questions and its other folds."""
    examples = recorded()["examples"]
    opening = examples[0]["result"]

    def is_near(result: dict[str, Any]) -> bool:
        settings = result["settings"]
        if settings["document"] != opening["settings"]["document"]:
            return False
        return bool(
            settings["fold"] == opening["settings"]["fold"] or result["prompt"] == opening["prompt"]
        )

    return {"examples": [each for each in examples if is_near(each["result"])]}


@cache
def folder() -> str:
    """Relative, to work behind a prefix. It changes with any of the files."""
    digest = hashlib.sha256(b"".join(_files().values())).hexdigest()
    return f"page/static/{digest[:_VERSION_DIGITS]}"


@cache
def _compressed(name: str) -> bytes:
    return gzip.compress(_files()[name])


def _send(request: Request) -> Response:
    name = request.path_params["name"]
    if name not in _files():
        return Response(status_code=404)
    kind = "application/json" if name.endswith(".json") else "text/javascript"
    is_current = folder().endswith(f"/{request.path_params['version']}")
    headers = {"Cache-Control": _FOR_GOOD if is_current else "no-store", "Vary": "Accept-Encoding"}
    if "gzip" not in request.headers.get("Accept-Encoding", ""):
        return Response(_files()[name], 200, headers, kind)
    return Response(_compressed(name), 200, headers | {"Content-Encoding": "gzip"}, kind)


ROUTE = Route("/page/static/{version}/{name}", _send)
