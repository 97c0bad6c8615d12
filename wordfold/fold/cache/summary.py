"""What a result says of a folded cache."""

import math
from base64 import b64encode
from collections.abc import Iterator
from itertools import accumulate
from typing import TypeVar

import numpy as np
import torch

from wordfold.fold.cache.groups import HeadGroups
from wordfold.fold.cache.prompt_cache import WINDOW
from wordfold.schema.result import Choice, Compression, FoldedCache, Group
from wordfold.schema.settings import Settings
from wordfold.text.tokenizer import Prompt

_AT_CUTOFF, _LEVELS_PER_DECADE = 128, 16
_WEIGHT_OF_THE_LAST = 0.001  # a short prompt has no others
_ROUNDING = 1e-9
_UNCOVERED = "it is read after the fold, with the question"
T = TypeVar("T")


def heads(fold: HeadGroups, prompt: Prompt) -> FoldedCache:
    """Lists every head's groups, and packs their scores into a byte each."""
    kv_heads = fold.whole.kv_heads
    sizes = [np.diff(own.nonzero()[0], prepend=-1).tolist() for own in fold.ends.numpy()]
    cache: FoldedCache = {
        "groups": _by_layer(sizes, kv_heads),
        "shown": list(divmod(_most_needed(fold, prompt), kv_heads)),
        "forecaster": fold.forecaster,
        "covered": fold.whole.tokens,
    }
    if fold.scores is not None:
        levels = (_AT_CUTOFF + _LEVELS_PER_DECADE * fold.scores.log10()).ceil().clamp(1, 255)
        levels = torch.where(fold.ends, levels.clamp_min(_AT_CUTOFF + 1), levels)  # on a tie
        packed = levels.masked_fill(fold.scores.isinf(), 0).byte().numpy()
        cache["scores"] = _by_layer([b64encode(own.tobytes()).decode() for own in packed], kv_heads)
    return cache


def _by_layer(of_heads: list[T], kv_heads: int) -> list[list[T]]:
    return [of_heads[start : start + kv_heads] for start in range(0, len(of_heads), kv_heads)]


def _most_needed(fold: HeadGroups, prompt: Prompt) -> int:
    """Picks the head to show. All need the template and the question, so earlier words decide."""
    if fold.needs is None:
        return 0
    covered = prompt.tokens[: fold.whole.tokens]
    weights = torch.tensor([float(token.text.strip().isalnum()) for token in covered])
    weights[0] = 0
    weights[prompt.user.stop :] = 0
    weights[-WINDOW:] *= _WEIGHT_OF_THE_LAST
    return int((fold.needs * weights).sum(1).argmax())


def choice(fold: HeadGroups) -> Choice:
    return {
        "measure": fold.measure,
        "joins": "below",
        "cutoff": 1.0,
        "scores": [],
        "cells": "window" if fold.window else None,
        "window": fold.window,
    }


def groups_shown(cache: FoldedCache, prompt: Prompt) -> list[Group]:
    """Lists the shown head's groups, and then each token that the fold doesn't cover."""
    layer, head = cache["shown"]
    sizes = cache["groups"][layer][head]
    reason = f"layer {layer}, head {head} has a group here"
    spans = [range(stop - size, stop) for size, stop in zip(sizes, accumulate(sizes), strict=True)]
    texts = [token.text for token in prompt.tokens]
    groups: list[Group] = [
        {"tokens": list(span), "text": "".join(texts[span.start : span.stop]), "reason": reason}
        for span in spans
    ]
    for place in range(cache["covered"], len(texts)):
        groups.append({"tokens": [place], "text": texts[place], "reason": _UNCOVERED})
    return groups


def compression(fold: HeadGroups) -> Compression:
    count, tokens = fold.ends.shape
    groups = math.ceil(int(fold.ends.sum()) / count)
    return {"tokens": tokens, "groups": groups, "ratio": fold.ratio}


def notes_on(settings: Settings, ratio: float, protects: bool) -> Iterator[str]:
    if settings.rule == "none" or settings.unfold or ratio >= settings.compression - _ROUNDING:
        return
    why = "every head needs a slot for the first token and one for the rest"
    if protects:
        why = "the tokens that you keep unmerged take slots of their own, on top of the others"
    yield f"Reached {ratio:.2f}×, short of the {settings.compression:g}× asked: {why}."
