"""Writes documents, each with some questions, from passages and from prompt files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random

from wordfold.model.loading import Model
from wordfold.train.synthesis import ASKERS, ASKING, Material, sentences_of

from .branches import complete

QUESTIONS = 4  # of one document, at most
_QUESTION_TOKENS = 20
_ASKED_AT_ONCE = 2000
_LONGEST_EXCERPT = 240  # characters
_LABELS = (*["Question: {}"] * 5, *["{}"] * 4, "Q: {}", "{} Answer briefly.")
_TASKS = (
    *("Summarise this in one sentence.", "Summarize the text.", "What is this about?"),
    *("List every name in the text.", "Write a title for this.", "Translate it into English."),
    *("Repeat the text above exactly.", "Rewrite this more simply.", "What are the main points?"),
)
_ABOUT_CODE = (
    *("What does this do?", "Add type hints.", "How do I call this?", "What does it return?"),
    *("Find the bug.", "Which arguments does it take?", "What is the first function's name?"),
)


@dataclass
class Document:
    text: str
    questions: list[str] = field(default_factory=list)
    excerpts: list[str] = field(default_factory=list)  # of which the model is to ask more


class DocumentWriter:
    def __init__(self, model: Model, passages: Sequence[str], prompts: Sequence[str]) -> None:
        self._model = model
        self._prompts = prompts
        self._rng = Random(0)
        vocabulary = model.tokenizer.vocabulary(model.network.arch.vocabulary)
        self._material = Material(passages, vocabulary, self._rng)
        marks = (id_ for id_, text in enumerate(vocabulary) if "?" in text or "\n" in text)
        self._question_ends = frozenset(marks)

    def write(self, count: int) -> list[Document]:
        shares = {
            self._passage: 50,
            self._long_text: 4,
            self._given_prompt: 33,
            self._records: 5,
            self._table: 4,
            self._code: 4,
        }
        makers = self._rng.choices(list(shares), list(shares.values()), k=count)
        documents = [make() for make in makers]
        self._ask([each for each in documents if each.excerpts])
        for document in documents:
            self._vary_questions(document)
        return [each for each in documents if each.questions]

    def _passage(self) -> Document:
        return self._prose(self._rng.choice([1, 1, 1, 2, 2, 3]))

    def _long_text(self) -> Document:
        return self._prose(round(4 * 6 ** self._rng.random()))

    def _prose(self, count: int) -> Document:
        """Joins some passages, and now and then hides a fact in them that can't be guessed."""
        rng, material = self._rng, self._material
        passages = [material.passage() for _ in range(count)]
        excerpts = [material.excerpt(rng.choice(passages)) for _ in range(QUESTIONS)]
        questions = []
        if rng.random() < (0.08 if count < 4 else 0.5):
            subject = f"{material.fields(1)[0]} {rng.choice(['of', 'for'])} {material.name()}"
            place = rng.randrange(count)
            sentences = sentences_of(passages[place])
            sentences.insert(rng.randrange(len(sentences)), f"The {subject} is {self._value()}.")
            passages[place] = " ".join(sentences)
            questions.append(f"What is the {subject}?")
        text = rng.choice(["\n\n", "\n\n", "\n", " "]).join(passages)
        return Document(text, questions, excerpts[len(questions) :])

    def _given_prompt(self) -> Document:
        """Takes a prompt's last paragraph for its question, or else its last sentence."""
        prompt = self._rng.choice(self._prompts).strip()
        text, _, question = prompt.rpartition("\n\n")
        if not text:
            *sentences, question = sentences_of(prompt)
            text = " ".join(sentences)
        if not text:
            return Document("", [prompt])
        if len(question) > _LONGEST_EXCERPT:
            return Document(prompt, self._rng.sample(_TASKS, 2))
        return Document(text, [question, self._rng.choice(_TASKS)])

    def _records(self) -> Document:
        records = [self._material.record() for _ in range(self._rng.randint(1, 3))]
        fields = [name for _, names in records for name in names]
        self._rng.shuffle(fields)
        questions = [f"What is the {name}?" for name in fields]
        return Document("\n".join(text for text, _ in records), questions)

    def _table(self) -> Document:
        rng, material = self._rng, self._material
        header = material.fields(rng.randint(2, 4))
        makers = rng.choices([material.word, material.name, self._value], k=len(header))
        rows = [[make() for make in makers] for _ in range(rng.randint(QUESTIONS, 10))]
        line = rng.choice([lambda cells: f"| {' | '.join(cells)} |", ",".join])
        asked = rng.sample(rows, QUESTIONS)
        questions = [f"What is the {rng.choice(header[1:])} of {row[0]}?" for row in asked]
        return Document("\n".join(map(line, [header, *rows])), questions)

    def _code(self) -> Document:
        functions = [self._material.function() for _ in range(self._rng.randint(1, 3))]
        return Document("\n\n\n".join(functions), self._rng.sample(_ABOUT_CODE, 3))

    def _value(self) -> str:
        if self._rng.random() < 0.4:
            return str(self._rng.randrange(10 ** self._rng.randint(2, 8)))
        return self._material.value()

    def _ask(self, documents: list[Document]) -> None:
        """The model writes a question on each excerpt, after two examples."""
        tokenizer = self._model.tokenizer
        examples, lead = ASKING.split(" {}")
        wanted = [
            (document, excerpt[:_LONGEST_EXCERPT], self._rng.choice(ASKERS))
            for document in documents
            for excerpt in document.excerpts
        ]
        wanted.sort(key=lambda each: len(each[1]))
        for start in range(0, len(wanted), _ASKED_AT_ONCE):
            batch = wanted[start : start + _ASKED_AT_ONCE]
            beginnings = [tokenizer.plain_ids(f" {text}{lead}{asker}") for _, text, asker in batch]
            firsts = range(0, len(batch), QUESTIONS)
            by_text = [beginnings[first : first + QUESTIONS] for first in firsts]
            texts = [tokenizer.plain_ids(examples)] * len(by_text)
            written = complete(
                self._model.network, texts, by_text, _QUESTION_TOKENS, self._question_ends
            )
            endings = (ending for own in written for ending in own)
            for (document, _, asker), ending in zip(batch, endings, strict=True):
                if question := re.match(r"[^\n?]{8,}\?", asker + tokenizer.decode(ending)):
                    document.questions.append(question[0].strip())

    def _vary_questions(self, document: Document) -> None:
        """Now and then it asks several questions at once, or gives a task on the whole text."""
        rng = self._rng
        plain = document.questions[:QUESTIONS]
        if not document.excerpts:
            document.questions = plain
            return
        document.questions = [rng.choice(_LABELS).format(question) for question in plain]
        chance = rng.random()
        if chance < 0.25 and len(plain) >= 3:
            label = rng.choice(["Q{}: ", "{}. ", "{}) "])
            lines = [label.format(n) + question for n, question in enumerate(plain[:3], 1)]
            heading = rng.choice(["", "Answer each question.\n", "Answer these questions:\n"])
            document.questions[-1] = heading + "\n".join(lines)
        elif chance > 0.7:
            document.questions[QUESTIONS - 1 :] = [rng.choice(_TASKS)]
