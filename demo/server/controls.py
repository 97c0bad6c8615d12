"""The Gradio controls for a request, made from the one definition of the settings."""

from typing import Any

import gradio as gr
from gradio.components import Component

from wordfold.report import bundle
from wordfold.schema.folds import DEFAULT_FOLD, FOLDS
from wordfold.schema.settings import FIELDS, Settings, choices_of

_USUAL_STEP = 0.05
_STEPS = {"threshold": 0.01, "top_p": 0.01}
LABELS = {name: name.replace("_", " ").capitalize() for name in FIELDS} | {
    "rule": "Grouping rule",
    "max_group": "Largest group",
    "threshold": "Relation threshold",
    "max_new_tokens": "Answer length",
    "top_k": "Top-k",
    "top_p": "Top-p",
    "system": "System message",
    "raw": "Raw prompt",
    "protect": "Keep unmerged",
    "expected": "Expected answer",
}
_FOLDED_AWAY = (
    ("system", "protect", "expected"),
    ("rule", "merge", "decoder"),
    ("max_group", "threshold", "max_new_tokens", "repetition_penalty"),
    ("temperature", "top_k", "top_p", "seed", "candidates"),
    ("raw", "thinking"),
)


def build_controls(
    first: dict[str, Any], fixed: dict[str, Any], models: list[str]
) -> dict[str, Component]:
    """Lays out the controls, and returns them by name.

    `first` is the result that the page opens on. The `fixed` settings can't be changed.
    """
    opening = Settings().as_json() | first["settings"] | fixed
    controls: dict[str, Component] = {}
    if len(models) > 1:
        controls["picker"] = gr.Radio(
            models, value=models[0], label="Model", interactive=True, elem_id="wf-picker"
        )
    with gr.Row(elem_id="wf-ask"):
        with gr.Column(scale=10, min_width=300, elem_id="wf-texts"):
            controls["document"] = gr.Textbox(
                opening["document"],
                label=LABELS["document"],
                placeholder="Optional: paste a text to ask questions about.",
                lines=2,
                max_lines=2,
                autoscroll=False,
                interactive=True,
                elem_id="wf-document",
            )
            slots("earlier")
            # In a box of one line, Enter submits and Shift+Enter starts a new line.
            controls["prompt"] = prompt = gr.Textbox(
                first["prompt"],
                label="Question, or any prompt",
                placeholder="Type here, and press Enter to run.",
                lines=1,
                max_lines=5,
                interactive=True,
                elem_id="wf-prompt",
            )
            slots("questions")
        with gr.Column(scale=8, min_width=350, elem_id="wf-when"):
            slots("fold")
            with gr.Row(elem_id="wf-how-far"):
                with gr.Column(min_width=150):
                    for fold in FOLDS:
                        slider = _slider(fold, opening, interactive="compression" not in fixed)
                        controls[slider_name(fold)] = slider
                run = gr.Button("Run", variant="primary", size="md", elem_id="wf-run")
                stop = gr.Button("Stop", size="md", elem_id="wf-stop")
                # gr.Accordion would reset a control that is changed just after it opens.
                gr.HTML(bundle.markup("live/controls/controls.html"), apply_default_css=False)
    with gr.Column(elem_id="wf-settings"):
        for names in _FOLDED_AWAY:
            with gr.Row():
                for name in names:
                    controls[name] = _control(name, opening[name], interactive=name not in fixed)
    gr.on([run.click, prompt.submit], None, js=_calling("run"))
    stop.click(None, js=_calling("stop"))
    changes = [control.change for control in controls.values()]  # type: ignore[attr-defined]
    gr.on(changes, None, js=_calling("controlsChanged"))
    return controls


def slider_name(fold: str) -> str:
    """Names the control for a fold's compression. Each has its own, as their ranges differ."""
    return "compression" if fold == DEFAULT_FOLD else f"{fold}_compression"


def _slider(fold: str, opening: dict[str, Any], interactive: bool) -> gr.Slider:
    spec = FOLDS[fold]
    return gr.Slider(
        FIELDS["compression"]["minimum"],
        spec.most_compression,
        opening["compression"] if fold == opening["fold"] else spec.usual_compression,
        step=spec.slider_step,
        label=spec.slider_label,
        interactive=interactive,
        elem_id=f"wf-{slider_name(fold)}",
    )


def slots(*names: str) -> None:
    """Leaves room for parts of the first screen, which move in once Gradio has loaded."""
    gr.HTML("".join(f'<div data-slot="{name}"></div>' for name in names), apply_default_css=False)


def _calling(name: str) -> str:
    """Returns an event's script, which calls an export of `live/main.js`."""
    return f"() => {{ import('live/main.js').then((page) => page.{name}()); }}"


def _control(name: str, value: Any, interactive: bool) -> Component:
    """Makes the kind of control that suits a setting's type."""
    field = FIELDS[name]
    help_text = field["description"]
    common: dict[str, Any] = {
        "value": value,
        "label": LABELS[name],
        "info": help_text[0].upper() + help_text[1:],
        "interactive": interactive,
        "elem_id": f"wf-{name}",
    }
    if options := choices_of(name):
        return gr.Radio([(f"{each}: {text}", each) for each, text in options.items()], **common)
    if name in ("seed", "top_k"):
        return gr.Number(precision=0, **common)
    if "minimum" in field:
        step = 1 if field["type"] == "integer" else _STEPS.get(name, _USUAL_STEP)
        return gr.Slider(field["minimum"], field["maximum"], step=step, **common)
    if field["default"] is False:
        return gr.Checkbox(**common)
    if name == "protect":
        hint = "One on each line. Or select some text above."
        return gr.Textbox(**common, lines=2, placeholder=hint)
    if name == "expected":
        return gr.Textbox(**common, placeholder="Optional: marks the answers to this prompt")
    return gr.Textbox(**common, placeholder="None: the model's own is used")
