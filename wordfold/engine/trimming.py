"""How many of the tokens that steps offer go into a pass. The first of each always does."""

from collections.abc import Sequence
from dataclasses import replace

from wordfold.engine.jobs import longest_chunk
from wordfold.model.passes import Step


def trimmed(steps: Sequence[Step], jobs: int) -> list[Step]:
    room, least, taken = _room(steps, jobs), _least_chance(steps), []
    for step in steps:
        worth_reading = step.known + sum(chance > least for chance in step.chances)
        count = min(worth_reading, 1 + room)
        room -= count - 1
        chances = step.chances[: max(0, count - step.known)]
        taken.append(replace(step, tokens=step.tokens[:count], chances=chances))
    return taken


def _room(steps: Sequence[Step], jobs: int) -> int:
    """A lone job's further tokens may fill a chunk. Beside others, they at most double the pass."""
    chunk = min(longest_chunk(step.cache) for step in steps)
    if jobs == 1:
        return chunk
    return min(chunk, steps[0].cache.network.kernel.rows_per_pass + len(steps))


def _least_chance(steps: Sequence[Step]) -> float:
    """A draft costs a row. If it is kept, it saves that row later, and its step's share of a pass.

    So the fuller the batch, the surer a draft must be.
    """
    share_of_a_pass = steps[0].cache.network.kernel.rows_per_pass / len(steps)
    return 1 / (1 + share_of_a_pass)
