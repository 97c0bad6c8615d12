"""Amends the HTML that Gradio serves first, which no option of Gradio's can change."""

import gzip
import html
import re
from functools import lru_cache

from gradio.route_utils import get_root_url
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import FileResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..teaching.preview import PICTURE, TITLE, preview_tags

PICTURE_ROUTE = Route(f"/{PICTURE.name}", lambda _: FileResponse(PICTURE))
_GRADIO_TAGS = re.compile(r'<meta\s+(?:property="og:|name="twitter:)[^>]*>\s*')
_GRADIO_SCRIPT = re.compile(r'<script type="module"[^>]* src="[^"]*"></script>')
_GRADIO_STYLES = re.compile(r'(?<=<link rel="stylesheet")')
_WITHOUT_BLOCKING = " media=print onload=\"this.media='all'\""
_BASE = re.compile(r"<base [^>]*>")
# A proxy that strips its prefix hides whether the last slash was typed, so the browser adds it.
# Links and stored work then have one address.
_LAST_SLASH = """<script>
if (!location.pathname.endsWith("/")) {
  history.replaceState(null, "", `${location.pathname}/${location.search}${location.hash}`);
}
</script>"""


class FrontPage:
    """Adds the first screen and the link's preview, and lets the page open without its last slash.

    Gradio adds its `head` by script, which comes late, and which crawlers don't run.
    """

    def __init__(self, app: ASGIApp, first_screen: str) -> None:
        self.app = app
        self._first_screen = first_screen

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
        page = _amended(b"".join(parts).decode(), Request(scope))
        takes_gzip = "gzip" in Headers(scope=scope).get("accept-encoding", "")
        body = _body(page, self._first_screen, takes_gzip)
        headers = MutableHeaders(scope=start)
        headers.add_vary_header("Accept-Encoding")
        if takes_gzip:
            headers["content-encoding"] = "gzip"
        headers["content-length"] = str(len(body))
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


@lru_cache(maxsize=4)  # a class is sent the same page, and compressing it would hold the server up
def _body(page: str, first_screen: str, compressed: bool) -> bytes:
    body = _with_first_screen(page, first_screen).encode()
    return gzip.compress(body) if compressed else body


def _with_first_screen(page: str, first_screen: str) -> str:
    """Puts it before Gradio's own script, whose downloads would slow it and void its import map."""
    scripts = "".join(_GRADIO_SCRIPT.findall(page))
    page = _GRADIO_STYLES.sub(_WITHOUT_BLOCKING, _GRADIO_SCRIPT.sub("", page))
    before, tag, after = page.rpartition("<gradio-app")
    return f"{before}{first_screen}{scripts}{tag}{after}" if tag else page
