"""Amends the HTML that Gradio serves first, which no option of Gradio's can change."""

import html
import re

from gradio.route_utils import get_root_url
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import FileResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..teaching.preview import PICTURE, TITLE, preview_tags

PICTURE_ROUTE = Route(f"/{PICTURE.name}", lambda _: FileResponse(PICTURE))
_GRADIO_TAGS = re.compile(r'<meta\s+(?:property="og:|name="twitter:)[^>]*>\s*')
_BASE = re.compile(r"<base [^>]*>")
# A proxy that strips its prefix hides whether the last slash was typed, so the browser adds it.
# Links and stored work then have one address.
_LAST_SLASH = """<script>
if (!location.pathname.endsWith("/")) {
  history.replaceState(null, "", `${location.pathname}/${location.search}${location.hash}`);
}
</script>"""


class FrontPage:
    """Gives the page Wordfold's link preview, and lets it open without its last slash.

    Gradio adds its `head` by script, which the crawlers that make previews don't run.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not _is_front_page(scope):
            return await self.app(scope, receive, send)
        start: Message = {}
        parts: list[bytes] = []

        async def collect(message: Message) -> None:
            if message["type"] == "http.response.start":
                start.update(message)
            else:
                parts.append(message.get("body", b""))

        await self.app(scope, receive, collect)
        body = _amended(b"".join(parts).decode(), Request(scope)).encode()
        MutableHeaders(scope=start)["content-length"] = str(len(body))
        await send(start)
        await send({"type": "http.response.body", "body": body})


def _is_front_page(scope: Scope) -> bool:
    """A proxy may or may not leave its prefix on the path."""
    return scope["path"].removeprefix(scope.get("root_path", "")) == "/"


def _amended(page: str, request: Request) -> str:
    prefix = request.scope.get("root_path")
    root = get_root_url(request, "/", prefix)
    ours = [
        _LAST_SLASH,
        # The browser fetches scripts ahead, before the one above has run.
        f'<base href="{html.escape(prefix or ".")}/">',
        '<link rel="icon" href="favicon.ico">',
        f"<title>{TITLE}</title>",
        preview_tags(f"{root}/{PICTURE.name}"),
    ]
    without_theirs = _GRADIO_TAGS.sub("", page)
    return _BASE.sub(lambda _: "".join(ours), without_theirs, count=1)
