"""Writes synthetic prompts from plain passages: questions, quoting, records, tables and code."""

import json
import re
import string
import sysconfig
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from random import Random
from typing import Any

from wordfold.schema.conversation import Conversation
from wordfold.schema.settings import Settings
from wordfold.train.teacher import Teacher

_SHORTEST, _USUAL, _LONGEST = 200, 600, 1200  # characters of a passage
_MOST_USES = 12
_RENAMED = 0.35  # of the passages
_FIELDS = (
    *("name", "city", "owner", "code", "password", "email", "link", "file", "colour", "pet"),
    *("product", "author", "street", "order number", "user name", "model", "team", "drug"),
    *("title", "host", "status", "id", "country", "path", "manager"),
)

Written = dict[str, Any]  # a row of a prompt file
_PASSAGE_TOKENS, _QUESTION_TOKENS, _REQUEST_TOKENS = 150, 24, 56
_PASSAGES_PER_EXAMPLE = 0.2
_LEADS = (
    *("{name} (born", "{name} was a", "{name} is a town in", "In {year}, {name}", "The {word} is"),
    *("The history of {word}", "The term {word}", "By {year}, the {word}", "Most {word}", "{name}"),
)
ASKING = (
    "Text: The bridge over the Tarn was finished in 1882 by the engineer Paul Oudin.\n"
    "Question: Who finished the bridge over the Tarn?\n\n"
    "Text: Because the soil is poor in nitrogen, these plants trap insects in sticky leaves.\n"
    "Question: What do the plants use to trap insects?\n\n"
    "Text: {}\nQuestion:"
)
ASKERS = (
    *[""] * 12,
    *(" What", " What", " What", " Who", " When", " Where", " Which", " How", " Why", " In"),
)
_OPENERS = (
    *("Why", "Why do", "Why does", "Why is", "What", "What is", "What is the", "What are", "Who"),
    *("Which", "Where", "When", "How", "How do", "How many", "Is", "Can you", "Explain", "Write"),
    *("Write a", "Give me", "Name", "Tell me", "List", "Compare", "Translate", "Fix", "Please"),
    *("My", "I", "If", "A", "The", "Do not", "In", "You", "Create", "Describe", "Rewrite"),
)
_WITH_QUESTION = (
    *["{text}\n\nQuestion: {question}"] * 6,
    *("{text}\n\n{question}", "{text}\n\n{question}", "{text} {question}", "{text}\nQ: {question}"),
    "{question}\n\n{text}",
    "Read this and answer the question.\n\n{text}\n\n{question}",
    "Context: {text}\nQuestion: {question}\nAnswer briefly.",
)
_QUOTING = ("Repeat this text exactly: {}", "Repeat this sentence: {}", "Copy this:\n{}")
_TASKS = (
    *("Summarise this in one sentence:\n\n{}", "{}\n\nSummarize the text.", "{}"),
    *("Rewrite this more simply: {}", "{}\n\nList every name in the text."),
    *("Translate into English: {}", "Translate into French: {}", "Fix any mistakes:\n{}"),
    *("{}\n\nWhat is this about?", "{}\n\nWrite a title for this.", "Is this good news? {}"),
)
_ABOUT_FIELD = (
    *("What is the {}?", "What is the {}?", "Tell me the {}.", 'What is the value of "{}"?'),
    *("Give only the {}.", "Which {} is it?"),
)
_ABOUT_CODE = (
    *("What does this do?\n\n{}", "{}\n\nAdd type hints.", "{}\n\nHow do I call this?"),
    "Find the bug:\n```python\n{}\n```",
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


class Writer:
    def __init__(self, teacher: Teacher, passages: Sequence[str], seed: int) -> None:
        self.teacher, self.rng = teacher, Random(seed)
        self.material = Material(passages, teacher.vocabulary, self.rng)

    def write(self, count: int, progress: Callable[[str], None]) -> list[Written]:
        """About `count` examples: a question that the model fails to finish is left out."""

        def some(share: float, make: Callable[[], Any]) -> list[Any]:
            return [make() for _ in range(max(1, round(share * count)))]

        rng, material = self.rng, self.material
        if len(material.passages) < count:
            progress("Writing more passages")
            self.add_passages(count)
        progress("Writing questions on the passages")
        asked = self._ask(some(0.55, material.passage))
        progress("Writing requests")
        prompts = self._requests(some(0.15, lambda: rng.choice(_OPENERS)))
        for passage, excerpt, question in asked:
            if rng.random() < 0.2:
                prompts.append(excerpt + rng.choice([" ", " ", "\n", "\n\n"]) + question)
            else:
                text = self._among_others(passage)
                prompts.append(rng.choice(_WITH_QUESTION).format(text=text, question=question))
        prompts += some(0.07, lambda: rng.choice(_TASKS).format(self._text()))
        prompts += some(0.07, self._quoting) + some(0.09, self._record) + some(0.03, self._table)
        prompts += some(0.02, lambda: rng.choice(_ABOUT_CODE).format(material.function()))
        raw = some(0.025, self._unfinished) + some(0.015, self._pattern)
        raw += [f"{text}\nQ: {question}\nA:" for _, text, question in asked[: count // 100]]
        rows: list[Written] = [{"prompt": prompt.strip()} for prompt in prompts]
        rows += [{"prompt": prompt, "settings": {"raw": True}} for prompt in raw]
        return [row for row in rows if row["prompt"].strip()]

    def _continue(
        self, beginnings: Sequence[str], raw: bool, steps: int, temperature: float, until: str = ""
    ) -> list[str]:
        """The model goes on writing each text, or, under its template, the user's own turn."""
        model, settings = self.teacher.model, Settings(raw=raw)
        encoded = model.tokenizer.encode_many([(Conversation(t), settings) for t in beginnings])
        room = model.network.arch.positions - steps
        prompts = [ids[: min(user.stop, room)] for ids, user in encoded]
        heat, seed = [temperature] * len(prompts), self.rng.getrandbits(32)
        control = model.tokenizer.control_ids | model.end_ids
        endings = self.teacher.generate(prompts, steps, heat, seed, until)
        return [model.tokenizer.decode([i for i in ids if i not in control]) for ids in endings]

    def _lead(self) -> str:
        rng, material = self.rng, self.material
        if rng.random() < 0.4:
            return " ".join(material.excerpt(material.passage()).split()[:12])
        facts = {"name": material.name(), "word": material.word(), "year": rng.randint(1200, 2015)}
        return rng.choice(_LEADS).format(**facts)

    def add_passages(self, examples: int) -> None:
        """A few thousand passages hold too few of the pairs that a visitor may type."""
        leads = [self._lead() for _ in range(max(1, round(_PASSAGES_PER_EXAMPLE * examples)))]
        endings = self._continue(leads, raw=True, steps=_PASSAGE_TOKENS, temperature=0.85)
        texts = (" ".join((lead + end).split()) for lead, end in zip(leads, endings, strict=True))
        whole_sentences = (" ".join(sentences_of(text)[:-1]) for text in texts)
        self.material.passages += passages_in(whole_sentences)

    def _ask(self, passages: list[str]) -> list[tuple[str, str, str]]:
        """(passage, excerpt, question). Shown a whole passage, a model asks only about its gist."""
        excerpts = [self.material.excerpt(passage) for passage in passages]
        askers = self.rng.choices(ASKERS, k=len(passages))
        beginnings = [ASKING.format(e) + asker for e, asker in zip(excerpts, askers, strict=True)]
        endings = self._continue(
            beginnings, raw=True, steps=_QUESTION_TOKENS, temperature=0.5, until="?\n"
        )
        written = zip(passages, excerpts, askers, endings, strict=True)
        return [
            (passage, excerpt, found[0].strip())
            for passage, excerpt, asker, ending in written
            if (found := re.match(r"[^\n?]{8,}\?", asker + ending))
        ]

    def _requests(self, openers: list[str]) -> list[str]:
        requests = []
        endings = self._continue(openers, raw=False, steps=_REQUEST_TOKENS, temperature=0.85)
        for opener, ending in zip(openers, endings, strict=True):
            first_sentence = re.match(r".{12,}?[?.](?=\s)", opener + ending)
            is_short = first_sentence and self.rng.random() < 0.6
            requests.append(first_sentence[0] if first_sentence and is_short else opener + ending)
        return requests

    def _among_others(self, passage: str) -> str:
        """Now and then with a neighbour, or hidden among many, as in a long prompt."""
        rng, chance = self.rng, self.rng.random()
        others = rng.randint(3, 12) if chance < 0.03 else 1 if chance < 0.15 else 0
        passages = [self.material.passage() for _ in range(others)]
        passages.insert(rng.randint(0, others), passage)
        return (" " if others == 1 else "\n\n").join(passages)

    def _text(self) -> str:
        passage = self.material.passage()
        return passage if self.rng.random() < 0.4 else self.material.excerpt(passage)

    def _quoting(self) -> str:
        rng, material = self.rng, self.material
        if rng.random() < 0.65:
            text = material.excerpt(material.passage())
        else:  # nothing in it can be guessed
            kinds = rng.choices([material.word, material.name, material.value], k=rng.randint(2, 9))
            text = " ".join(make() for make in kinds)
        return rng.choice(_QUOTING).format(text)

    def _record(self) -> str:
        text, fields = self.material.record()
        question = self.rng.choice(_ABOUT_FIELD).format(self.rng.choice(fields))
        return text + self.rng.choice([" ", "\n", "\n\n"]) + question

    def _table(self) -> str:
        rng, material = self.rng, self.material
        header = material.fields(rng.randint(2, 3))
        makers = rng.choices([material.word, material.name, material.value], k=len(header))
        rows = [[make() for make in makers] for _ in range(rng.randint(2, 4))]
        if rng.random() < 0.65:
            lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
            lines.insert(1, "|---" * len(header) + "|")
        else:
            lines = [",".join(row) for row in (header, *rows)]
        question = f"What is the {rng.choice(header[1:])} of {rng.choice(rows)[0]}?"
        return "\n".join(lines) + "\n\n" + question

    def _unfinished(self) -> str:
        return self.material.passage()[: self.rng.randint(40, 500)].rsplit(" ", 1)[0]

    def _pattern(self) -> str:
        rng = self.rng
        sign = rng.choice([" -> ", ": ", " = ", ", ", " => "])
        change = rng.choice([str.upper, str.title, str.lower, "{}s".format, "{}ing".format])
        *shown, last = (self.material.word() for _ in range(rng.randint(3, 7)))
        return "".join(f"{word}{sign}{change(word)}\n" for word in shown) + last + sign.rstrip()
