"""Makes the sets of prompts that the manual reports on.

Usage: python -m wordfold.demo.lab.prompt_sets KIND FILE… > prompts.jsonl

`code` takes Python files. The other kinds take prompts that are a passage, a blank line and a
question, as XQuAD's are.
"""

import argparse
import json
import re
import string
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any

from wordfold.io.prompts.reader import read_good_prompts

Line = dict[str, Any]
Passages = dict[str, list[Line]]  # each one's questions, as {"prompt", "answer"}

_HAYSTACK_CHARACTERS = (5200, 15_000)  # about 1,000 to 4,000 tokens of English
_PASSAGES_ASKED, _HAYSTACKS_WITH_NEEDLES = 2, 16
_EARLIER_TURNS = 9
_LOCKERS = ("heron", "otter", "walnut", "amber", "cobalt", "juniper")
_ESSAYS = ("Explain this passage to a student, in detail.", "Write a long letter about this.")
_CODE_CHARACTERS = 6000


def documents(passages: Passages) -> Iterator[Line]:
    for passage, questions in passages.items():
        yield from ({"context": passage} | each for each in questions)


def haystacks(passages: Passages) -> Iterator[Line]:
    """Hides two passages among others, and asks all their questions."""
    rng = Random(0)
    shuffled = rng.sample(list(passages), len(passages))
    for start in range(0, len(shuffled), _PASSAGES_ASKED):
        asked = shuffled[start : start + _PASSAGES_ASKED]
        text = "\n\n".join(_among_others(asked, shuffled, rng))
        yield from ({"context": text} | each for own in asked for each in passages[own])


def needles(passages: Passages) -> Iterator[Line]:
    """Hides three numbers and three identifiers in each long text."""
    rng = Random(0)
    for _ in range(_HAYSTACKS_WITH_NEEDLES):
        parts = _among_others([], list(passages), rng)
        numbers = [str(rng.randrange(10**6, 10**7)) for _ in range(3)]
        alphabet = string.ascii_uppercase + string.digits
        identifiers = ["K" + "".join(rng.choices(alphabet, k=7)) for _ in range(3)]
        codes = dict(zip(rng.sample(_LOCKERS, len(_LOCKERS)), numbers + identifiers, strict=True))
        for locker, code in codes.items():
            parts[rng.randrange(len(parts))] += f" The {locker} locker opens with {code}."
        text = "\n\n".join(parts)
        for locker, code in codes.items():
            question = f"Question: What does the {locker} locker open with?"
            yield {"context": text, "prompt": question, "answer": code}


def three_at_once(passages: Passages) -> Iterator[Line]:
    """Asks each question with two others of its passage. It has a row of its own, to be judged."""
    for passage, questions in passages.items():
        for start in range(0, len(questions) if len(questions) >= 3 else 0, 3):
            three = (questions * 2)[start : start + 3]
            lines = [f"Q{n}: {_unlabelled(each)}" for n, each in enumerate(three, 1)]
            prompt = "\n".join(["Answer each question.", *lines])
            for each in questions[start : start + 3]:
                yield {"context": passage, "prompt": prompt, "answer": each["answer"]}


def chats(passages: Passages) -> Iterator[Line]:
    """Nine turns ask about some passages, and have the reference answers. The tenth asks more."""
    turns: list[Line] = []
    unasked: list[Line] = []
    for passage, (first, *others) in passages.items():
        opening = first | {"prompt": f"{passage}\n\n{first['prompt']}"}
        count = min(len(others) // 2, _EARLIER_TURNS - len(turns) // 2 - 1)
        for each in [opening, *others[:count]]:
            turns.append({"role": "user", "content": each["prompt"]})
            turns.append({"role": "assistant", "content": each["answer"][0]})
        unasked += others[count:]
        if len(turns) == 2 * _EARLIER_TURNS:
            for each in unasked:
                last = {"role": "user", "content": each["prompt"]}
                yield {"messages": [*turns, last], "answer": each["answer"]}
            turns = []
            unasked = []


def essays(passages: Passages) -> Iterator[Line]:
    """Asks for long answers."""
    for number, passage in enumerate(passages):
        yield {"context": passage, "prompt": _ESSAYS[number % len(_ESSAYS)]}


def code(files: list[Path]) -> Iterator[Line]:
    """Asks for the value of each constant that is a number."""
    for file in files:
        text = file.read_text("utf-8")[:_CODE_CHARACTERS]
        for name, value in re.findall(r"^(_?[A-Z_]+) = (\d+(?:\.\d+)?)(?:  #|$)", text, re.M):
            yield {"context": text, "prompt": f"What is the value of {name}?", "answer": value}


def passages_in(files: list[Path]) -> Passages:
    passages = defaultdict(list)
    for row in (row for file in files for row in read_good_prompts(file)):
        passage, _, question = row.joined().conversation.prompt.rpartition("\n\n")
        passages[passage].append({"prompt": question, "answer": list(row.answers)})
    return passages


def _among_others(asked: list[str], others: list[str], rng: Random) -> list[str]:
    characters = rng.randint(*_HAYSTACK_CHARACTERS)
    parts = list(asked)
    for other in rng.sample(others, len(others)):
        if other not in parts and sum(map(len, parts)) < characters:
            parts.append(other)
    rng.shuffle(parts)
    return parts


def _unlabelled(question: Line) -> str:
    return str(question["prompt"]).removeprefix("Question: ")


KINDS = {
    kind.__name__: kind for kind in (documents, haystacks, needles, three_at_once, chats, essays)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=[*KINDS, "code"])
    parser.add_argument("files", nargs="+", type=Path)
    arguments = parser.parse_args()
    kind, paths = arguments.kind, arguments.files
    for line in code(paths) if kind == "code" else KINDS[kind](passages_in(paths)):
        print(json.dumps(line))
