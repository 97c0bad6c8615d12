"""Reads a batch of texts once, and then several branches of each, such as questions and answers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from wordfold.model.network import Input, Network

PADDING = -1  # the branch of a row that only fills a batch


class Caches(NamedTuple):
    """A slot whose bias is minus infinity is hidden."""

    keys: Tensor  # [texts, layers, kv_heads, slots, head_dim]
    values: Tensor
    biases: Tensor  # [texts, layers, kv_heads, slots]
    tokens: Tensor  # [texts]


def padded(rows: Sequence[Sequence[float]], device: str, fill: int = 0) -> Tensor:
    tensors = [torch.tensor(row) for row in rows]
    return pad_sequence(tensors, batch_first=True, padding_value=fill).to(device)


@torch.no_grad()
def prefill(network: Network, texts: Sequence[list[int]], window: int) -> tuple[Caches, Tensor]:
    """Also returns the last queries: [texts, layers, kv_heads, sharing, window, head_dim]."""
    arch = network.arch
    ids = padded(texts, network.device)
    count, longest = ids.shape
    shape = count, arch.layers, arch.kv_heads, longest, arch.head_dim
    keys, values = torch.empty(2, *shape, device=network.device)
    last_queries = []

    def attend(layer: int, *parts: Tensor) -> Tensor:
        q, k, v = (part.unflatten(0, ids.shape).transpose(1, 2) for part in parts)
        keys[:, layer] = k
        values[:, layer] = v
        last_queries.append(q[:, :, -window:].unflatten(1, (arch.kv_heads, -1)).clone())
        # In float32, a GPU's fused attention wants a key for each query head.
        k, v = (part.repeat_interleave(arch.heads // arch.kv_heads, 1) for part in (k, v))
        attended = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        return attended.transpose(1, 2).reshape(ids.numel(), -1)

    positions = torch.arange(longest, device=network.device)
    network.forward(Input(network.embed(ids.flatten()), positions.repeat(count)), attend)
    tokens = torch.tensor([len(text) for text in texts], device=network.device)
    biases = torch.where(positions < tokens[:, None], 0.0, -torch.inf)
    caches = Caches(keys, values, biases[:, None, None].expand(shape[:-1]), tokens)
    return caches, torch.stack(last_queries, 1)


class Branches:
    """A row sees its text, and the earlier rows of its own branch."""

    def __init__(
        self, network: Network, caches: Caches, watch: Callable[[Tensor], None] | None = None
    ) -> None:
        """`watch` is given each layer's attention: [texts, kv_heads, sharing, rows, slots]."""
        self._network = network
        self._watch = watch
        self._tokens = caches.tokens
        self._layers = list(zip(*(part.unbind(1) for part in caches[:3]), strict=True))
        self._own: dict[int, Tensor] = {}  # each layer's keys and values of the rows so far
        self._branches = caches.tokens.new_zeros(len(caches.tokens), 0)

    def read(self, ids: Tensor, branches: Tensor) -> Tensor:
        """Takes [texts, rows] of each, and returns the hidden states: [texts, rows, width]."""
        rows = ids.shape[1]
        self._branches = torch.cat([self._branches, branches], 1)
        same_branch = branches[:, :, None] == self._branches[:, None]
        visible = same_branch.tril(self._branches.shape[1] - rows)
        mask = torch.where(visible, 0.0, -torch.inf)[:, None, None]

        def attend(layer: int, *parts: Tensor) -> Tensor:
            q, k, v = (part.unflatten(0, ids.shape).transpose(1, 2) for part in parts)
            own = torch.stack([k, v])
            if layer in self._own:
                own = torch.cat([self._own[layer], own], 3)
            self._own[layer] = own
            keys, values, biases = self._layers[layer]

            queries = q.reshape(*k.shape[:2], -1, q.shape[-1]) * q.shape[-1] ** -0.5
            on_text = (queries @ keys.mT + biases[:, :, None]).unflatten(2, (-1, rows))
            on_own = (queries @ own[0].mT).unflatten(2, (-1, rows)) + mask
            weights = torch.cat([on_text, on_own], -1).softmax(-1)
            of_text, of_own = weights.split([keys.shape[2], own.shape[3]], -1)
            if self._watch:
                self._watch(of_text)
            attended = of_text.flatten(2, 3) @ values + of_own.flatten(2, 3) @ own[1]
            return attended.view(q.shape).transpose(1, 2).reshape(ids.numel(), -1)

        positions = self._tokens[:, None] + visible.sum(-1) - 1
        given = Input(self._network.embed(ids.flatten()), positions.flatten())
        return self._network.forward(given, attend).unflatten(0, ids.shape)


@torch.no_grad()
def complete(
    network: Network,
    texts: Sequence[list[int]],
    beginnings: Sequence[Sequence[list[int]]],
    steps: int,
    ends: frozenset[int],
) -> list[list[list[int]]]:
    """Continues each text's `beginnings` greedily, through the first token in `ends`."""
    device = network.device
    reader = Branches(network, prefill(network, texts, window=1)[0])
    ids = padded([[id_ for each in own for id_ in each] for own in beginnings], device)
    numbers = [[n for n, each in enumerate(own) for _ in each] for own in beginnings]
    hidden = reader.read(ids, padded(numbers, device, PADDING))
    lasts = padded([list(map(len, own)) for own in beginnings], device).cumsum(1) - 1
    hidden = hidden.take_along_dim(lasts[..., None], 1)

    branches = torch.arange(lasts.shape[1], device=device).expand_as(lasts)
    written = [network.logits(hidden.flatten(0, 1)).argmax(-1).view_as(lasts)]
    for _ in range(steps - 1):
        hidden = reader.read(written[-1], branches)
        written.append(network.logits(hidden.flatten(0, 1)).argmax(-1).view_as(lasts))

    def through_its_end(ids: list[int]) -> list[int]:
        return ids[: next((place + 1 for place, id_ in enumerate(ids) if id_ in ends), steps)]

    by_text = zip(torch.stack(written, 2).tolist(), beginnings, strict=True)
    return [list(map(through_its_end, endings[: len(own)])) for endings, own in by_text]
