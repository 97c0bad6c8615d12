"""Pages that work offline: one result, and a notebook's output."""

import html
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from wordfold.base import limits
from wordfold.base.errors import Refusal
from wordfold.base.storage import read_bytes, write_atomically
from wordfold.files.results import open_result
from wordfold.report import bundle
from wordfold.report.figures import draw_figures

_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data: blob:; \
script-src 'unsafe-inline'; style-src 'unsafe-inline'">
<title>Wordfold</title><link rel="icon" href="data:,"><style>{styles}</style></head>
<body class="wf-alone"><main>{markup}</main>
<script>{plotly}</script><script>{script}</script><script>wordfold.{start}({data});</script>
</body></html>
"""


def whole_page(markup: str, parts: tuple[str, ...], start: str, data: dict[str, Any]) -> str:
    return _PAGE.format(
        styles=bundle.styles(),
        markup=markup,
        plotly=bundle.plotly(),
        script=bundle.script(parts),
        start=start,
        data=bundle.inert_json(data),
    )


def result_page(result: dict[str, Any], start: str = "showSaved") -> str:
    data = {"result": result, "evaluations": bundle.evaluations()}
    markup = "".join(map(bundle.markup, ("saved", "saved-prompt", "views")))
    return whole_page(markup, bundle.VIEWER, start, data)


def notebook_html(result: dict[str, Any]) -> str:
    """In a frame, so that the notebook's styles and ours stay apart."""
    return (
        '<iframe title="Wordfold" sandbox="allow-scripts allow-downloads" '
        f'style="width:100%;height:1200px;border:0" srcdoc="{html.escape(result_page(result))}">'
        "</iframe>"
    )


def export_result(source: Path, out: Path | None) -> Iterator[Path]:
    result = open_result(read_bytes(source, limits.RESULT_BYTES), source.name)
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
    for name, data in draw_figures(result_page(result, start="dumpFigures")).items():
        write_atomically(out / name, data)
        yield out / name
