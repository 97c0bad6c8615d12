"""Has the model answer the documents' questions, and makes lessons for both folds of that."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

from wordfold.model.loading import Model
from wordfold.schema.conversation import Conversation
from wordfold.schema.settings import Settings
from wordfold.train.examples import SYSTEM_MESSAGES
from wordfold.train.teacher import runs_within

from .branches import complete
from .documents import QUESTIONS, Document

_ANSWER_TOKENS = 40
_LONGEST_QUESTION, _LONGEST_TEXT = 120, 4000  # tokens
_ROWS_OF_A_DOCUMENT, _ROWS_AT_ONCE = 300, 120_000  # that are answered
_TOKENS_IN_A_BATCH, _LESSONS_IN_A_BATCH = 4000, 20
_FOLLOW_UPS_WEIGHT = 0.3
_RAW_SHARE, _CHAT_SHARE = 0.04, 0.08


class Frame(NamedTuple):
    """The tokens that a template puts around the turns."""

    opening: list[int]
    closing: list[int]  # after a user's turn
    between: list[int]  # after an answer


class Exchange(NamedTuple):
    question: list[int]  # with the frame's closing
    answer: list[int]


class Answered(NamedTuple):
    frame: Frame
    document: list[int]
    gap: list[int]  # between it and a question
    exchanges: list[Exchange]


class Row(NamedTuple):
    """A token that is read after the folded text."""

    id: int
    branch: int
    weight: float  # of the KL of its prediction
    is_watched: bool  # whether its attention counts in the need


class Lesson(NamedTuple):
    text: list[int]  # which is folded
    rows: list[Row]
    sees_question: bool


def answered(model: Model, documents: Sequence[Document]) -> list[Answered]:
    rng = Random(1)
    encode = model.tokenizer.plain_ids
    frames = {system: _frame(model, system) for system in set(SYSTEM_MESSAGES)}
    raw = Frame([], encode("\nAnswer:"), encode("\n\n"))
    asked = []
    for document in documents:
        is_raw = document.text and rng.random() < _RAW_SHARE
        frame = raw if is_raw else frames[rng.choice(SYSTEM_MESSAGES)]
        gap = encode("\n") * rng.choice([2, 2, 2, 2, 1]) if document.text else []
        questions = [encode(text)[-_LONGEST_QUESTION:] for text in document.questions]
        exchanges = [Exchange(ids + frame.closing, []) for ids in questions]
        asked.append(Answered(frame, encode(document.text)[:_LONGEST_TEXT], gap, exchanges))

    asked.sort(key=lambda each: len(each.document))
    sizes = [len(each.document) + _ROWS_OF_A_DOCUMENT for each in asked]
    for some in runs_within(sizes, _ROWS_AT_ONCE):
        batch = asked[some]
        texts = [each.frame.opening + each.document for each in batch]
        questions_by_text = [[each.gap + own.question for own in each.exchanges] for each in batch]
        answers = complete(model.network, texts, questions_by_text, _ANSWER_TOKENS, model.end_ids)
        for each, own in zip(batch, answers, strict=True):
            for exchange, answer in zip(each.exchanges, own, strict=True):
                exchange.answer.extend(answer)
    return asked


def _frame(model: Model, system: str) -> Frame:
    tokenizer = model.tokenizer
    settings = Settings(system=system)
    first = tokenizer.encode(Conversation("a"), settings)
    second = tokenizer.encode(Conversation("c", (("user", "a"), ("assistant", "b"))), settings)
    after_answer = len(first.ids) + len(tokenizer.plain_ids("b"))
    between = second.ids[after_answer : second.user.start]
    return Frame(first.ids[: first.user.start], first.ids[first.user.stop :], between)


def lessons_from(documents: Sequence[Answered], rng: Random) -> Iterator[Lesson]:
    """Makes one lesson for each fold from each document. Another `rng` gives other lessons."""
    short = [each for each in documents if len(each.document) < 250]
    for document in documents:
        if rng.random() < _CHAT_SHARE:
            others = rng.choices(short, k=rng.choice([0, 0, 1, 2, 4]))
            text, exchanges = _chat([document, *others], rng)
            gap = []
        else:
            text = document.frame.opening + document.document
            exchanges = document.exchanges
            gap = document.gap
        if exchanges:
            yield _before_the_question(text, gap, exchanges, len(document.frame.opening))
            yield _after_the_question(text + gap, exchanges, document.frame, rng)


def _chat(documents: list[Answered], rng: Random) -> tuple[list[int], list[Exchange]]:
    """Returns a conversation on these documents, and some questions that it has not asked yet."""
    frame = documents[0].frame
    text = list(frame.opening)
    unasked = []
    for document in documents:
        count = rng.randint(1, 2)
        text += document.document + document.gap
        for exchange in document.exchanges[:count]:
            text += exchange.question + exchange.answer[:-1] + frame.between
        unasked += document.exchanges[count:]
    return text, rng.sample(unasked, min(QUESTIONS, len(unasked)))


def _before_the_question(
    text: list[int], gap: list[int], exchanges: list[Exchange], opening: int
) -> Lesson:
    rows = []
    for branch, (question, answer) in enumerate(exchanges):
        rows += [Row(id_, branch, 0, True) for id_ in gap + question[:-1]]
        weight = 1 / len(answer) / len(exchanges)
        rows += [Row(id_, branch, weight, True) for id_ in question[-1:] + answer[:-1]]
    return Lesson(_to_a_common_length(text, opening), rows, sees_question=False)


def _after_the_question(
    text: list[int], exchanges: list[Exchange], frame: Frame, rng: Random
) -> Lesson:
    """The answer goes on into a follow-up, which is asked of the same folded cache."""
    (question, answer), *others = rng.sample(exchanges, len(exchanges))
    rows = [Row(id_, 0, 1 / len(answer), True) for id_ in answer[:-1] or answer]
    for later in others[:1]:
        rows += [Row(id_, 0, 0, False) for id_ in frame.between + later.question[:-1]]
        weight = _FOLLOW_UPS_WEIGHT / len(later.answer)
        rows += [Row(id_, 0, weight, False) for id_ in later.question[-1:] + later.answer[:-1]]
    text = _to_a_common_length(text + question, len(frame.opening))
    return Lesson(text, rows, sees_question=True)


def _to_a_common_length(text: list[int], opening: int) -> list[int]:
    """Cuts the first words of a long text, since a batch's texts must be equally long."""
    step = 1 if len(text) < 256 else 8 if len(text) < 640 else 64
    return text[:opening] + text[opening + len(text) % step :]


def batches_of(lessons: Sequence[Lesson], rng: Random) -> list[list[Lesson]]:
    """The lessons of a batch are for one fold, and their texts have one length."""
    alike: dict[tuple[int, bool], list[Lesson]] = defaultdict(list)
    for lesson in rng.sample(lessons, len(lessons)):
        if len(lesson.text) >= 16:
            alike[len(lesson.text), lesson.sees_question].append(lesson)
    batches = []
    for (tokens, _), own in alike.items():
        most = max(1, min(_LESSONS_IN_A_BATCH, _TOKENS_IN_A_BATCH // tokens))
        count = -(-len(own) // most)
        batches += [own[first::count] for first in range(count)]
    rng.shuffle(batches)
    return batches
