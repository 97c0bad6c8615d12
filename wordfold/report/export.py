"""Pages that work offline: one result, and a notebook's output."""

import html
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from wordfold.compare.verdicts import judged_afresh
from wordfold.io.results import read_result, shipped_evaluations, with_pinned
from wordfold.io.storage import write_atomically
from wordfold.report import bundle
from wordfold.report.figures import draw_figures
from wordfold.report.plotly_js import plotly_js
from wordfold.schema.errors import Refusal
from wordfold.schema.result import GroupsResult

_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data: blob:; \
script-src 'unsafe-inline' data:; style-src 'unsafe-inline'">
<title>Wordfold</title>{head}<link rel="icon" href="data:,"><style>{styles}</style></head>
<body class="wf-alone"><main>{markup}</main>
<script>{plotly}</script>
{scripts}
</body></html>
"""


def whole_page(markup: str, entry: str, data: dict[str, Any], head: str = "") -> str:
    """One document that needs no other. The module `entry` exports `start`, which gets `data`."""
    return _PAGE.format(
        head=head,
        styles=bundle.styles(),
        markup=markup,
        plotly=plotly_js(),
        scripts=bundle.scripts(entry, data),
    )


def result_page(result: GroupsResult) -> str:
    markup = bundle.markup("views/saved/saved.html")
    return whole_page(markup, "views/saved/saved.js", _with_evaluations(result))


def _figures_page(result: GroupsResult) -> str:
    return whole_page("", "views/saved/dump.js", _with_evaluations(result))


def _with_evaluations(result: GroupsResult) -> dict[str, Any]:
    return {"result": result, "evaluations": shipped_evaluations()}


def notebook_html(result: GroupsResult) -> str:
    """In a frame, so that the notebook's styles and ours stay apart."""
    return (
        '<iframe title="Wordfold" sandbox="allow-scripts allow-downloads" '
        f'style="width:100%;height:1200px;border:0" srcdoc="{html.escape(result_page(result))}">'
        "</iframe>"
    )


def export_result(source: Path, out: Path | None, pinned: Sequence[Path] = ()) -> Iterator[Path]:
    result = read_result(source)
    if pinned:
        result = with_pinned(result, [read_result(path) for path in pinned])
    result = judged_afresh(result)
    out = out or source.with_name(f"{source.stem}-export")
    kind = out.suffix.lower()
    if kind == ".json" and out.exists():
        raise Refusal(f"{out} exists, and a result is never overwritten.")
    if kind in (".svg", ".png"):
        raise Refusal("A result has several figures: give --out a folder.")
    if kind in (".html", ".json"):
        write_atomically(out, result_page(result) if kind == ".html" else json.dumps(result))
        yield out
        return
    write_atomically(out / "result.html", result_page(result))
    yield out / "result.html"
    for name, data in draw_figures(_figures_page(result)).items():
        write_atomically(out / name, data)
        yield out / name
