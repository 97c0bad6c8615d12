"""Runs one forward pass for some jobs. A failure reaches only the job that caused it."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch

from wordfold.engine.job import Future, longest_chunk
from wordfold.model.attention import Step
from wordfold.model.network import Network
from wordfold.model.passes import (
    Chunk,
    PrefillOutput,
    StepOutput,
    decode_steps,
    prefill_chunk,
)
from wordfold.schema.errors import WordfoldError

log = logging.getLogger("wordfold")
Outcome = PrefillOutput | list[list[StepOutput]] | WordfoldError | None


def run_pass(
    futures: list[Future[Any]], threads: int, give_way: Callable[[], None]
) -> list[Outcome]:
    """One for each future. `threads` are running passes at this time, on a core each.

    `give_way` is called in each layer, and may run other jobs' code.
    """
    first = futures[0]
    if isinstance(first.work, Chunk):
        return [_prefill(first, first.work, threads, give_way)]
    if not first.is_decoding:
        return [None]
    return _decode([f.work for f in futures if isinstance(f.work, list)], give_way)


def _prefill(
    future: Future[Any], chunk: Chunk, threads: int, give_way: Callable[[], None]
) -> Outcome:
    given_away = 0.0

    def in_each_layer() -> None:
        nonlocal given_away
        if future.cancelled:
            raise WordfoldError("Stopped.")
        start = time.perf_counter()
        give_way()
        given_away += time.perf_counter() - start

    try:
        output = prefill_chunk(chunk, in_each_layer)
    except Exception as error:
        return explained(error)
    # Divided, so that a time on one core compares with one on both.
    output.seconds = (output.seconds - given_away) / threads
    return output


def _decode(asked: list[list[Step]], give_way: Callable[[], None]) -> list[Outcome]:
    """`asked` holds each job's steps."""
    every_step = [step for steps in asked for step in steps]
    batches: dict[Network, list[Step]] = defaultdict(list)  # a checkpoint is a second network
    for step in every_step:
        batches[step.cache.network].append(step)
    outputs: dict[Step, list[StepOutput]] = {}
    try:
        for batch in batches.values():
            predictions = decode_steps(trimmed(batch, len(asked)), give_way)
            outputs.update(zip(batch, predictions, strict=True))
        return [[outputs[step] for step in steps] for steps in asked]
    except Exception as error:
        if len(asked) == 1:
            return [explained(error)]
    # Tried one by one, only the job at fault fails.
    return [_decode([steps], give_way)[0] for steps in asked]


def explained(error: Exception) -> WordfoldError:
    """A new error without the traceback, whose frames would keep the request's cache alive."""
    if isinstance(error, WordfoldError):
        return type(error)(str(error))
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in str(error):
        return WordfoldError("Out of memory. Try a shorter prompt, or fewer new tokens.")
    log.error("A request failed", exc_info=error)
    return WordfoldError(f"This request failed ({type(error).__name__}); the log has the details.")


def trimmed(steps: Sequence[Step], jobs: int) -> list[Step]:
    """As many of the offered tokens as go into this pass. The first of each step always does."""
    room, least, taken = _room(steps, jobs), _least_acceptance(steps), []
    for step in steps:
        worthwhile = step.known + sum(rate > least for rate in step.acceptance)
        count = min(worthwhile, 1 + room)
        room -= count - 1
        acceptance = step.acceptance[: max(0, count - step.known)]
        taken.append(replace(step, tokens=step.tokens[:count], acceptance=acceptance))
    return taken


def _room(steps: Sequence[Step], jobs: int) -> int:
    """A lone job's further tokens may fill a chunk. Beside others, they at most double the pass."""
    chunk = min(longest_chunk(step.cache) for step in steps)
    if jobs == 1:
        return chunk
    return min(chunk, steps[0].cache.network.kernel.rows_per_pass + len(steps))


def _least_acceptance(steps: Sequence[Step]) -> float:
    """A draft costs a row. If it is kept, it saves that row later, and its step's share of a pass.

    So the fuller the batch, the surer a draft must be.
    """
    share_of_a_pass = steps[0].cache.network.kernel.rows_per_pass / len(steps)
    return 1 / (1 + share_of_a_pass)
