"""The forward pass over sequences packed end to end, with one FlashAttention call a layer."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from wordfold.kernels.device import send
from wordfold.model.attention import attention
from wordfold.model.network import Input, Integers, Network
from wordfold.train.distillation import Watch


class Packing:
    """Where each sequence's rows lie."""

    def __init__(self, lengths: Sequence[int] | Integers, device: str) -> None:
        self.bounds = send(np.cumsum([0, *lengths]).astype(np.int32), device)
        self.longest = int(max(lengths))

    def slices(self) -> list[slice]:
        return [slice(start, stop) for start, stop in pairwise(self.bounds.tolist())]


def packed_attention(
    q: Tensor, k: Tensor, v: Tensor, queries: Packing, keys: Packing, used: Tensor | None = None
) -> Tensor:
    """Causal or, with `used`, over the first so many keys of each sequence. Shaped like `q`."""
    if q.is_cuda:
        sizes = queries.bounds, keys.bounds, queries.longest, keys.longest
        is_causal = used is None
        flash = torch.ops.aten._flash_attention_forward
        return flash(q, k, v, *sizes, 0.0, is_causal, False, seqused_k=used)[0]
    attended = []
    for number, (asking, seen) in enumerate(zip(queries.slices(), keys.slices(), strict=True)):
        visible = None
        if used is not None:
            visible = torch.arange(seen.stop - seen.start)[None].to(q.device) < used[number]
        own_keys = k[seen].transpose(0, 1)
        own_values = v[seen].transpose(0, 1)
        attended.append(attention(q[asking], own_keys, own_values, visible))
    return torch.cat(attended).view(q.shape)


def as_cached(network: Network, *parts: Tensor) -> list[Tensor]:
    """FlashAttention takes only 16-bit numbers."""
    return [part.to(network.kernel.cache_dtype).contiguous() for part in parts]


def packed_tokens(network: Network, ids: Integers, lengths: list[int]) -> Input:
    """Unlike `Network.tokens`, it leaves the embeddings on the device."""
    starts = np.cumsum([0, *lengths[:-1]])
    positions = np.arange(len(ids)) - np.repeat(starts, lengths)
    return Input(network.embed(send(ids, network.device)), send(positions, network.device))


def forward_flash(network: Network, given: Input, lengths: list[int], watch: Watch) -> Tensor:
    """The last hidden states."""
    packing = Packing(lengths, network.device)

    def attend(layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        q, k, v = as_cached(network, q, k, v)
        watch(layer, q, k, v)
        return packed_attention(q, k, v, packing, packing).flatten(1)

    return network.forward(given, attend)
