"""Finds the tokens that hold the texts which the setting `protect` keeps unmerged."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple


class Protected(NamedTuple):
    places: set[int]
    missing: list[str]  # the texts that are not in the prompt


def find_protected(texts: Sequence[str], wanted: Sequence[str] | None) -> Protected:
    """Every token that holds any part of a wanted text, in any letter case and spacing."""
    prompt, ends = "".join(texts), list(accumulate(map(len, texts)))
    found = Protected(set(), [])
    for text in wanted or ():
        pattern = r"\s+".join(map(re.escape, text.split()))
        matches = list(re.finditer(pattern, prompt, re.IGNORECASE))
        if not matches:
            found.missing.append(text)
        for match in matches:
            first = bisect_right(ends, match.start())
            # A character's leading bytes have no text, and come just before the token that has it.
            while first > 0 and not texts[first - 1]:
                first -= 1
            found.places.update(range(first, bisect_left(ends, match.end()) + 1))
    return found
