"""Writes the lesson's answer key into the teacher's guide, from the recorded examples."""

import re
from pathlib import Path

from demo.teaching.site import recorded
from wordfold.base.storage import write_atomically

GUIDE = Path(__file__).parents[2] / "docs" / "teaching.md"
_HEAD = "| Step | The question | The answer |\n|---|---|---|\n"


def answer_key() -> str:
    return _HEAD + "".join(
        f"| {number}. {step['title']} | {step['ask']} | {step['options'][step['right']]} |\n"
        for number, step in enumerate(recorded()["lesson"], 1)
    )


def write_answer_key() -> None:
    table = re.compile(re.escape(_HEAD) + r"(\|.*\n)*")
    write_atomically(GUIDE, table.sub(lambda _: answer_key(), GUIDE.read_text("utf-8")))


if __name__ == "__main__":
    write_answer_key()
