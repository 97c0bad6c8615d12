"""95% intervals. Questions on one passage tend to fail together, so they are not counted apart."""

import math
from collections.abc import Sequence
from typing import TypedDict

import numpy as np

_RESAMPLES = 4000
_Z = 1.96  # standard errors that cover 95%


class Figure(TypedDict):
    value: float
    low: float
    high: float


def ratio_interval(
    above: Sequence[float], below: Sequence[float], passages: Sequence[str]
) -> Figure | None:
    """sum(above) ÷ sum(below), by resampling whole passages. With `below` all ones, a mean."""
    if not sum(below):
        return None
    _, cluster = np.unique(passages, return_inverse=True)
    tops, bottoms = np.bincount(cluster, above), np.bincount(cluster, below)
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(tops), size=len(tops)) for _ in range(_RESAMPLES))
    ratios = [tops[draw].sum() / total for draw in draws if (total := bottoms[draw].sum())]
    low, high = np.percentile(ratios, [2.5, 97.5]).tolist()
    return {"value": sum(above) / sum(below), "low": low, "high": high}


def share_interval(hits: Sequence[bool], passages: Sequence[str]) -> Figure | None:
    """Wilson's interval. Unlike a resampled one, it keeps its width at 0 and 100%."""
    if not hits:
        return None
    share, trials = sum(hits) / len(hits), _independent_trials(hits, passages)
    pull = _Z**2 / trials
    centre = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    low, high = (centre - reach if any(hits) else 0.0), (1.0 if all(hits) else centre + reach)
    return {"value": share, "low": low, "high": high}


def _independent_trials(hits: Sequence[bool], passages: Sequence[str]) -> float:
    """How many independent questions would make the share vary as these passages do."""
    _, cluster = np.unique(passages, return_inverse=True)
    sizes, share = np.bincount(cluster), sum(hits) / len(hits)
    surplus = np.bincount(cluster, hits) - share * sizes  # [passages]
    if np.allclose(surplus, 0):  # nothing shows how alike a passage's questions are
        return len(sizes)
    variance = (surplus**2).sum() / len(hits) ** 2
    return min(len(hits), float(share * (1 - share) / variance))
