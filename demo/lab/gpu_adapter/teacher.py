"""A teacher that continues thousands of prompts at once, in one block of cache."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from wordfold.kernels.device import send
from wordfold.model.loading import Model
from wordfold.model.network import Input, Integers, Network
from wordfold.train.teacher import Teacher, runs_within

from .packed import (
    Packing,
    as_cached,
    forward_flash,
    packed_attention,
    packed_tokens,
)

_BATCHES_CACHED = 30  # their cache takes about as much memory as training on one
_FEWEST_SLOTS = 100  # counted for a prompt, since its logits take memory too
_LEAST_LOG_ODDS = -9.2  # tokens under a ten-thousandth of the likeliest are never drawn
_ROUNDING = 1e-3


class PackedTeacher(Teacher):
    def __init__(self, model: Model, batch_tokens: int) -> None:
        super().__init__(model, batch_tokens)
        arch = self.network.arch
        self._slots = max(_BATCHES_CACHED * batch_tokens, arch.positions)
        shape = 2, arch.layers, self._slots, arch.kv_heads, arch.head_dim
        self._cache = torch.zeros(shape, dtype=self.network.kernel.cache_dtype, device=self.device)

    def release_cache(self) -> None:
        """Ends its writing. The memory is freed even if the compiler still holds a view of it."""
        self._cache.untyped_storage().resize_(0)
        self._cache = torch.empty(0)
        torch.cuda.empty_cache()

    @torch.no_grad()
    def generate(
        self,
        prompts: Sequence[list[int]],
        steps: int,
        temperatures: Sequence[float],
        seed: int,
        until: str = "",
    ) -> list[list[int]]:
        torch.manual_seed(seed)
        ends = self._ends(until)
        sizes = [max(len(ids) + steps, _FEWEST_SLOTS) for ids in prompts]
        written = []
        for some in runs_within(sizes, self._slots):
            for ids in self._continue(prompts[some], steps, temperatures[some]):
                length = next((at for at, id_ in enumerate(ids, 1) if id_ in ends), steps)
                written.append(ids[:length])
        return written

    def _continue(
        self, prompts: Sequence[list[int]], steps: int, temperatures: Sequence[float]
    ) -> list[list[int]]:
        """Every prompt takes all the steps, so that the CPU never waits to see which have ended."""
        network = self.network
        arch = network.arch
        lengths = np.array([len(ids) for ids in prompts])
        starts = np.cumsum([0, *(lengths + steps)[:-1]])
        heat = send(np.array(temperatures, np.float32), self.device)
        parts = runs_within(lengths.tolist(), self.batch_tokens)
        hidden = torch.cat([self._prefill(prompts[some], starts[some]) for some in parts])
        chosen = [network.call(_choose, hidden, heat, network)]

        sharing = arch.heads // arch.kv_heads
        queries = Packing([sharing] * len(prompts), self.device)
        keys = Packing(lengths + steps, self.device)
        first_slots = send(starts, self.device)
        positions = send(lengths, self.device)

        def attend(layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
            q, k, v = as_cached(network, q, k, v)
            self._keep(layer, slots, k, v)
            # The heads that share keys go in as several queries of one head.
            q = q.unflatten(1, (arch.kv_heads, sharing)).transpose(1, 2).flatten(0, 1)
            cached_keys, cached_values = self._cache[:, layer]
            attended = packed_attention(q, cached_keys, cached_values, queries, keys, used)
            return attended.unflatten(0, (-1, sharing)).transpose(1, 2).flatten(1)

        for _ in range(steps - 1):
            slots = first_slots + positions
            used = (positions + 1).int()
            hidden = network.forward(Input(network.embed(chosen[-1]), positions), attend)
            chosen.append(network.call(_choose, hidden, heat, network))
            positions = positions + 1
        return torch.stack(chosen, 1).tolist()

    def _prefill(self, prompts: Sequence[list[int]], starts: Integers) -> Tensor:
        """Caches each prompt from its start on, and returns its last hidden state."""
        lengths = [len(ids) for ids in prompts]
        given = packed_tokens(self.network, np.concatenate(prompts), lengths)
        slots = send(np.repeat(starts, lengths), self.device) + given.positions

        def keep(layer: int, q: Tensor, k: Tensor, v: Tensor) -> None:
            self._keep(layer, slots, k, v)

        hidden = forward_flash(self.network, given, lengths, keep)
        return hidden[send(np.cumsum(lengths) - 1, self.device)]

    def _keep(self, layer: int, slots: Tensor, k: Tensor, v: Tensor) -> None:
        self._cache[0, layer].index_copy_(0, slots, k)
        self._cache[1, layer].index_copy_(0, slots, v)


def _choose(hidden: Tensor, temperatures: Tensor, network: Network) -> Tensor:
    """Samples by the Gumbel-max trick, in which a temperature of 0 is greedy."""
    logits = network.logits(hidden)
    heat = temperatures[:, None]
    uniform = torch.rand_like(logits).clamp(1e-20, 1 - 1e-7)
    noise = -(-uniform.log()).log()
    least = logits.amax(1, keepdim=True) + _LEAST_LOG_ODDS * heat - _ROUNDING
    return torch.where(logits > least, logits + heat * noise, -torch.inf).argmax(1)
