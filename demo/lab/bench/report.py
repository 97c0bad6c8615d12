"""The benchmark's figures as a table."""

from typing import Any

from wordfold.base.console import markdown_table


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def table(report: dict[str, Any]) -> str:
    lines = [["Work", "", "Median", "Range", "First row is faster by"]]
    for figures in report["works"].values():
        unit = figures["unit"]
        rows: list[list[str]] = []
        for name, timed in figures.get("timed", {}).items():
            spread = f"{_number(min(timed['samples']))}–{_number(max(timed['samples']))}"
            ratio = f"{timed['ratio']:.2f}×" if rows else ""
            rows.append([name, f"{_number(timed['median'])} {unit}", spread, ratio])
        for name, value in figures.get("values", {}).items():
            rows.append([name, f"{_number(value)} {unit}".strip(), "", ""])
        rows += [[name, text, "", ""] for name, text in figures.get("counts", {}).items()]
        rows += [
            [name, f"absent: {why}", "", ""] for name, why in figures.get("absent", {}).items()
        ]
        lines += [["" if i else figures["work"], *row] for i, row in enumerate(rows)]
    model, machine, limit = report["model"], report["machine"], report["limit"]
    return (
        f"{model['name']} on {model['device']} ({machine['instructions']}, "
        f"{machine['threads']} threads), {model['precision']}\n\n{markdown_table(lines)}\n\n"
        f"Limit: {limit['weight_bytes'] / 1e6:.0f} MB of weights ÷ "
        f"{limit['bytes_per_s'] / 1e9:.1f} GB/s = {1000 * limit['step_s']:.1f} ms a step, "
        f"or {2 / limit['step_s']:.0f} tokens/s for two sequences."
    )
