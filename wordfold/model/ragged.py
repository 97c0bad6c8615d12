"""A batch of steps' attention on a CPU: one compiled call a layer, on the caches as they lie."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from wordfold.model import cores
from wordfold.model.passes import Step


class RaggedAttention:
    def __init__(self, steps: Sequence[Step]) -> None:
        from wordfold.model.compiled.attention import ORDER, STEP, attend

        self._attend, self._order = attend, np.empty(1, ORDER)
        self._steps, first = np.empty(len(steps), STEP), 0
        self._stores = [step.cache.store for step in steps]  # alive while their addresses are used
        for number, (step, store) in enumerate(zip(steps, self._stores, strict=True)):
            tokens = len(step.tokens)
            place = (store.data_ptr(), store.shape[3], step.start)
            self._steps[number] = (*place, first, tokens, step.trial)
            first += tokens
        self._order_address, self._steps_address = self._order.ctypes.data, self._steps.ctypes.data

    def __call__(
        self, layer: int, q: Tensor, k: Tensor, v: Tensor, scores: Tensor | None
    ) -> Tensor:
        (tokens, heads, head_dim), kv_heads = q.shape, k.shape[1]
        out = torch.empty(tokens, heads * head_dim, dtype=torch.float32)
        tensors = q.contiguous(), k.contiguous(), v.contiguous(), out
        if not q.dtype == k.dtype == v.dtype == torch.float32:
            raise TypeError("Compiled attention reads float32 only.")
        self._order[0] = (
            *(0, 0, layer),
            *(tensor.data_ptr() for tensor in tensors),
            *((0, 0) if scores is None else (scores.data_ptr(), scores.shape[2])),
            *(self._steps_address, len(self._steps), tokens, heads, kv_heads, head_dim),
        )
        cores.on_torchs_threads(self._attend, self._order_address)
        if self._order[0]["tasks_done"] < len(self._steps) * kv_heads:
            raise MemoryError  # the one way in which it fails, and C can't raise it
        return out
