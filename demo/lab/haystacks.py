"""Makes long prompts: each question's passage is hidden among others of the same half.

Usage: python -m demo.lab.haystacks FILE HALF [CHARACTERS] > long.jsonl
"""

import json
import random
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from wordfold.compare.evaluation import select
from wordfold.io.prompts.reader import read_good_prompts
from wordfold.io.prompts.rows import Row

_CHARACTERS = 5600  # at least; over 1,000 tokens of English


def haystacks(rows: list[Row], characters: int = _CHARACTERS) -> Iterator[dict[str, Any]]:
    rng = random.Random(0)
    split = [row.joined().conversation.prompt.rpartition("\n\n") for row in rows]
    passages = sorted({passage for passage, _, _ in split})
    for row, (passage, _, question) in zip(rows, split, strict=True):
        parts = [passage]
        for other in rng.sample(passages, len(passages)):
            if other != passage and sum(map(len, parts)) < characters:
                parts.append(other)
        rng.shuffle(parts)
        yield {"prompt": "\n\n".join([*parts, question]), "answer": row.answers}


if __name__ == "__main__":
    file, half, *length = sys.argv[1:]
    for prompt in haystacks(select(read_good_prompts(Path(file)), half, None), *map(int, length)):
        print(json.dumps(prompt))
