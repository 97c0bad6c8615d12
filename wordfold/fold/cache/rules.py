"""The built-in rules of the cache fold. Settings are checked against them, so none loads torch."""

from math import inf
from typing import TYPE_CHECKING

from wordfold.schema.registry import register_cache_rule

if TYPE_CHECKING:
    from torch import Tensor

    from wordfold.fold.cache.groups import HeadGroups
    from wordfold.fold.cache.heads import Heads

# Chosen on the tune half of English XQuAD, where every pooling of the votes did harm.
VOTING_WINDOW = 24
_SAFEGUARD = 0.2  # Ada-KV's: the share of its own budget that no head can lose to another
_SINKS = 4  # StreamingLLM's and KVzip's

_BY_FORECAST = "The last tokens' attention chose, through a forecast of what the answer will need."
_BY_TEXT = "The text alone chose, through a forecast of what any later question will need."
_VOTES = "The last tokens' attention on each"


@register_cache_rule(
    "learned",
    "merges what a small trained network expects the answer to need least",
    uses=("compression", "merge", "forecaster"),
)
def learned(heads: "Heads") -> "HeadGroups":
    if heads.settings.merge == "drop":
        groups = heads.keep_best(heads.harms, shared_by="model", keeps_first=True)
        measure = "Forecast need of each token"
    else:
        groups = heads.merge_least_needed()
        measure = "Forecast harm of joining each pair"
    if not heads.settings.spec.sees_question:
        return groups.described(_BY_TEXT, measure, heads.needs)
    return groups.described(_BY_FORECAST, measure, heads.needs, heads.window)


@register_cache_rule(
    "random",
    "the control: as many groups as learned, by chance",
    uses=("compression", "merge", "seed", "forecaster"),
)
def random(heads: "Heads") -> "HeadGroups":
    if heads.settings.merge == "drop":
        groups = heads.keep_best(heads.draws(), shared_by="model", keeps_first=True)
    else:
        groups = heads.merge_up_to_best(heads.draws())
    credit = "Attention played no part in where these groups end: that was drawn at random."
    return groups.described(credit, "A random draw for each pair", heads.needs)


@register_cache_rule(
    "snapkv",
    "a control: each head keeps what the last tokens attend to",
    uses=("compression",),
)
def snapkv(heads: "Heads") -> "HeadGroups":
    """SnapKV, by Li and others (2024)."""
    votes = _votes(heads)
    credit = "Attention alone chose: each head kept what the last folded tokens attend to."
    groups = heads.keep_best(votes)
    return groups.described(credit, _VOTES, votes.nan_to_num(posinf=0), heads.window)


@register_cache_rule(
    "ada-snapkv",
    "a control: as snapkv, but a layer's heads share their slots",
    uses=("compression",),
)
def ada_snapkv(heads: "Heads") -> "HeadGroups":
    """Ada-KV, by Feng and others (2024), with SnapKV's votes."""
    votes = _votes(heads)
    safe = votes.topk(int(_SAFEGUARD * heads.budget), dim=1).indices
    credit = "Attention alone chose: each layer kept what the last folded tokens attend to."
    groups = heads.keep_best(votes.scatter(1, safe, inf), shared_by="layer")
    return groups.described(credit, _VOTES, votes.nan_to_num(posinf=0), heads.window)


@register_cache_rule(
    "kvzip",
    "a control: keeps what the model attends to while it repeats the text",
    uses=("compression", "repetition"),
)
def kvzip(heads: "Heads") -> "HeadGroups":
    """KVzip, by Kim and others (2025). All heads share one budget."""
    sinks = min(_SINKS, heads.budget - 1)
    scores = heads.repetition.masked_fill(heads.positions < sinks, inf)
    credit = "Attention alone chose: the model was made to repeat the text, in a second pass."
    measure = "The repetition's attention on each"
    groups = heads.keep_best(scores, shared_by="model")
    return groups.described(credit, measure, scores.nan_to_num(posinf=0))


@register_cache_rule(
    "streaming",
    "a control: each head keeps the first four tokens and the latest ones",
    uses=("compression",),
)
def streaming(heads: "Heads") -> "HeadGroups":
    """StreamingLLM, by Xiao and others (2023). The first tokens are the attention sinks."""
    sinks = min(_SINKS, heads.budget - 1)
    scores = heads.positions.float().masked_fill(heads.positions < sinks, inf)
    credit = "Attention played no part: each head kept the first tokens and the latest ones."
    return heads.keep_best(scores).described(credit, "Each token's place in the prompt")


@register_cache_rule("none", "merges nothing, so both answers are the same", uses=())
def none(heads: "Heads") -> "HeadGroups":
    return heads.keep_all()


def _votes(heads: "Heads") -> "Tensor":
    """Scores each token by the attention that the window gives it, and the window as infinite.

    If the window would take over half of a head's slots, only its latest tokens are kept. All of
    it still votes.
    """
    votes = heads.attention(last=VOTING_WINDOW)
    latest = max(1, min(VOTING_WINDOW, heads.budget // 2))
    votes[:, -latest:] = inf
    return votes
