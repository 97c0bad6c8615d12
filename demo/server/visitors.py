"""Who is asking. An address can't say: a whole class may be behind one."""

from typing import NamedTuple

import gradio as gr
from gradio.context import LocalContext
from starlette.requests import Request

NAME_HEADER = "Wordfold-Visitor"


class Visitor(NamedTuple):
    known_by: str
    name: str

    @property
    def is_one_person(self) -> bool:
        return self.known_by != "address"


LOCAL = Visitor("process", "")


def poster(request: Request | gr.Request) -> Visitor:
    """Those at one address who give no name share one visitor's time."""
    if name := request.headers.get(NAME_HEADER):
        return Visitor("header", name)
    return Visitor("address", request.client.host if request.client else "")


def gradio_caller() -> Visitor:
    """Each tab and each client has a random session. A call without one is given its own id."""
    request = LocalContext.request.get()
    assert request
    visitor, session = poster(request), request.session_hash
    if visitor.is_one_person or not session or session == LocalContext.event_id.get(None):
        return visitor
    return Visitor("session", session)
