"""Draws the README's chart from `eval --json` reports: right answers kept against cache saved.

Usage: python -m wordfold.demo.lab.chart REPORT… > assets/kept.svg
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

Row = dict[str, Any]
_WIDTH, _HEIGHT = 920, 440
_LEFT, _RIGHT, _TOP, _BOTTOM = 70, 600, 60, 370  # the plot's edges
_KEY_SPACING, _KEY_TEXT = 24, _RIGHT + 68
_TICKS = (0, 0.25, 0.5, 0.75, 1)
# Each fold's name, what it has seen when it folds, and a colour of Okabe and Ito's.
_FOLDS = {
    "cache": ("Cache fold", "has read the text and the question", "#0072b2"),
    "document": ("Document fold", "has read the text, but no question", "#009e73"),
    "input": ("Input fold", "folds before the model reads", "#d55e00"),
}
# The controls that are drawn: by fold and rule, the name and the dashes.
_CONTROLS = {
    ("cache", "snapkv"): ("…by SnapKV", "8 4"),
    ("document", "kvzip"): ("…by KVzip, which reads it twice", "8 4"),
    ("input", "random"): ("…in random groups", "2 4"),
}
_NOTE = 'font-size="13" fill="#555"'


def chart(reports: list[dict[str, Any]]) -> str:
    """Returns an SVG with a line for each fold, and for each of its controls."""
    rows = [row for report in reports for row in report["rows"]]
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}" '
        'font-family="sans-serif" font-size="15"><rect width="100%" height="100%" fill="white"/>',
        _text(_LEFT, 24, "Right answers kept", 'font-size="18" font-weight="bold"'),
        _text(_LEFT, 44, _sample(reports, rows), _NOTE),
        *_axes(),
    ]
    key_y = _TOP
    for fold, (name, seen, colour) in _FOLDS.items():
        own = [row for row in rows if row["fold"] == fold]
        learned = [row for row in own if (row["rule"], row["merge"]) == ("learned", "trained")]
        parts += _line(learned, name, colour, "", key_y + _KEY_SPACING)
        key_y += 2 * _KEY_SPACING
        parts.append(_text(_KEY_TEXT, key_y, seen, _NOTE))
        for (of_fold, rule), (control, dashes) in _CONTROLS.items():
            if of_fold == fold:
                key_y += _KEY_SPACING
                by_rule = [row for row in own if row["rule"] == rule]
                parts += _line(by_rule, control, colour, dashes, key_y)
        key_y += _KEY_SPACING // 2
    return "\n".join([*parts, "</svg>"])


def _sample(reports: list[dict[str, Any]], rows: list[Row]) -> str:
    """Says what the shares are of. That varies, as each row leaves out what wasn't judged."""
    prompts = [report["prompts"] for report in reports]
    model = reports[0]["model"]["name"].split("/")[-1]
    right = [row["standard_right"] for row in rows]
    return (
        f"{model}, on {min(prompts)} to {max(prompts)} questions. Each point is a share of "
        f"{min(right)} to {max(right)} answers that were right unfolded. Bars are 95% intervals."
    )


def _axes() -> Iterator[str]:
    for share in _TICKS:
        x, y = _place(share, share)
        yield f'<path d="M{_LEFT} {y}H{_RIGHT}" stroke="#ddd"/>'
        yield _text(_LEFT - 8, y + 5, f"{share:.0%}", 'text-anchor="end"')
        times = f" ({1 / (1 - share):g}×)" if share in (0.5, 0.75) else ""
        yield _text(x, _BOTTOM + 22, f"{share:.0%}{times}", 'text-anchor="middle"')
    middle = (_LEFT + _RIGHT) / 2
    yield _text(middle, _BOTTOM + 50, "Cache saved, of the whole prompt's", 'text-anchor="middle"')


def _line(rows: list[Row], name: str, colour: str, dashes: str, key_y: int) -> Iterator[str]:
    """A control is thinner, and has no intervals."""
    stroke = f'stroke="{colour}" stroke-width="{2 if dashes else 3.5}" stroke-dasharray="{dashes}"'
    points = [_place(0, 1)]
    for row in rows:
        saved, kept = 1 - 1 / row["cache_ratio"], row["kept"]
        points.append(_place(saved, kept["value"]))
        (x, y), (_, low), (_, high) = points[-1], _place(0, kept["low"]), _place(0, kept["high"])
        yield f'<circle cx="{x}" cy="{y}" r="{3 if dashes else 5}" fill="{colour}"/>'
        if not dashes:
            yield f'<path d="M{x} {low}V{high}" stroke="{colour}"/>'
    yield f'<polyline points="{" ".join(f"{x},{y}" for x, y in points)}" fill="none" {stroke}/>'
    yield f'<path d="M{_RIGHT + 24} {key_y}h36" {stroke}/>'
    yield _text(_KEY_TEXT, key_y + 5, name, "" if dashes else 'font-weight="bold"')


def _place(saved: float, kept: float) -> tuple[float, float]:
    return round(_LEFT + saved * (_RIGHT - _LEFT), 1), round(_BOTTOM - kept * (_BOTTOM - _TOP), 1)


def _text(x: float, y: float, words: str, attributes: str) -> str:
    return f'<text x="{x}" y="{y}" {attributes}>{escape(words)}</text>'


if __name__ == "__main__":
    drawn = chart([json.loads(Path(name).read_bytes()) for name in sys.argv[1:]])
    sys.stdout.buffer.write(f"{drawn}\n".encode())
