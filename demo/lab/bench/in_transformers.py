"""Measures `FoldedCache` on a model that transformers runs, in float32 and at the usual 4×."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
import transformers

from wordfold.fold.cache.in_transformers.cache import FoldedCache

from .race import Figures, Race, Runner, compared, seconds
from .tensor_memory import TensorBytes

TOKENS = 3000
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

    def step_ms(cache: Any, _: int) -> float:
        return 1000 * seconds(partial(model, ids[:, :1], cache=cache))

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
    runners: dict[str, Runner] = {name: partial(step_ms, cache) for name, cache in caches.items()}
    many = Race(_STEPS_PER_REPEAT * race.repeats, lambda _: None)
    yield many(f"{work}: a step", "ms", runners)
