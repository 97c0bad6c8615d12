"""The input fold's choice for one request: its groups, and what to tell the reader about them."""

from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray

from wordfold.engine.job import Routine, prefill
from wordfold.fold.input.evidence import Evidence
from wordfold.fold.input.groups import (
    Group,
    by_hand,
    by_rule,
    by_surprise,
    find_protected,
    fixed_starts,
    groups_from,
)
from wordfold.fold.input.pairs import Decision, Pairs
from wordfold.model.cache import KVCache
from wordfold.model.measures import BITS_PER_NAT
from wordfold.model.network import Network
from wordfold.schema import result as stored
from wordfold.schema.result import Choice, Compression
from wordfold.schema.settings import Settings
from wordfold.text.tokenizer import Prompt

_LOGITS_AT_ONCE = 128  # rows
_UNSCORED = -1
_ROUNDING = 1e-9


def choose_groups(
    evidence: Evidence, settings: Settings, surprisals: list[float], for_checkpoint: bool
) -> tuple[Decision, list[Group]]:
    """Groups the tokens of the evidence's span. With `surprisals`, it drops tokens instead."""
    own = evidence.span
    tokens = evidence.prompt.tokens
    span = range(len(tokens))[own]
    largest = len(span) if for_checkpoint else settings.max_group
    texts = [token.text for token in tokens[own]]
    protected = find_protected(texts, settings.protect).places
    fixed = fixed_starts(len(span), protected, span.start == 0 and not for_checkpoint)
    if settings.groups:
        decision = by_hand(settings.groups, len(span), largest)
    else:
        decision = by_rule(Pairs(evidence, settings, fixed, largest))
    if surprisals:
        decision = by_surprise(decision, fixed, texts, surprisals[own], largest)
    return decision, groups_from(decision, span, [token.role for token in tokens])


def read_surprisals(network: Network, ids: list[int]) -> Routine[list[float]]:
    """Measures each token's surprisal in bits. The first token and a memory's positions get 0."""
    last = network.arch.layers
    surprisals = [0.0]
    output = yield from prefill(network.tokens(ids), KVCache(network, len(ids)), depths=[last])
    following = torch.tensor(ids[1:])
    following[following >= network.arch.vocabulary] = _UNSCORED
    for start in range(0, len(following), _LOGITS_AT_ONCE):
        rows = slice(start, start + _LOGITS_AT_ONCE)
        logits = network.logits(output.states[last][:-1][rows]).cpu()
        nats = F.cross_entropy(logits, following[rows], ignore_index=_UNSCORED, reduction="none")
        surprisals += (nats * BITS_PER_NAT).tolist()
        yield None
    return surprisals


def joined_tokens(groups: list[Group]) -> NDArray[np.bool_]:
    """Marks each token that joins the one before it."""
    return np.array([i > group.tokens.start for group in groups for i in group.tokens])


def compression_of(groups: list[Group], user: range) -> Compression:
    """Counts every group that holds any of the user's tokens."""
    held = sum(g.tokens.start < user.stop and user.start < g.tokens.stop for g in groups)
    return {"tokens": len(user), "groups": held, "ratio": len(user) / held}


def as_json(group: Group, prompt: Prompt) -> stored.Group:
    text = "".join(prompt.tokens[place].text for place in group.tokens)
    fields: stored.Group = {"tokens": list(group.tokens), "text": text, "reason": group.reason}
    if group.joined:
        fields["joined"] = list(group.joined)
    return fields


def choice_of(decision: Decision, span: range, tokens: int) -> Choice | None:
    """Lays a rule's scores over the whole prompt. Each is of a token's pair with the next."""
    if not (choice := decision.choice):
        return None
    scores: list[float | None] = [None] * tokens
    scores[span.start : span.stop - 1] = choice["scores"][1:]
    return {**choice, "scores": scores}


def notes_on(prompt: Prompt, settings: Settings, decision: Decision, ratio: float) -> Iterator[str]:
    protected = find_protected([prompt.tokens[i].text for i in prompt.user], settings.protect)
    if decision.aimed and ratio < settings.compression - _ROUNDING:
        kept = "The words that you keep, digits" if protected.places else "Digits"
        yield (
            f"Reached {ratio:.2f}×, short of the {settings.compression:g}× asked: no other pair "
            f"can join. {kept} and line breaks stay unmerged, and a group holds "
            f"{settings.max_group} tokens at most."
        )
    if not settings.groups:
        return
    if any(i in decision.joined or i + 1 in decision.joined for i in protected.places):
        yield "The hand-made groups merge some words that were to be kept: that binds rules only."
    if prompt.user.start == 0 and settings.groups[0] > 1:
        yield (
            "The first token is merged. It is the model's attention sink, where spare "
            "attention rests, so expect a much worse answer."
        )
