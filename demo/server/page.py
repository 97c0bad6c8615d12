"""The Gradio page: controls, the places where the views draw, and a channel for each operation."""

import json
from collections.abc import Iterator
from contextlib import closing

import gradio as gr

from demo.server import bridge
from demo.server.api import Api
from demo.server.backend import Backend
from demo.server.controls import LABELS, build_controls
from demo.server.operations import OPERATIONS, ROWS_AT_ONCE
from demo.server.pacing import paced
from demo.server.visitors import gradio_caller
from demo.teaching.examples import PAGE_DEFAULTS
from demo.teaching.site import recorded
from wordfold.base import limits
from wordfold.merging.checkpoint import FIXED_SETTINGS
from wordfold.report import bundle
from wordfold.schema.methods import DECODERS, RULES
from wordfold.schema.settings import Settings

_LONGEST_CALL_ID = 32


def build_page(backend: Backend, api: Api) -> gr.Blocks:
    offered = backend.shelf.offered
    fixed = FIXED_SETTINGS if any(options.checkpoint for options in offered.values()) else {}
    with gr.Blocks(title="Wordfold", analytics_enabled=False, fill_width=True) as page:
        _markup(bundle.markup("teach/top/top.html"))
        controls = build_controls(recorded()["examples"][0]["result"], fixed, list(offered))
        setup = {
            "controls": {name: control.value for name, control in controls.items()},
            "fixed": fixed,
            "models": list(offered),
            "defaults": Settings().as_json(),
            "pageDefaults": PAGE_DEFAULTS,
            "labels": LABELS,
            "uses": {
                methods.kind: {name: methods[name].uses for name in methods}
                for methods in (RULES, DECODERS)
            },
            "thinkingDefaults": Settings.parse({"thinking": True}).as_json(),
            "rowsAtOnce": ROWS_AT_ONCE,
            "limits": {name: value for name, value in vars(limits).items() if name.isupper()},
        }
        for name in OPERATIONS:
            _channel(backend, name)
        _markup(bundle.markup("live/main.html"), bridge.call(f"start({json.dumps(setup)})"))
        api.add_gradio_endpoints()
    return page.queue(api_open=False, max_size=4 * limits.QUEUED_REQUESTS)


def _markup(html: str, script: str | None = None) -> gr.HTML:
    return gr.HTML(html, js_on_load=script, head=bridge.LOADER, apply_default_css=False)


def _channel(backend: Backend, name: str) -> None:
    """Carries one operation's messages as a growing log, of which Gradio sends only the new end.

    These are Gradio events, not our own routes, because ZeroGPU counts a visitor's quota on them.
    """

    def relay(event: gr.EventData) -> Iterator[object]:
        asked = event._data if isinstance(event._data, dict) else {}
        log = _line({"call": str(asked.get("call"))[:_LONGEST_CALL_ID]})
        messages = backend.stream(name, asked, gradio_caller(), from_page=True)
        with closing(paced(messages, backend.pacing)) as stream:
            for message in stream:
                log += _line(message) if message else ""
                yield log
        yield log + _line({"done": True})
        yield gr.skip()  # Gradio ends by sending the last value again, whole

    channel = gr.HTML(
        "",
        html_template="<i></i>",
        head=bridge.LOADER,
        js_on_load=bridge.call(f"channels.{name}.connect(trigger, watch, props)"),
        elem_classes="wf-channel",
    )
    running = channel.submit(
        relay,
        outputs=channel,
        api_name=f"page_{name}",
        api_visibility="private",
        concurrency_limit=None,  # the engine has a fairer queue
        trigger_mode="multiple",
        show_progress="hidden",
    )
    running.then(None, js=bridge.listener(f"channels.{name}.closed()"))
    running.failure(None, js=bridge.listener(f"channels.{name}.failed()"))
    channel.stop(None, cancels=running, api_visibility="private")


def _line(message: dict[str, object]) -> str:
    return bundle.inert_json(message) + "\n"
