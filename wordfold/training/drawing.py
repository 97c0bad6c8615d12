"""Draws each lesson's groups. One adapter must serve every rule, and groups made by hand."""

import numpy as np
from numpy.typing import NDArray

from wordfold.grouping.joining import best_joins
from wordfold.training.batch import Batch

Floats = NDArray[np.floating]
# How often each way of choosing is drawn, and its lessons' weight: bad groups make large losses.
_WAYS = {"learned": (0.8, 1.0), "random": (0.14, 0.5), "words": (0.06, 1.0)}
_BY_ATTENTION = 0.06  # of the batches take attention shares in place of the scorer's choice
# The share of positions folded away, as (how often, least, most). 3× is two thirds.
_REMOVED = ((0.05, 0.0, 0.15), (0.72, 0.15, 0.55), (0.19, 0.55, 0.68), (0.04, 0.68, 0.76))
_LARGEST = (4, 4, 4, 4, 4, 4, 3, 6, 8, 2)
_LARGEST_WHEN_TIGHT = (4, 4, 6, 8)
_NOISE = (0.1, 0.3, 0.8)  # on the scorer's log risks, so that it goes on learning
_BY_HAND = 0.08  # of the lessons may join digits, as a visitor may


def draw_groups(
    batch: Batch, log_risks: Floats | None, rng: np.random.Generator
) -> tuple[NDArray[np.bool_], Floats]:
    """Which tokens join the one before them, [tokens], and each lesson's weight, [lessons]."""
    teacher, owner, count = batch.teacher, batch.user_owner, len(batch.lessons)
    ids, tokens = batch.ids[batch.user], np.bincount(owner)
    chances, weights = np.array(list(_WAYS.values())).T
    drawn = rng.choice(len(_WAYS), count, p=chances)
    way = np.array(list(_WAYS))[drawn]
    by_words, by_scorer = way == "words", way == "learned"
    if log_risks is None or rng.random() < _BY_ATTENTION:  # a format 1 adapter has no scorer
        log_risks = -np.log(batch.shares() + 1e-9)

    often, least, most = np.array(_REMOVED).T
    band = rng.choice(len(often), count, p=often)
    removed = rng.uniform(least[band], most[band])
    is_tight = removed > 0.55
    largest = np.where(
        is_tight, rng.choice(_LARGEST_WHEN_TIGHT, count), rng.choice(_LARGEST, count)
    )
    joins = np.where(by_words, tokens, np.maximum(1, removed * tokens)).astype(int)
    crowding = np.where(by_scorer, rng.uniform(0, 1.2, count), 0)

    noise = rng.choice(_NOISE, count)[owner] * rng.gumbel(size=len(ids))
    scores = np.where(by_scorer[owner], np.exp(noise - log_risks), rng.random(len(ids)))
    may_join_digits = by_words | (rng.random(count) < _BY_HAND)
    barred = np.where(may_join_digits[owner], teacher.breaks_line[ids], teacher.protected[ids])
    allowed = ~(barred | np.roll(barred, 1) | (by_words[owner] & teacher.starts_word[ids]))
    firsts = np.cumsum(tokens) - tokens
    allowed[firsts] = False
    allowed[batch.user - batch.starts[owner] == 1] = False  # position 0 is the attention sink

    joined = np.zeros(len(batch.ids), bool)
    for lesson, first in enumerate(firsts):
        own = slice(first, first + tokens[lesson])
        free = np.flatnonzero(allowed[own]).tolist()
        limits = int(joins[lesson]), int(largest[lesson]), float(crowding[lesson])
        joined[batch.user[own][best_joins(scores[own].tolist(), free, *limits)[0]]] = True
    # Gentle folding makes small losses, which matter no less.
    return joined, weights[drawn] * np.where(by_words, 1, 0.4 / removed.clip(0.2))
