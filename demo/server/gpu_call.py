"""One call through the `spaces` package, which blocks while it waits for a GPU or gives it back."""

import logging
import os
import queue
import threading
from contextlib import closing
from contextvars import copy_context
from types import SimpleNamespace
from typing import Any, cast

import psutil
from gradio.context import LocalContext

from .operations import Message, Stream

_NEWS_EVERY_S = 0.25
_END = object()


class GpuCall:
    """Runs the call on a thread of its own, so that its reader can hear news, or leave, at once.

    `spaces` expects to run in a Gradio event. It tells the event's queue that it waits for a GPU,
    and stops waiting once the event is not `alive`. This object plays the queue and the event.
    """

    _id = "a call"

    def __init__(self, messages: Stream) -> None:
        self._messages = messages
        self._inbox = queue.SimpleQueue[Any]()
        self.alive = True

    def stream(self) -> Stream:
        threading.Thread(target=copy_context().run, args=[self._run], daemon=True).start()
        try:
            while (message := self._next()) is not _END:
                if isinstance(message, Exception):
                    raise message
                yield message
        finally:
            self.alive = False

    @property
    def active_jobs(self) -> list[list["GpuCall"]]:
        return [[self]]

    def log_message(self, log: str, title: str, level: str, **_: object) -> None:
        if "queue" not in title:
            logging.getLogger("wordfold").warning(log)
            return
        news: Message = {"loading": "" if level == "success" else "Waiting for a GPU"}
        self._inbox.put(news)

    def _next(self) -> Any:
        try:
            return self._inbox.get(timeout=_NEWS_EVERY_S)
        except queue.Empty:
            return None

    def _run(self) -> None:
        # No port is named, since `drop_connections` closes more than `spaces` would.
        server = SimpleNamespace(config=SimpleNamespace(port=None))
        LocalContext.blocks.set(cast(Any, SimpleNamespace(_queue=self, server=server)))
        LocalContext.event_id.set(self._id)
        try:
            with closing(self._messages):
                for message in self._messages:
                    if not self.alive:
                        return
                    self._inbox.put(message)
        except Exception as error:
            self._inbox.put(error)
        finally:
            self._inbox.put(_END)


def drop_connections() -> None:
    """Lets go of a forked worker's copies of the server's sockets.

    A connection stays open for as long as any process holds it, so a client would never learn that
    the server has closed it, and its next request would hang.
    """
    with open(os.devnull) as nothing:
        for connection in psutil.Process().net_connections("tcp"):
            os.dup2(nothing.fileno(), connection.fd)  # a closed number could be reused
