"""Every way to ask for a model's work. All read the same stream of messages.

POST /compare, /explain and /groups reply with its last message, as do the Gradio endpoints of those
names. The page's POST /page/stream/NAME sends every message, as a line of JSON.
"""

import asyncio
import json
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, closing
from functools import partial
from typing import Any

import anyio
import gradio as gr
from gradio.context import LocalContext
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from wordfold.schema import limits
from wordfold.schema.errors import Refusal, quote
from wordfold.schema.settings import FIELDS

from .guard import STATUS, Throttle, gradio_events, json_body, refusing
from .operations import OPERATIONS, Message, Stream
from .pool import VISITOR_HEADER, ModelPool, Visitor

# Enough for every request that the engine admits, so that one more hears "full" at once.
THREADS = limits.QUEUED_REQUESTS + limits.SPARE_PLACES + 2 * limits.RUNNING_REQUESTS + 40
_PUBLIC = ("compare", "explain", "groups")

Messages = AsyncGenerator[Message, None]
HasLeft = Callable[[], Awaitable[bool]]


class Api:
    def __init__(self, pool: ModelPool, throttle: Throttle) -> None:
        self._pool, self._throttle = pool, throttle
        self._threads = anyio.CapacityLimiter(THREADS)

    def routes(self) -> list[Route]:
        posted = {f"/{name}": partial(self._reply, name) for name in _PUBLIC}
        posted |= {f"/page/stream/{name}": partial(self._stream, name) for name in OPERATIONS}
        return [
            *(Route(path, refusing(how), methods=["POST"]) for path, how in posted.items()),
            Route("/models", lambda _: JSONResponse(self._pool.models())),
            Route("/health", self._health),
        ]

    def add_gradio_endpoints(self) -> None:
        for name in _PUBLIC:
            gr.api(self._gradio_endpoint(name), api_name=name, concurrency_limit=None)

    async def _health(self, _: Request) -> Response:
        state = self._pool.health()
        return JSONResponse({"status": state}, 200 if state == "ready" else STATUS["Busy"])

    async def _reply(self, name: str, request: Request) -> Response:
        asked = await json_body(request)
        if unknown := asked.keys() - {"prompt", "settings", "model"}:
            field = min(unknown)
            hint = f" Put {field} in settings." if field in FIELDS else ""
            raise Refusal(f"Unknown field {quote(field)}: send prompt, settings and model.{hint}")
        last = await _last(self._posted(name, asked, request))
        if "error" in last:
            return JSONResponse({"error": last["error"]}, STATUS.get(last["kind"], 500))
        return JSONResponse(last["result"])

    async def _stream(self, name: str, request: Request) -> Response:
        messages = self._posted(name, await json_body(request), request, from_page=True)
        return _JsonLines(self._throttled(messages))

    def _gradio_endpoint(self, name: str) -> Callable[..., Awaitable[dict[str, Any]]]:
        async def endpoint(prompt: str, settings: dict | None = None) -> dict:  # type: ignore[type-arg]
            # Gradio wants a value for every parameter, so a third would break those who send two.
            model = settings.pop("model", None) if isinstance(settings, dict) else None
            asked = {"prompt": prompt, "settings": settings, "model": model}
            stream = self._pool.stream(name, asked, _gradio_visitor())
            last = await _last(self._throttled(self._messages(stream, _gradio_caller_left)))
            if "error" in last:
                raise gr.Error(last["error"], print_exception=False)
            return dict(last["result"])

        return endpoint

    def _posted(
        self, name: str, asked: Message, request: Request, from_page: bool = False
    ) -> Messages:
        async def has_left() -> bool:
            return await request.is_disconnected() or not request.app.get_blocks().is_running

        # ZeroGPU looks here for whose quota to spend, and only Gradio's own events fill it in.
        LocalContext.request.set(gr.Request(request))
        stream = self._pool.stream(name, asked, _visitor(request), from_page)
        return self._messages(stream, has_left)

    async def _messages(self, stream: Stream, has_left: HasLeft) -> Messages:
        """Steps the stream on worker threads. An empty message is no news; `done` is the last."""
        with closing(stream):
            while not await has_left():
                step = asyncio.ensure_future(
                    anyio.to_thread.run_sync(next, stream, {"done": True}, limiter=self._threads)
                )
                try:
                    message = await asyncio.shield(step) or {}
                finally:
                    await asyncio.wait([step])  # a stream can't be closed in mid-step
                yield message
                if "done" in message:
                    return

    async def _throttled(self, messages: Messages) -> Messages:
        """For replies whose status can't show the guard that they are refusals."""
        async with aclosing(messages):
            began = time.monotonic()
            async for message in messages:
                if "error" in message:
                    await asyncio.sleep(self._throttle.delay_after(time.monotonic() - began))
                yield message
                began = time.monotonic()


class _JsonLines(StreamingResponse):
    def __init__(self, messages: Messages) -> None:
        lines = (json.dumps(message, separators=(",", ":")) + "\n" async for message in messages)
        unbuffered = {"X-Accel-Buffering": "no"}  # for nginx
        super().__init__(lines, headers=unbuffered, media_type="application/x-ndjson")
        self._messages = messages

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """The messages end when the caller leaves. Starlette would cancel them in mid-step."""
        async with aclosing(self._messages):
            await self.stream_response(send)


async def _last(messages: Messages) -> Message:
    async with aclosing(messages):
        async for message in messages:
            if "result" in message or "error" in message:
                return message
    return {"error": "The connection is closing.", "kind": "Gone"}


def _visitor(request: Request | gr.Request) -> Visitor:
    """Those at one address who give no name share one visitor's time."""
    if name := request.headers.get(VISITOR_HEADER):
        return Visitor("header", name)
    return Visitor("address", request.client.host if request.client else "")


def _gradio_visitor() -> Visitor:
    """Each client has a random session. A call without one is given its own id."""
    request = LocalContext.request.get()
    assert request
    visitor, session = _visitor(request), request.session_hash
    if visitor.is_one_person or not session or session == LocalContext.event_id.get(None):
        return visitor
    return Visitor("session", session)


async def _gradio_caller_left() -> bool:
    """Gradio marks a dropped call, but goes on running it unless it is a generator."""
    blocks, event_id = LocalContext.blocks.get(None), LocalContext.event_id.get(None)
    event = gradio_events(blocks).get(event_id) if blocks and event_id else None
    return event is not None and not event.alive
