"""Reads a prompt into a cache, from the template's kept prefix on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from wordfold.compare.folding import Request
from wordfold.compare.reuse import LONGEST_PREFIX, Reuse, prefix_ids
from wordfold.decoding.place import Place
from wordfold.engine.jobs import Routine, chunks, pause
from wordfold.grouping.relations import growing_mean_attention
from wordfold.model.cache import Cache
from wordfold.model.distribution import Distribution, distributions
from wordfold.model.inputs import Input
from wordfold.model.model import Model
from wordfold.model.network import Network

LONGEST_FOLDED_AT_ONCE = 512  # tokens, which take about as long as two steps
_STEPS_AT_ONCE = 16


@dataclass
class Reading:
    """An answer may be written on in its cache: the prompt's part stays as it is."""

    given: Input
    start: Place  # of the answer
    seconds: float
    states: dict[int, Tensor]  # at each depth that was asked for, [rows, width]


def first_attention(model: Model, ids: list[int], masked: bool) -> Routine[Tensor]:
    """[tokens, tokens]: the first layer's, averaged over heads. A long prompt lets others by."""
    states = model.network.first_states(ids)
    for so_far in growing_mean_attention(model.first_layer, states, masked):
        if len(so_far) > LONGEST_FOLDED_AT_ONCE:
            yield pause()
    return so_far


def template_prefix(network: Network, request: Request, reuse: Reuse) -> Routine[Cache]:
    """The memory or template before the user's text. Neither lane's prefill time includes it."""
    ids, key = prefix_ids(request), reuse.prefix_key(request)
    if key in reuse.prefixes:
        return reuse.prefixes[key]
    cache = Cache(network, len(ids))
    given = network.tokens(request.prompt.ids).first(len(ids))
    for chunk in chunks(cache, given):  # noqa: UP028 (outputs are sent)
        yield chunk
    if key and 0 < len(ids) <= LONGEST_PREFIX and not network.retrieves:
        reuse.prefixes[key] = cache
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
    first = next(predicted_from(cache.network, [output.hidden]))
    start = Place(cache, cache.length, int(given.positions[-1]) + 1, output.hidden, first)
    return Reading(given, start, seconds, states)


def predicted_from(network: Network, hidden: list[Tensor]) -> Iterator[Distribution]:
    for start in range(0, len(hidden), _STEPS_AT_ONCE):
        states = torch.stack(hidden[start : start + _STEPS_AT_ONCE])  # [steps, width]
        yield from distributions(network.logits(states.to(network.device)))
