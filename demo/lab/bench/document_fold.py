"""The work that times the document fold: a first and a second question on one document."""

import time
from typing import NamedTuple

from wordfold.compare.service import Service

from .race import Figures, compared
from .workload import Prompts

_TOKENS = 1000
_WARM_UP_TOKENS = 50
_SETTINGS = {"fold": "document", "system": "Answer briefly.", "max_new_tokens": 32}
_FIRST_QUESTION = "When does the ferry leave the harbour?"
_SECOND_QUESTION = "Why does the baker open early?"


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


def _ask(service: Service, question: str, document: str) -> Wait:
    start = time.perf_counter()
    future = service.compare(question, _SETTINGS | {"document": document})
    while not (future.is_decoding or future.finished.is_set()):
        service.engine.tick()
    first_token = time.perf_counter() - start
    future.result()
    return Wait(first_token, time.perf_counter() - start)
