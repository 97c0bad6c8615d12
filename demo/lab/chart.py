"""Draws the README's chart from `eval --json` reports: right answers kept against cache saved.

Usage: python -m demo.lab.chart REPORT… > assets/kept.svg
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
_KEY_SPACING = 26
_TICKS = (0, 0.25, 0.5, 0.75, 1)
# By fold, rule and merge: the name, a colour of Okabe and Ito's, and the dashes.
_LINES = {
    ("cache", "learned", "trained"): ("Cache fold, after the question", "#0072b2", ""),
    ("cache", "learned", "drop"): ("…evicting, not merging", "#009e73", "8 4"),
    ("cache", "snapkv", "drop"): ("…by SnapKV", "#cc79a7", "8 3 2 3"),
    ("cache", "ada-snapkv", "drop"): ("…by Ada-KV", "#e69f00", "4 3"),
    ("cache", "random", "trained"): ("…in random groups", "#0072b2", "2 4"),
    ("input", "learned", "trained"): ("Input fold, before reading", "#d55e00", ""),
    ("input", "random", "trained"): ("…in random groups", "#d55e00", "2 4"),
}


def chart(reports: list[dict[str, Any]]) -> str:
    """Returns an SVG with a line for each method in `_LINES`."""
    rows = [row for report in reports for row in report["rows"]]
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}" '
        'font-family="sans-serif" font-size="15"><rect width="100%" height="100%" fill="white"/>',
        _text(_LEFT, 24, "Right answers kept", 'font-size="18" font-weight="bold"'),
        _text(_LEFT, 44, _sample(reports[0], rows), 'font-size="13" fill="#555"'),
        *_axes(),
    ]
    for number, (method, look) in enumerate(_LINES.items()):
        own = [row for row in rows if (row["fold"], row["rule"], row["merge"]) == method]
        parts += _line(own, *look, _TOP + _KEY_SPACING * (number + 1 + (method[0] == "input")))
    return "\n".join([*parts, "</svg>"])


def _sample(report: dict[str, Any], rows: list[Row]) -> str:
    """Says what the shares are of. That varies, as each row leaves out what wasn't judged."""
    model = report["model"]["name"].split("/")[-1]
    right = [row["standard_right"] for row in rows]
    return (
        f"{model}, on {report['prompts']} questions. Each point is a share of {min(right)} to "
        f"{max(right)} answers that were right unfolded. Bars are 95% intervals."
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
    yield _text(_RIGHT + 68, key_y + 5, name, "" if dashes else 'font-weight="bold"')


def _place(saved: float, kept: float) -> tuple[float, float]:
    return round(_LEFT + saved * (_RIGHT - _LEFT), 1), round(_BOTTOM - kept * (_BOTTOM - _TOP), 1)


def _text(x: float, y: float, words: str, attributes: str) -> str:
    return f'<text x="{x}" y="{y}" {attributes}>{escape(words)}</text>'


if __name__ == "__main__":
    drawn = chart([json.loads(Path(name).read_bytes()) for name in sys.argv[1:]])
    sys.stdout.buffer.write(f"{drawn}\n".encode())
