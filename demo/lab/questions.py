"""Writes training prompts that put a question after a passage, from the passages in other prompts.

Usage: python -m demo.lab.questions FILE... > questions.jsonl
"""

import json
import random
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from wordfold.files.prompts import read_good_prompts

_PASSAGE_CHARACTERS = range(250, 1000)
_ASKED = re.compile(r'^Question: "?(.+?)"?$', re.MULTILINE)
_JOINS = ("\n\nQuestion: ", "\n\nQuestion: ", "\n\n", "\nQ: ")


def sentences_of(text: str) -> list[str]:
    return re.split(r"(?<=\w\w\.) (?=[A-Z])", text)


def passages(prompts: Iterable[str]) -> dict[str, set[str]]:
    """Stretches of prose from each prompt's longest line, with the questions asked about them."""
    found: dict[str, set[str]] = {}
    seen: set[str] = set()  # so that a template's own sentences don't recur
    for prompt in prompts:
        line = re.sub(r"^[\w ]{1,60}: ", "", max(prompt.splitlines(), key=len)).strip('", ')
        if len(line) in _PASSAGE_CHARACTERS and (asked := _ASKED.findall(prompt)):
            found.setdefault(line, set()).update(asked)
            seen.update(sentences_of(line))
        stretch = ""
        for sentence in sentences_of(line):
            if sentence not in seen and sentence.endswith(".") and "?" not in sentence:
                stretch = f"{stretch} {sentence}".strip()
            seen.add(sentence)
            if len(stretch) > _PASSAGE_CHARACTERS.stop // 2:
                found[stretch], stretch = set(), ""
        found.setdefault(stretch, set())
    return {text: asked for text, asked in found.items() if len(text) in _PASSAGE_CHARACTERS}


def cloze_question(passage: str, rng: random.Random) -> str | None:
    """Asks for one word of a sentence, in some of the words beside it."""
    words = re.findall(r"[\w'’-]+", rng.choice(sentences_of(passage)))
    blanks = [i for i, word in enumerate(words) if len(word) > 5 or not word.islower()]
    if len(words) < 10 or not blanks:
        return None
    at, reach = rng.choice(blanks), rng.randint(5, 10)
    before = at >= len(words) / 2
    beside = words[max(0, at - reach) : at] if before else words[at + 1 : at + 1 + reach]
    kept = " ".join(word for word in beside if len(word) < 4 or rng.random() < 0.8)
    if words[at].isdigit():
        return f"{'When was' if len(words[at]) == 4 else 'How many'} {kept}?"
    asker = "Who" if words[at].istitle() and rng.random() < 0.5 else "What"
    return f"{asker} {rng.choice(['is', 'was', 'did']) + ' ' if before else ''}{kept}?"


def questions(prompts: Iterable[str]) -> Iterator[str]:
    rng = random.Random(0)
    for passage, asked in passages(prompts).items():
        for question in filter(None, [*sorted(asked)[:4], cloze_question(passage, rng)]):
            yield passage + rng.choice(_JOINS) + question


if __name__ == "__main__":
    rows = (row for name in sys.argv[1:] for row in read_good_prompts(Path(name)))
    for text in questions(row.conversation.prompt for row in rows):
        print(json.dumps({"prompt": text}))
