"""A batch of steps' attention on a GPU: one fused call a layer for all steps of like length.

The caches are copied side by side, many layers at a time. That costs a GPU far less than a call
for each of them in each layer.
"""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor

from wordfold.model.kernels import fused_attention
from wordfold.model.passes import Step

_SHORT = 128  # positions, up to which all count as alike; beyond, padding at most doubles a cache
_COPIED_BYTES = 250_000_000  # at a time, unless one layer alone is more


class PaddedAttention:
    def __init__(self, steps: Sequence[Step]) -> None:
        alike: dict[int, dict[Step, range]] = defaultdict(dict)
        first = 0
        for step in steps:
            tokens = range(first, first + len(step.tokens))
            alike[max(step.end, _SHORT).bit_length()][step] = tokens
            first = tokens.stop
        padded = sum(len(own) * max(step.end for step in own) for own in alike.values())
        layer_bytes = padded * steps[0].cache.store[0, :, :, 0].nbytes
        layers_at_once = max(1, _COPIED_BYTES // layer_bytes)
        self._blocks = [_Block(own, layers_at_once) for own in alike.values()]

    def __call__(
        self, layer: int, q: Tensor, k: Tensor, v: Tensor, scores: Tensor | None
    ) -> Tensor:
        out, fresh = torch.empty_like(q), torch.stack([k, v], 1)
        for block in self._blocks:
            out[block.tokens] = block.attend(layer, q[block.tokens], fresh[block.tokens], scores)
        return out.flatten(1)


class _Block:
    def __init__(self, steps: dict[Step, range], layers_at_once: int) -> None:
        """Each step comes with its tokens' places in the batch."""
        self._steps = list(steps)
        like = self._steps[0].cache.store
        layers, _, kv_heads, _, head_dim = like.shape
        most_tokens, most_keys = max(map(len, steps.values())), max(step.end for step in steps)
        self._layers, self._held = layers, min(layers, layers_at_once)
        self._stores = like.new_zeros(len(steps), self._held, 2, kv_heads, most_keys, head_dim)
        places = [
            (token, number, nth, step.start + nth)
            for number, (step, tokens) in enumerate(steps.items())
            for nth, token in enumerate(tokens)
        ]
        self.tokens, self._step, self._nth, self._slot = torch.tensor(places).T.to(like.device)
        own_slots = torch.tensor([step.start for step in steps])[:, None] + torch.arange(
            most_tokens
        )
        seen = torch.arange(most_keys) <= own_slots[:, None, :, None]
        self._seen = seen.to(like.device)  # [steps, 1, tokens, keys]

    def attend(self, layer: int, q: Tensor, fresh: Tensor, scores: Tensor | None) -> Tensor:
        """`fresh` holds the tokens' keys and values, [tokens, 2, kv_heads, head_dim]."""
        first = layer - layer % self._held
        held = slice(first, min(first + self._held, self._layers))
        if layer == held.start:
            self._copy_in(held)
        stores = self._stores[:, layer - first]  # [steps, 2, kv_heads, keys, head_dim]
        stores[self._step, :, :, self._slot] = fresh.to(stores.dtype)
        queries = q.new_zeros(len(stores), q.shape[1], self._seen.shape[2], q.shape[2])
        queries[self._step, :, self._nth] = q
        keys, values = stores.unbind(1)
        out = fused_attention(
            queries.to(keys.dtype), keys, values, attn_mask=self._seen, enable_gqa=True
        )
        if scores is not None:
            scores[self.tokens, :, -keys.shape[2] :] = self._scores(queries, keys)
        if layer == held.stop - 1:
            self._write_back(held)
        return out[self._step, :, self._nth].float()

    def _scores(self, queries: Tensor, keys: Tensor) -> Tensor:
        """[tokens, heads, keys], each token's shifted so that its own key is the last."""
        by_key_head = queries.reshape(*keys.shape[:2], -1, keys.shape[3]) * keys.shape[3] ** -0.5
        scores = (by_key_head @ keys.float().mT).view(*queries.shape[:3], -1)
        scores = scores[self._step, :, self._nth]
        back = torch.arange(1 - keys.shape[2], 1, device=keys.device)
        slots = (self._slot[:, None, None] + back).expand_as(scores)
        return scores.gather(2, slots.clamp_min(0)).masked_fill(slots < 0, -torch.inf)

    def _copy_in(self, layers: slice) -> None:
        for copy, step in zip(self._stores, self._steps, strict=True):
            known = step.cache.store[layers, :, :, : step.start]
            copy[: len(known), :, :, : step.start] = known

    def _write_back(self, layers: slice) -> None:
        for copy, step in zip(self._stores, self._steps, strict=True):
            if not step.trial:
                new = step.cache.store[layers, :, :, step.start : step.end]
                new.copy_(copy[: len(new), :, :, step.start : step.end])
