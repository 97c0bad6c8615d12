"""Which prompts of a file are measured."""

import random

from wordfold.base.digests import short_digest
from wordfold.base.errors import Refusal
from wordfold.files.rows import Row


def passage_of(row: Row) -> str:
    """All before the last blank line, so that questions on one passage stay together."""
    return short_digest(row.conversation.prompt.rsplit("\n\n", 1)[0])


def select(rows: list[Row], half: str | None, limit: int | None) -> list[Row]:
    if half:
        rows = [row for row in rows if int(passage_of(row)[:2], 16) % 2 == (half == "report")]
    if not rows:
        raise Refusal(f"The {half} half of this file is empty.")
    return random.Random(0).sample(rows, len(rows))[:limit]
