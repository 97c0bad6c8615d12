"""Which prompts of a file are measured, and when an answer to one is right."""

import hashlib
import random
import re
from collections.abc import Sequence

from wordfold.base.errors import Refusal
from wordfold.files.prompts import Row


def passage_of(row: Row) -> str:
    """All before the last blank line, so that questions on one passage stay together."""
    return hashlib.sha256(row.conversation.prompt.rsplit("\n\n", 1)[0].encode()).hexdigest()[:16]


def select(rows: list[Row], half: str | None, limit: int | None) -> list[Row]:
    if half:
        rows = [row for row in rows if int(passage_of(row)[:2], 16) % 2 == (half == "report")]
    if not rows:
        raise Refusal(f"The {half} half of this file is empty.")
    return random.Random(0).sample(rows, len(rows))[:limit]


def is_right(text: str, answers: Sequence[str]) -> bool:
    """Whether the text contains a reference, whatever its case and spacing; 18 is not in 180."""

    def plain(words: str) -> str:
        return " ".join(re.sub(r"(?<=\d),(?=\d{3})", "", words).casefold().split())

    for answer in map(plain, answers):
        before = r"(?<!\d)(?<!\d\.)" if answer[0].isdigit() else ""
        after = r"(?!\d|\.\d*[1-9])" if answer[-1].isdigit() else ""
        if re.search(before + re.escape(answer) + after, plain(text)):
            return True
    return False
