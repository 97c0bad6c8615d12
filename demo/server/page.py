"""The Gradio page: the controls, and the places where the views draw."""

from typing import Any, NamedTuple

import gradio as gr
from gradio.components import Component

from wordfold.fold.input.checkpoint import FIXED_SETTINGS
from wordfold.report import bundle
from wordfold.schema import limits
from wordfold.schema.folds import FOLDS
from wordfold.schema.registry import DECODERS, Registry
from wordfold.schema.settings import Settings

from ..teaching.examples import PAGE_DEFAULTS
from ..teaching.site import recorded
from . import static
from .api import Api
from .controls import LABELS, build_controls, slider_name, slots
from .operations import ROWS_AT_ONCE
from .pool import ModelPool
from .zero_gpu import on_zero_gpu


class Page(NamedTuple):
    blocks: gr.Blocks
    first_screen: str  # HTML that draws the opening example while Gradio loads


def build_page(pool: ModelPool, api: Api) -> Page:
    offered = pool.offered
    fixed = FIXED_SETTINGS if any(options.checkpoint for options in offered.values()) else {}
    opening = recorded()["examples"][0]
    with gr.Blocks(title="Wordfold", analytics_enabled=False, fill_width=True) as blocks:
        slots("top")
        controls = build_controls(opening["result"], fixed, list(offered))
        slots("views", "files")
        api.add_gradio_endpoints()
    at_first = recorded() | {"examples": [opening]}
    del at_first["baseExamples"]
    data = {"setup": _setup(controls, fixed, list(offered)), "recorded": at_first}
    style = f"<style>{bundle.styles()}</style>"
    first_screen = style + bundle.markup("live/main.html") + bundle.scripts("live/main.js", data)
    return Page(blocks.queue(api_open=False, max_size=4 * limits.QUEUED_REQUESTS), first_screen)


def _setup(
    controls: dict[str, Component], fixed: dict[str, Any], models: list[str]
) -> dict[str, Any]:
    """Returns what the page's script is told as it starts. `live/setup.js` has its type."""
    folds = {
        fold: {
            "slider": slider_name(fold),
            "label": spec.slider_label,
            "compression": spec.usual_compression,
            "merges": spec.merges,
            "rules": _described(spec.rules),
        }
        for fold, spec in FOLDS.items()
    }
    return {
        "controls": list(controls),
        "folder": static.folder(),
        "fixed": fixed,
        "models": models,
        "spendsQuota": on_zero_gpu(),
        "defaults": Settings().as_json(),
        "pageDefaults": PAGE_DEFAULTS,
        "thinkingDefaults": Settings.parse({"thinking": True}).as_json(),
        "labels": LABELS,
        "folds": folds,
        "decoders": _described(DECODERS),
        "rowsAtOnce": ROWS_AT_ONCE,
        "limits": {name: value for name, value in vars(limits).items() if name.isupper()},
    }


def _described(methods: Registry) -> dict[str, dict[str, Any]]:
    return {name: {"help": method.help, "uses": method.uses} for name, method in methods.items()}
