"""The Gradio page: the controls, and the places where the views draw."""

from typing import Any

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
from .controls import LABELS, build_controls, slider_name
from .operations import ROWS_AT_ONCE
from .pool import ModelPool
from .zero_gpu import on_zero_gpu


def build_page(pool: ModelPool, api: Api) -> gr.Blocks:
    offered = pool.offered
    fixed = FIXED_SETTINGS if any(options.checkpoint for options in offered.values()) else {}
    with gr.Blocks(title="Wordfold", analytics_enabled=False, fill_width=True) as page:
        _markup("teach/top/top.html")
        controls = build_controls(recorded()["examples"][0]["result"], fixed, list(offered))
        setup = _setup(controls, fixed, list(offered))
        start = f"wordfold.then((page) => page.start({bundle.inert_json(setup)}))"
        _markup("live/main.html", start)
        api.add_gradio_endpoints()
    return page.queue(api_open=False, max_size=4 * limits.QUEUED_REQUESTS)


def head() -> str:
    """The preloads fetch all modules at once, not one level of imports after another."""
    folder = static.folder()
    links = [f'<link rel="modulepreload" href="{folder}/web/{name}">' for name in bundle.modules()]
    links.append(f'<link rel="preload" as="fetch" crossorigin href="{folder}/first.json">')
    links.append(f'<link rel="preload" as="script" href="{folder}/plotly.js">')
    return f"<style>{bundle.styles()}</style>{''.join(links)}"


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
        "controls": {name: control.value for name, control in controls.items()},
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


def _markup(name: str, script: str | None = None) -> gr.HTML:
    # Gradio runs this before any component's own script.
    loader = f'<script>window.wordfold = import("./{static.folder()}/web/live/main.js");</script>'
    return gr.HTML(bundle.markup(name), js_on_load=script, head=loader, apply_default_css=False)
