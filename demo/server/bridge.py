"""How Gradio's snippets of script reach the live page's modules."""

from functools import cache

from wordfold.report import modules

_ENTRY = "live/main.js"
# Gradio runs this before any component's own script. The path is relative, to work behind a prefix.
LOADER = f'<script>window.wordfold = import("./page/web/{_ENTRY}");</script>'


@cache
def live_modules() -> dict[str, str]:
    return modules.sources(_ENTRY)


def preloads() -> str:
    """Has the browser fetch all modules at once, not one level of imports after another."""
    return "".join(f'<link rel="modulepreload" href="page/web/{name}">' for name in live_modules())


def call(expression: str) -> str:
    """Script for a promise of `expression`, a call to one of the entry's exports.

    Such calls are made in the order in which they were asked for.
    """
    return f"wordfold.then((page) => page.{expression})"


def listener(expression: str) -> str:
    """An event's script that changes no component."""
    return f"() => {{ {call(expression)}; }}"
