"""A script that compares formulas with math-verify: a JSON request a line, and a reply to each.

Nothing of Wordfold is imported, so that it starts quickly.
"""

import faulthandler
import json
import sys
from typing import Any

from math_verify import LatexExtractionConfig, parse, verify

_SECONDS = 5  # for one request
_EXACT_PLACES, _ROUNDED_PLACES = 14, 2


def _parsed(latex: str) -> list[Any]:
    return parse(f"${latex}$", [LatexExtractionConfig()], "no_fallback", parsing_timeout=None)


def _is_equal(references: list[list[Any]], formula: list[Any]) -> bool | None:
    """Returns None if either can't be read, or if they are equal only once rounded."""

    def agree(places: int) -> bool:
        return any(
            verify(reference, formula, places, allow_set_relation_comp=True, timeout_seconds=None)
            for reference in references
        )

    if agree(_EXACT_PLACES):
        return True
    return False if formula and all(references) and not agree(_ROUNDED_PLACES) else None


def main() -> None:
    for line in sys.stdin:
        # Unlike a signal or a Python thread, this ends the process in the midst of a huge power.
        faulthandler.dump_traceback_later(_SECONDS, exit=True)
        references, formulas = (list(map(_parsed, texts)) for texts in json.loads(line))
        reply = [_is_equal(references, formula) for formula in formulas]
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
