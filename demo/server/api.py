"""The HTTP API: /compare, /explain and /groups, as plain POST routes and as Gradio endpoints.

/models lists the models that they may name, and /health says whether the first has loaded.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import closing
from functools import partial
from typing import Any

import anyio
import gradio as gr
from gradio.context import LocalContext
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from demo.server.backend import Backend
from demo.server.guard import STATUS, json_body, refusing
from demo.server.operations import Message, Stream
from demo.server.pacing import paced
from demo.server.visitors import gradio_caller, poster
from wordfold.base import limits
from wordfold.base.errors import Refusal, quote

_ENDPOINTS = ("compare", "explain", "groups")
# Enough for every request that the engine admits, so that one more hears "full" at once.
THREADS = limits.QUEUED_REQUESTS + limits.SPARE_PLACES + 2 * limits.RUNNING_REQUESTS + 40


class Api:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._threads = anyio.CapacityLimiter(THREADS)

    def routes(self) -> list[Route]:
        posted = [
            Route(f"/{name}", refusing(partial(self._post, name)), methods=["POST"])
            for name in _ENDPOINTS
        ]
        models = Route("/models", lambda _: JSONResponse(self.backend.models()))
        return [*posted, models, Route("/health", self._health)]

    def add_gradio_endpoints(self) -> None:
        for name in _ENDPOINTS:
            gr.api(self._endpoint(name), api_name=name, concurrency_limit=None)

    async def _health(self, _: Request) -> Response:
        state = self.backend.health()
        return JSONResponse({"status": state}, 200 if state == "ready" else STATUS["Busy"])

    async def _post(self, name: str, request: Request) -> Response:
        asked = await json_body(request)
        if unknown := asked.keys() - {"prompt", "settings", "model"}:
            raise Refusal(f"Unknown field {quote(min(unknown))}: send prompt, settings and model.")
        # ZeroGPU looks here for whose quota to spend, and only Gradio's own events fill it in.
        LocalContext.request.set(gr.Request(request))
        stream = self.backend.stream(name, asked, poster(request))
        last = await self._finish(stream, request.is_disconnected)
        if "error" in last:
            return JSONResponse({"error": last["error"]}, STATUS.get(last["kind"], 500))
        return JSONResponse(last["result"])

    def _endpoint(self, name: str) -> Callable[..., Awaitable[dict[str, Any]]]:
        async def endpoint(prompt: str, settings: dict | None = None) -> dict:  # type: ignore[type-arg]
            # Gradio wants a value for every parameter, so a third would break those who send two.
            model = settings.pop("model", None) if isinstance(settings, dict) else None
            asked = {"prompt": prompt, "settings": settings, "model": model}
            stream = paced(self.backend.stream(name, asked, gradio_caller()), self.backend.pacing)
            last = await self._finish(stream, _caller_left)
            if "error" in last:
                raise gr.Error(last["error"], print_exception=False)
            return dict(last["result"])

        return endpoint

    async def _finish(self, stream: Stream, left: Callable[[], Awaitable[bool]]) -> Message:
        with closing(stream):
            while not await left():
                step = asyncio.ensure_future(
                    anyio.to_thread.run_sync(next, stream, limiter=self._threads)
                )
                try:
                    message = await asyncio.shield(step)
                finally:
                    await asyncio.wait([step])  # a stream can't be closed in mid-step
                if message and ("result" in message or "error" in message):
                    return message
        return {"error": "The caller left.", "kind": "Gone"}


async def _caller_left() -> bool:
    """Gradio marks a dropped call, but goes on running it unless it is a generator."""
    blocks, event_id = LocalContext.blocks.get(None), LocalContext.event_id.get(None)
    event = blocks._queue.event_ids_to_events.get(event_id) if blocks and event_id else None
    return event is not None and not event.alive
