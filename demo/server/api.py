"""The HTTP API: /compare, /explain and /groups, as plain POST routes and as Gradio endpoints.

/models lists the models that they may name.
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
from demo.server.guard import json_body, refusing
from demo.server.operations import Message
from wordfold.base import limits
from wordfold.base.errors import Refusal, quote

_ENDPOINTS = ("compare", "explain", "groups")
_STATUS = {"Refusal": 400, "Busy": 503}
# Enough for every request that the engine admits, so that one more hears "full" at once.
THREADS = limits.QUEUED_REQUESTS + limits.RUNNING_REQUESTS + 40


class Api:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._threads = anyio.CapacityLimiter(THREADS)

    def routes(self) -> list[Route]:
        posted = [
            Route(f"/{name}", refusing(partial(self._post, name)), methods=["POST"])
            for name in _ENDPOINTS
        ]
        return [*posted, Route("/models", lambda _: JSONResponse(self.backend.models()))]

    def add_gradio_endpoints(self) -> None:
        for name in _ENDPOINTS:
            gr.api(self._endpoint(name), api_name=name, concurrency_limit=None)

    async def _post(self, name: str, request: Request) -> Response:
        asked = await json_body(request)
        if unknown := asked.keys() - {"prompt", "settings", "model"}:
            raise Refusal(f"Unknown field {quote(min(unknown))}: send prompt, settings and model.")
        last = await self._finish(name, asked, request.is_disconnected)
        if "error" in last:
            return JSONResponse({"error": last["error"]}, _STATUS.get(last["kind"], 500))
        return JSONResponse(last["result"])

    def _endpoint(self, name: str) -> Callable[..., Awaitable[dict[str, Any]]]:
        async def endpoint(prompt: str, settings: dict | None = None) -> dict:  # type: ignore[type-arg]
            # Gradio wants a value for every parameter, so a third would break those who send two.
            model = settings.pop("model", None) if isinstance(settings, dict) else None
            asked = {"prompt": prompt, "settings": settings, "model": model}
            last = await self._finish(name, asked, _caller_left)
            if "error" in last:
                raise gr.Error(last["error"], print_exception=False)
            return dict(last["result"])

        return endpoint

    async def _finish(
        self, name: str, asked: Message, left: Callable[[], Awaitable[bool]]
    ) -> Message:
        with closing(self.backend.stream(name, asked)) as stream:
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
        return {"error": "The caller left.", "kind": "Refusal"}


async def _caller_left() -> bool:
    """Gradio marks a dropped call, but goes on running it unless it is a generator."""
    blocks, event_id = LocalContext.blocks.get(None), LocalContext.event_id.get(None)
    event = blocks._queue.event_ids_to_events.get(event_id) if blocks and event_id else None
    return event is not None and not event.alive
