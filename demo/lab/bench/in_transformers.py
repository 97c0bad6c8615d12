"""Measures `FoldedCache` on a model that transformers runs, in float32 and at the usual 4×."""

import statistics
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
import transformers

from wordfold.fold.cache.in_transformers.cache import FoldedCache

from .kvpress_peer import ABSENT, Timed
from .race import Figures, Race, Runner, compared, seconds
from .tensor_memory import TensorBytes

TOKENS, SHORT_TOKENS = 3000, 200
BATCH, BATCH_TOKENS = 8, 1000
_PLAIN = "the plain model"
_ANSWER = {"max_new_tokens": 2, "min_new_tokens": 2, "do_sample": False, "pad_token_id": 0}
_STEPS_PER_REPEAT = 10


def folded_caches(model: Any, prompt: list[int], race: Race) -> Iterator[Figures]:
    ids = torch.tensor([prompt], device=model.device)
    caches = {
        "the document fold": FoldedCache(model, fold="document"),
        "the cache fold": FoldedCache(model, fold="cache"),
        _PLAIN: transformers.DynamicCache(),
    }

    def answer(cache: Any, tokens: int = len(prompt)) -> None:
        cache.reset()
        model.generate(ids[:, :tokens], cache=cache, **_ANSWER)

    peaks = {}
    for name, cache in caches.items():
        with TensorBytes() as counted:
            answer(cache)
        peaks[name] = counted.peak / 1e6
    work = f"In transformers, {len(prompt):,} tokens"
    yield {"work": f"{work}: the peak of tensor memory", "unit": "MB", "values": peaks}

    reading = {name: [seconds(answer, cache)] for name, cache in caches.items()}
    yield compared(f"{work}: reading and folding, once", "s", reading)

    quarter = transformers.DynamicCache()
    answer(quarter, len(prompt) // 4)
    caches[f"{_PLAIN}, after {len(prompt) // 4:,}"] = quarter
    yield _steps(model, caches, f"{work}: a step", race)

    short = {"folded": caches["the cache fold"], _PLAIN: quarter}
    for cache in short.values():
        answer(cache, SHORT_TOKENS)
    yield _steps(model, short, f"In transformers, {SHORT_TOKENS} tokens: a step", race)


def batch_step(model: Any, prompts: list[list[int]], peer: Timed | None, race: Race) -> Figures:
    """Times a step of several prompts, each of which is folded to a quarter."""
    ids = torch.tensor(prompts, device=model.device)
    cache = FoldedCache(model)
    model(ids, cache=cache, logits_to_keep=1)
    steps = {"folded": partial(seconds, partial(model, ids[:, :1], cache=cache))}
    if peer:
        peer("read", prompts)
        steps["kvpress"] = partial(peer, "step", ids[:, :1].tolist())

    def median_ms(step: Timed, _: int) -> float:
        """Each takes many steps in a row, since the other's threads spin on for a moment."""
        return 1000 * statistics.median(step() for _ in range(_STEPS_PER_REPEAT))

    work = f"In transformers, {len(ids)} prompts of {ids.shape[1]:,} tokens: a step"
    figures = race(work, "ms", {name: partial(median_ms, step) for name, step in steps.items()})
    return figures if peer else figures | {"absent": ABSENT}


def _steps(model: Any, caches: dict[str, Any], work: str, race: Race) -> Figures:
    token = torch.ones(1, 1, dtype=torch.long, device=model.device)

    def step_ms(cache: Any, _: int) -> float:
        return 1000 * seconds(partial(model, token, cache=cache))

    runners: dict[str, Runner] = {name: partial(step_ms, cache) for name, cache in caches.items()}
    return Race(_STEPS_PER_REPEAT * race.repeats, lambda _: None)(work, "ms", runners)
