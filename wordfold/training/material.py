"""What lessons are written from: the user's passages, and the model's own vocabulary."""

import json
import re
import string
import sysconfig
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from random import Random

_SHORTEST, _USUAL, _LONGEST = 200, 600, 1200  # characters of a passage
_MOST_USES = 12
_RENAMED = 0.35  # of the passages
_FIELDS = (
    *("name", "city", "owner", "code", "password", "email", "link", "file", "colour", "pet"),
    *("product", "author", "street", "order number", "user name", "model", "team", "drug"),
    *("title", "host", "status", "id", "country", "path", "manager"),
)


def sentences_of(text: str) -> list[str]:
    return re.split(r"(?<=\w\w[.!]) (?=[A-Z])", text)


def passages_in(texts: Iterable[str]) -> list[str]:
    """Each once, without the sentences that a template puts in many of them."""
    found = [sentences_of(p) for p in {p for text in texts for p in _stretches(text)}]
    uses = Counter(sentence for sentences in found for sentence in set(sentences))
    kept = {" ".join(s for s in sentences if uses[s] <= _MOST_USES) for sentences in found}
    return sorted(kept - {""})


def _stretches(text: str) -> Iterator[str]:
    """A plain passage as it is; from a long text or one with questions, its runs of prose."""
    if len(text) <= _LONGEST and "?" not in text:
        yield text.strip()
        return
    for line in text.splitlines():
        unlabelled, run = re.sub(r"^[\w ]{1,60}: ", "", line).strip('", '), ""
        for sentence in sentences_of(unlabelled):
            if "?" not in sentence:
                run = f"{run} {sentence}".strip()
            if len(run) > _USUAL:
                yield run[:_LONGEST]
                run = ""
        if len(run) > _SHORTEST:
            yield run


class Material:
    def __init__(self, passages: Sequence[str], vocabulary: Sequence[str], rng: Random) -> None:
        self.passages, self.rng = list(passages), rng

        def tokens(pattern: str) -> list[str]:
            found = [text.strip() for text in vocabulary if re.fullmatch(pattern, text)]
            return found or list(string.ascii_lowercase)

        # From the vocabulary, so that even its rarest tokens are met inside groups.
        self._words = tokens(" [a-z]{3,}")
        self._heads = tokens(" ?[A-Z][a-z]+")
        self._tails = tokens("[a-z]{1,5}")
        seen = set(re.findall(r"\w+", " ".join(passages)))
        self._is_name = {w for w in seen if re.fullmatch("[A-Z][a-zà-ÿ]{3,}", w)}
        self._is_name -= {word.title() for word in seen if word.islower()}
        self._names = sorted(self._is_name) or self._heads

    def word(self) -> str:
        early = self.rng.random() ** 2  # leans to the common ones
        return self._words[int(early * len(self._words))]

    def name(self) -> str:
        rng = self.rng
        if rng.random() < 0.6:
            return rng.choice(self._names)
        return rng.choice(self._heads) + "".join(rng.choices(self._tails, k=rng.randint(0, 2)))

    def passage(self) -> str:
        """Often with other names, so that they must be copied and can't be remembered."""
        text, swaps = self.rng.choice(self.passages), dict[str, str]()
        if self.rng.random() > _RENAMED:
            return text

        def swap(found: re.Match[str]) -> str:
            word = found[0]
            return swaps.setdefault(word, self.name()) if word in self._is_name else word

        return re.sub(r"\b[A-Z]\w+", swap, text)

    def excerpt(self, passage: str) -> str:
        """One sentence of it, or two."""
        sentences = sentences_of(passage)
        at = self.rng.randrange(len(sentences))
        return " ".join(sentences[at : at + (2 if len(sentences[at]) < 90 else 1)])

    def value(self) -> str:
        """Something to be copied exactly."""
        rng, (a, b, c, d) = self.rng, (self.word() for _ in range(4))
        letters = "".join(rng.choices(string.ascii_uppercase, k=rng.randint(2, 4)))
        host = f"{a}.{rng.choice(['com', 'org', 'io', 'net', 'co.uk', 'example'])}"
        names = [self.name(), self.name(), f"{self.name()} {self.name()}", a, f"{a} {b}"]
        codes = [letters, f"{letters}-{rng.randint(10, 9999)}", f"{a}{rng.randint(1, 99)}{letters}"]
        identifiers = [f"{a}_{b}", f"{a}{b.title()}{c.title()}", f"{a}-{b}", f"{a}_{b}".upper()]
        addresses = [
            f"https://{rng.choice(['', 'www.', f'{c}.'])}{host}/{b}{rng.choice('/-_')}{d}",
            f"{self.name().lower()}{rng.choice(['.', '_', ''])}{b}@{host}",
            f"{rng.choice(['', '/', '~/'])}{a}/{b}{rng.choice('/-_')}{c}.{rng.choice(self._tails)}",
            f"{rng.randint(1, 300)} {self.name()} {rng.choice(['Street', 'Road', 'Lane', 'Way'])}",
        ]
        return rng.choice(names + codes + identifiers + addresses)

    def fields(self, count: int) -> list[str]:
        known = self.rng.sample(_FIELDS, count)
        return [field if self.rng.random() < 0.75 else self.word() for field in known]

    def record(self) -> tuple[str, list[str]]:
        """Its text and its fields."""
        row = {field: self.value() for field in self.fields(self.rng.randint(1, 4))}
        whose = ("The", "Our", "Her", "My", f"{self.name()}'s")
        forms = [
            json.dumps(row, ensure_ascii=False),
            json.dumps(row, ensure_ascii=False, indent=2),
            *("\n".join(f"{k}{sign}{v}" for k, v in row.items()) for sign in (": ", " = ")),
            *(" ".join(f"{who} {k} is {v}." for k, v in row.items()) for who in whose),
        ]
        return self.rng.choice(forms), list(row)

    def function(self) -> str:
        lines, at = self.rng.choice(self._functions)
        return "\n".join(lines[at : at + self.rng.randint(3, 14)]).split("\n\n\n")[0]

    @cached_property
    def _functions(self) -> list[tuple[list[str], int]]:
        """Where each function of Python's standard library begins."""
        files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
        sources = [path.read_text("utf-8", errors="ignore").splitlines() for path in files]
        return [(s, i) for s in sources for i, line in enumerate(s) if line.startswith("def ")]
