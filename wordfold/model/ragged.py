"""A batch of steps' attention on a CPU: one compiled call a layer, on the caches as they lie."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from wordfold.model import cores
from wordfold.model.passes import Step

_NO_SCORES = np.empty((0, 0, 0), np.float32)
_FEWEST_SHARED = 500  # of a token and a key, in pairs; less isn't worth waking a second thread


class RaggedAttention:
    def __init__(self, steps: Sequence[Step]) -> None:
        from wordfold.model.compiled import attention

        self._kernel = attention.attend
        self._stores = attention.list_of(steps[0].cache.store.numpy())
        for step in steps[1:]:
            attention.append(self._stores, step.cache.store.numpy())
        spans, first = [], 0
        for step in steps:
            spans.append((first, len(step.tokens), step.start, step.trial))
            first += len(step.tokens)
        self._spans = np.array(spans, np.int64)
        self._is_large = sum(len(step.tokens) * step.end for step in steps) >= _FEWEST_SHARED

    def __call__(
        self, layer: int, q: Tensor, k: Tensor, v: Tensor, scores: Tensor | None
    ) -> Tensor:
        out = np.empty(q.shape, np.float32)
        queries, keys, values = (np.ascontiguousarray(x.numpy()) for x in (q, k, v))
        seen = _NO_SCORES if scores is None else scores.numpy()
        share = partial(self._kernel, self._stores, self._spans, layer, queries, keys, values, out, seen)
        if self._is_large:
            cores.on_torchs_threads(share)
        else:
            share(0, 1)
        return torch.from_numpy(out.reshape(len(out), -1))
