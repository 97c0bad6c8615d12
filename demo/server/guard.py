"""Holds every request to the size and nesting limits before anything else reads it."""

from collections.abc import Awaitable, Callable
from typing import Any

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wordfold.base import limits
from wordfold.base.errors import Refusal
from wordfold.base.untrusted import decode_text, parse_json

Handler = Callable[[Request], Awaitable[Response]]
_FILE_ROUTES = {
    "/page/open": limits.RESULT_BYTES,
    "/page/open-row": limits.RESULT_BYTES,
    "/page/export": limits.RESULT_BYTES,
    "/page/rows": limits.UPLOAD_BYTES,
}
_DRAINED_BYTES = 200_000_000


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] in ("GET", "HEAD", "OPTIONS"):
            return await self.app(scope, receive, send)
        path = scope["path"]
        limit = _FILE_ROUTES.get(path, limits.REQUEST_BYTES)
        body, size, more = bytearray(), 0, True
        # What is over the limit is read but not kept: a client still sending hears no answer.
        while more and size < _DRAINED_BYTES:
            message = await receive()
            if message["type"] == "http.disconnect":
                return None
            size, more = size + len(message.get("body", b"")), message.get("more_body", False)
            if size <= limit:
                body += message.get("body", b"")
        try:
            if size > limit:
                raise Refusal(f"The request is larger than the limit of {limit // 10**6} MB.")
            if "multipart/" in Headers(scope=scope).get("content-type", ""):
                raise Refusal("This server stores no files: send JSON.")
            if body and path.startswith("/gradio_api/"):
                parse_json(decode_text(bytes(body), "The request"), "The request")
        except Refusal as refusal:
            response = JSONResponse({"error": str(refusal)}, 413 if size > limit else 400)
            return await response(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self.app(scope, replay, send)


async def json_body(request: Request) -> dict[str, Any]:
    body = parse_json(decode_text(await request.body(), "The request"), "The request")
    if not isinstance(body, dict):
        raise Refusal('The request must be a JSON object, such as {"prompt": "Hello"}.')
    return body


def refusing(handler: Handler) -> Handler:
    async def answer(request: Request) -> Response:
        try:
            return await handler(request)
        except Refusal as refusal:
            return JSONResponse({"error": str(refusal)}, 400)

    return answer
