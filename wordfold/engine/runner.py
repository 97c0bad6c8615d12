"""Runs one forward pass for some jobs. A failure reaches only the job that caused it."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch

from wordfold.base.errors import WordfoldError
from wordfold.engine.ticket import Ticket
from wordfold.engine.trimming import trimmed
from wordfold.model.network import Network
from wordfold.model.passes import Chunk, Output, Step, read_chunk
from wordfold.model.stepping import Prediction, take_steps

log = logging.getLogger("wordfold")
Outcome = Output | list[list[Prediction]] | WordfoldError | None


def run_pass(
    tickets: list[Ticket[Any]], threads: int, give_way: Callable[[], None]
) -> list[Outcome]:
    """One for each ticket. `threads` are running passes at this time, on a core each.

    `give_way` is called in each layer, and may run other jobs' code.
    """
    first = tickets[0]
    if first.work is None:
        return [None]
    if isinstance(first.work, Chunk):
        return [_read(first, first.work, threads, give_way)]
    return _step([t.work for t in tickets if isinstance(t.work, list)], give_way)


def _read(ticket: Ticket[Any], chunk: Chunk, threads: int, give_way: Callable[[], None]) -> Outcome:
    given_away = 0.0

    def in_each_layer() -> None:
        nonlocal given_away
        if ticket.cancelled:
            raise WordfoldError("Stopped.")
        start = time.perf_counter()
        give_way()
        given_away += time.perf_counter() - start

    try:
        output = read_chunk(chunk, in_each_layer)
    except Exception as error:
        return explained(error)
    # Divided, so that a time on one core compares with one on both.
    output.seconds = (output.seconds - given_away) / threads
    return output


def _step(asked: list[list[Step]], give_way: Callable[[], None]) -> list[Outcome]:
    """`asked` holds each job's steps."""
    every_step = [step for steps in asked for step in steps]
    batches: dict[Network, list[Step]] = defaultdict(list)  # a checkpoint is a second network
    for step in every_step:
        batches[step.cache.network].append(step)
    outputs: dict[Step, list[Prediction]] = {}
    try:
        for batch in batches.values():
            predictions = take_steps(trimmed(batch, len(asked)), give_way)
            outputs.update(zip(batch, predictions, strict=True))
        return [[outputs[step] for step in steps] for steps in asked]
    except Exception as error:
        if len(asked) == 1:
            return [explained(error)]
    # Tried one by one, only the job at fault fails.
    return [_step([steps], give_way)[0] for steps in asked]


def explained(error: Exception) -> WordfoldError:
    """A new error without the traceback, whose frames would keep the request's cache alive."""
    if isinstance(error, WordfoldError):
        return type(error)(str(error))
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in str(error):
        return WordfoldError("Out of memory. Try a shorter prompt, or fewer new tokens.")
    log.error("A request failed", exc_info=error)
    return WordfoldError(f"This request failed ({type(error).__name__}); the log has the details.")
