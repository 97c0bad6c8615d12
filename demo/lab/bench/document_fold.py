"""The benchmarks that ask several questions of one document."""

import time
from functools import partial
from itertools import product
from statistics import fmean
from typing import NamedTuple

from wordfold.compare.batch import Batch
from wordfold.compare.service import Service
from wordfold.io.prompts.rows import good_rows_from

from ...teaching.examples import EXAMPLES, PAGE_DEFAULTS
from .contestants import Contestants
from .http_server import Server
from .kvpress_peer import ABSENT, Timed
from .race import Figures, Race, Runner, compared, seconds
from .transformers_peer import batched_cache
from .workload import Prompts

_TOKENS = 1000
_WARM_UP_TOKENS = 50
_SETTINGS: dict[str, object] = {
    "fold": "document",
    "system": "Answer briefly.",
    "max_new_tokens": 32,
}
_QUESTIONS = (
    "When does the ferry leave the harbour?",
    "Why does the baker open early?",
    "What was the old mill turned into?",
    "Who keeps a record of the birds?",
    "What does the council argue about?",
)
_FIRST_QUESTION, _SECOND_QUESTION = _QUESTIONS[:2]
_PASSAGES = {200: 4, _TOKENS: 2}  # how many a file has, by their tokens
_ASKING = ("What does the text say of", "Tell me about", "What do we know about")
_SUBJECTS = (
    "lighthouse",
    "storm",
    "granite",
    "boat",
    "island",
    "lamp",
    "sailor",
    "cat",
    "hotel",
    "brother",
)


class Wait(NamedTuple):
    """Seconds from asking."""

    first_token: float
    both_answers: float


def first_and_second_question(service: Service, prompts: Prompts, repeats: int) -> list[Figures]:
    """The service must be unthreaded. Each repeat has a new document and a new visitor."""
    _ask(service, _FIRST_QUESTION, prompts.make(_WARM_UP_TOKENS))  # loads what the fold needs
    waits: dict[str, list[Wait]] = {"the second question": [], "the first question": []}
    for _ in range(repeats):
        visitor = service.for_visitor(object())
        document = prompts.make(_TOKENS)
        waits["the first question"].append(_ask(visitor, _FIRST_QUESTION, document))
        waits["the second question"].append(_ask(visitor, _SECOND_QUESTION, document))

    to_start = {name: [wait.first_token for wait in own] for name, own in waits.items()}
    to_end = {name: [wait.both_answers for wait in own] for name, own in waits.items()}
    about = f"A document of {_TOKENS:,} tokens"
    return [
        compared(f"{about}: until both answers begin", "s", to_start),
        compared(f"{about}: until both answers end", "s", to_end),
    ]


def five_questions(service: Service, prompts: Prompts, peer: Timed | None, race: Race) -> Figures:
    """kvpress is given all questions at once. It writes one answer to each, and Wordfold two."""
    documents = [prompts.make(_TOKENS) for _ in range(race.repeats)]

    def at_once(repeat: int) -> float:
        rows = good_rows_from([{"prompt": question} for question in _QUESTIONS])
        settings = _SETTINGS | {"document": documents[repeat]}
        batch = Batch(service.for_visitor(object()), rows, settings)
        return seconds(list, batch.results(range(len(rows))))

    def in_turn(repeat: int) -> float:
        visitor = service.for_visitor(object())
        return sum(_ask(visitor, each, documents[repeat]).both_answers for each in _QUESTIONS)

    runners: dict[str, Runner] = {"Wordfold, given all": at_once, "Wordfold, in turn": in_turn}
    if peer:
        briefly = [f"\n\n{question} Answer briefly." for question in _QUESTIONS]
        steps = _SETTINGS["max_new_tokens"]
        runners["kvpress with KVzip"] = lambda repeat: peer(
            "ask", documents[repeat], briefly, steps
        )
    figures = race(f"Five questions on a document of {_TOKENS:,} tokens", "s", runners)
    return figures if peer else figures | {"absent": ABSENT}


def files(service: Service, prompts: Prompts, race: Race) -> list[Figures]:
    """Times a file with five questions to a passage, against the same rows each read by itself."""
    stranger = service.for_visitor(None, is_one_person=False)

    def together(batch: Batch, _: int) -> float:
        return seconds(list, batch.results(range(len(batch.rows))))

    def apart(asked: list[dict[str, str]], settings: dict[str, object], _: int) -> float:
        jobs = [
            partial(stranger.comparison, row["prompt"], settings | {"document": row["document"]})
            for row in asked
        ]
        return seconds(list, stranger.in_order(jobs))

    figures = []
    for (tokens, count), fold in product(_PASSAGES.items(), ("document", "cache")):
        passages = [prompts.make(tokens) for _ in range(count)]
        asked = [{"document": text, "prompt": each} for text, each in product(passages, _QUESTIONS)]
        settings = _SETTINGS | {"fold": fold}
        runners: dict[str, Runner] = {
            "a passage is read once": partial(
                together, Batch(stranger, good_rows_from(asked), settings)
            ),
            "each row reads its own": partial(apart, asked, settings),
        }
        work = f"A file, {fold} fold: five questions each on {count} passages of {tokens:,} tokens"
        figures.append(race(work, "s", runners))
    return figures


def opening_class(
    contestants: Contestants, server: Server, visitors: int, steps: int | None, race: Race
) -> Figures:
    """Each visitor asks a question of their own about the text that the page opens on.

    Without `steps` the answers end where the model ends them, so they are first made untimed.
    """
    _, opening, own, _ = next(iter(EXAMPLES.values()))
    settings = PAGE_DEFAULTS | own | {"expected": ""} | ({"max_new_tokens": steps} if steps else {})
    questions = [f"{start} the {subject}?" for subject, start in product(_SUBJECTS, _ASKING)]
    asked = [questions[number % len(questions)] for number in range(visitors)]
    server.stream_together("run", [opening], **settings)  # as the first visitor of the day does

    def ours(_: int) -> float:
        return max(last for _, last in server.stream_together("run", asked, **settings))

    lengths = [(steps, steps)] * visitors if steps else _lengths(contestants, asked, settings)
    pairs = [
        contestants.folded_pair(question, *own_lengths, settings)
        for question, own_lengths in zip(asked, lengths, strict=True)
    ]
    name, theirs = contestants.theirs(batched_cache, [pairs] * race.repeats)
    answers = f"{steps} steps" if steps else "whole answers"
    work = f"{visitors} at once over HTTP: questions of the opening text, {answers}"
    tokens = [length for pair in lengths for length in pair]
    figures = race(work, "s", {"Wordfold": ours, name: theirs})
    figures["counts"] = {
        "tokens in an answer": f"{min(tokens)} to {max(tokens)}, mean {fmean(tokens):.0f}",
        "peak": f"{server.peak_mb:,.0f} MB",
    }
    return figures


def _lengths(
    contestants: Contestants, questions: list[str], settings: dict[str, object]
) -> list[tuple[int, int]]:
    service = contestants.service.keeping_documents()
    futures = [service.compare(question, settings) for question in questions]
    results = [future.result() for future in futures]
    return [(len(each["standard"]["steps"]), len(each["grouped"]["steps"])) for each in results]


def _ask(service: Service, question: str, document: str) -> Wait:
    start = time.perf_counter()
    future = service.compare(question, _SETTINGS | {"document": document})
    while not (future.is_decoding or future.finished.is_set()):
        service.engine.tick()
    first_token = time.perf_counter() - start
    future.result()
    return Wait(first_token, time.perf_counter() - start)
