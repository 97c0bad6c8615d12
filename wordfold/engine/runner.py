"""Runs one forward pass for some jobs. A failure reaches only the job that caused it."""

import logging
from collections import defaultdict
from typing import Any

import torch

from wordfold.base.errors import WordfoldError
from wordfold.engine.ticket import Ticket
from wordfold.model.network import Network
from wordfold.model.passes import Chunk, Output, Step, read_chunk, take_steps

log = logging.getLogger("wordfold")
Outcome = Output | list[Output] | WordfoldError


def run_pass(tickets: list[Ticket[Any]], threads: int) -> list[Outcome]:
    """One for each ticket. `threads` are running passes at this time, on a core each."""
    first = tickets[0]
    if not isinstance(first.work, Chunk):
        return _step([ticket.work for ticket in tickets if isinstance(ticket.work, list)])
    try:
        output = read_chunk(first.work, lambda: first.cancelled)
    except Exception as error:
        return [explained(error)]
    output.seconds /= threads  # so that a time on one core compares with one on both
    return [output]


def _step(asked: list[list[Step]]) -> list[Outcome]:
    """`asked` holds each job's steps."""
    every_step = [step for steps in asked for step in steps]
    lengths = {step.cache: step.cache.length for step in every_step}
    batches: dict[Network, list[Step]] = defaultdict(list)  # a checkpoint is a second network
    for step in every_step:
        batches[step.cache.network].append(step)
    outputs: dict[Step, Output] = {}
    try:
        for batch in batches.values():
            outputs.update(zip(batch, take_steps(batch), strict=True))
        return [[outputs[step] for step in steps] for steps in asked]
    except Exception as error:
        if len(asked) == 1:
            return [explained(error)]
    for cache, length in lengths.items():
        cache.length = length
    # Tried one by one, only the job at fault fails.
    return [_step([steps])[0] for steps in asked]


def explained(error: Exception) -> WordfoldError:
    """A new error without the traceback, whose frames would keep the request's cache alive."""
    if isinstance(error, WordfoldError):
        return type(error)(str(error))
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in str(error):
        return WordfoldError("Out of memory. Try a shorter prompt, or fewer new tokens.")
    log.error("A request failed", exc_info=error)
    return WordfoldError(f"This request failed ({type(error).__name__}); the log has the details.")
