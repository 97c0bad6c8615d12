"""How surprising each token of a prompt is, which dropping must know before it can choose."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from wordfold.compare.evidence import is_masked
from wordfold.compare.folding import Folding, Request
from wordfold.compare.reading import first_attention
from wordfold.compare.reuse import Reuse
from wordfold.engine.jobs import Routine, chunks
from wordfold.grouping.groups import Group
from wordfold.model.cache import Cache
from wordfold.model.entropy import BITS_PER_NAT
from wordfold.model.network import Network
from wordfold.schema.result import GroupsResult

_UNSCORED = -1


def fold(
    folding: Folding, request: Request, reuse: Reuse
) -> Routine[tuple[list[Group], GroupsResult]]:
    """`Folding.fold`, with its long work done in pieces."""
    surprisals: list[float] = []
    if request.needs_surprisals:
        surprisals = yield from _kept_surprisals(folding.model.network, request, reuse)
    masked = is_masked(request.settings)
    attention = yield from first_attention(folding.model, request.prompt.ids, masked)
    return folding.fold(request, surprisals, attention)


def _kept_surprisals(network: Network, request: Request, reuse: Reuse) -> Routine[list[float]]:
    key = reuse.prompt_key(request)
    surprisals = reuse.surprisals.get(key) or (yield from _surprisals(network, request.prompt.ids))
    if key:
        reuse.surprisals[key] = surprisals
    return surprisals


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
