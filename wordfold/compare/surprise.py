"""How surprising each token of a prompt is, which dropping must know before it can choose."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from wordfold.compare.folding import Folding, Request
from wordfold.compare.reuse import Reuse
from wordfold.decoding.measures import BITS_PER_NAT
from wordfold.engine.jobs import Routine, chunks
from wordfold.grouping.groups import Group
from wordfold.model.cache import Cache
from wordfold.model.network import Network
from wordfold.schema.result import GroupsResult

_UNSCORED = -1


def fold(
    folding: Folding, request: Request, reuse: Reuse
) -> Routine[tuple[list[Group], GroupsResult]]:
    """`Folding.fold`, after the pass over the prompt that dropping needs."""
    if not request.needs_surprisals:
        return folding.fold(request)
    ids = request.prompt.ids
    surprisals = reuse.surprisals.get(tuple(ids))
    if surprisals is None:
        surprisals = yield from _surprisals(folding.model.network, ids)
        reuse.surprisals[tuple(ids)] = surprisals
    return folding.fold(request, surprisals)


def _surprisals(network: Network, ids: list[int]) -> Routine[list[float]]:
    """In bits. Nothing predicts the first token or a memory's positions, which get 0."""
    cache, surprisals = Cache(network, len(ids)), [0.0]

    def note(depth: int, states: Tensor) -> None:
        if depth == network.arch.layers:
            following = torch.tensor(ids[len(surprisals) :][: len(states)])
            logits = network.logits(states).cpu()  # [positions, vocabulary]
            following[following >= network.arch.vocabulary] = _UNSCORED
            nats = F.cross_entropy(logits, following, ignore_index=_UNSCORED, reduction="none")
            surprisals.extend((nats * BITS_PER_NAT).tolist())

    for chunk in chunks(cache, network.tokens(ids).first(len(ids) - 1)):
        yield replace(chunk, see_states=note)
    return surprisals
