"""Reads a prompt into a cache, from the template's kept prefix on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from wordfold.compare.reuse import LONGEST_PREFIX, Reuse
from wordfold.decoding.chooser import Row
from wordfold.decoding.measures import Distribution
from wordfold.engine.jobs import Routine, chunks
from wordfold.model.cache import Cache
from wordfold.model.inputs import Input
from wordfold.model.network import Network
from wordfold.model.tokenizer import Prompt

_STEPS_AT_ONCE = 16


@dataclass
class Reading:
    """An answer may be written on in its cache: the prompt's part stays as it is."""

    given: Input
    row: Row  # as it is before the answer's first step
    seconds: float
    states: dict[int, Tensor]  # at each depth that was asked for, [rows, width]


def template_prefix(network: Network, prompt: Prompt, reuse: Reuse) -> Routine[Cache]:
    """The memory or template before the user's text. Neither lane's prefill time includes it."""
    ids = tuple(prompt.ids[: prompt.user.start])
    if ids in reuse.prefixes:
        return reuse.prefixes[ids]
    cache = Cache(network, len(ids))
    given = network.tokens(prompt.ids).first(len(ids))
    for chunk in chunks(cache, given):  # noqa: UP028 (outputs are sent)
        yield chunk
    if 0 < len(ids) <= LONGEST_PREFIX and not network.retrieves:
        reuse.prefixes[ids] = cache
    return cache


def read(
    prefix: Cache, given: Input, capacity: int, depths: Sequence[int] = ()
) -> Routine[Reading]:
    cache, seconds = prefix.fork(capacity), 0.0
    cache.step_corrector = given.step_corrector
    states = {depth: torch.zeros(given.vectors.shape) for depth in depths}

    def note(depth: int, seen: Tensor) -> None:
        if depth in states:
            states[depth][cache.length : cache.length + len(seen)] = seen

    for chunk in chunks(cache, given):
        output = yield replace(chunk, see_states=note if depths else None)
        seconds += output.seconds
    return Reading(given, row_after(cache, given, output.hidden), seconds, states)


def row_after(cache: Cache, given: Input, hidden: Tensor) -> Row:
    """`hidden` [width] is the state of the last position of `given`."""
    first = next(distributions(cache.network, [hidden]))
    return Row(cache, int(given.positions[-1]) + 1, hidden, first)


def distributions(network: Network, hidden: list[Tensor]) -> Iterator[Distribution]:
    for start in range(0, len(hidden), _STEPS_AT_ONCE):
        states = torch.stack(hidden[start : start + _STEPS_AT_ONCE])  # [steps, width]
        yield from map(Distribution, network.logits(states.to(network.device)).cpu())
