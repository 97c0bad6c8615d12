"""The first layer's attention: all that grouping needs, at a sliver of a full pass's cost."""

from collections.abc import Iterator, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from wordfold.model.layer import Layer, rotation_at
from wordfold.model.passes import attention_scores
from wordfold.model.rowwise import Rotation
from wordfold.schema.result import Relation

_ROWS_AT_ONCE = 128
_SHARE_WINDOW = 8


def _head_rows(layer: Layer, x: Tensor, causal: bool) -> Iterator[tuple[Tensor, Tensor]]:
    """Every head's weights for a few tokens at a time, with the values that they weigh."""
    q, k, v = layer.project(x, rotation_at(layer.arch, torch.arange(len(x)), "cpu"))
    keys = k.transpose(0, 1).contiguous()
    for start in range(0, len(x), _ROWS_AT_ONCE):
        end = start + _ROWS_AT_ONCE
        seen = keys[:, :end] if causal else keys
        yield attention_scores(q[start:end], seen, causal).softmax(-1), v


def mean_attention(layer: Layer, x: Tensor, causal: bool) -> Tensor:
    """[tokens, tokens], averaged over heads."""
    *_, mean = growing_mean_attention(layer, x, causal)
    return mean


def growing_mean_attention(layer: Layer, x: Tensor, causal: bool) -> Iterator[Tensor]:
    """The same tensor, each time that a few more of its rows are filled."""
    mean, row = torch.zeros(len(x), len(x)), 0
    for weights, _ in _head_rows(layer, x, causal):
        _, rows, columns = weights.shape
        mean[row : row + rows, :columns] = weights.mean(0)
        row += rows
        yield mean


def unmasked_outputs(layer: Layer, x: Tensor) -> Tensor:
    """The attention block's output for each token when it may also look ahead."""
    outputs = []
    for weights, v in _head_rows(layer, x, causal=False):
        values = v.transpose(0, 1).repeat_interleave(len(weights) // v.shape[1], 0)
        outputs.append((weights @ values).transpose(0, 1).flatten(1))
    return layer.out(torch.cat(outputs))


def related(attention: Tensor, threshold: float) -> Tensor:
    return (attention > threshold).fill_diagonal_(False)


def list_relations(attention: Tensor, threshold: float, most: int) -> list[Relation]:
    """Every relation or, past `most`, the strongest."""
    pairs = related(attention, threshold).nonzero()
    weights = attention[pairs[:, 0], pairs[:, 1]]
    if len(pairs) > most:
        strongest = weights.topk(most).indices.sort().values
        pairs, weights = pairs[strongest], weights[strongest]
    return [
        {"source": source, "target": target, "weight": weight}
        for (source, target), weight in zip(pairs.tolist(), weights.tolist(), strict=True)
    ]


def neighbour_shares(attention: Tensor) -> Tensor:
    """For each token, the part of its nearby attention that goes to the token just before it."""
    diagonals = [attention.diagonal(-back) for back in range(_SHARE_WINDOW)]
    nearby = torch.stack([F.pad(each, (len(attention) - len(each), 0)) for each in diagonals])
    return nearby[1] / nearby.sum(0).clamp_min(1e-30)  # nearby is [tokens back, tokens]


def packed_shares(layer: Layer, x: Tensor, rotation: Rotation, lengths: Sequence[int]) -> Tensor:
    """`neighbour_shares` for prompts that are packed end to end."""
    q, k, _ = layer.project(x, rotation)
    prompts = zip(q.split(list(lengths)), k.transpose(0, 1).split(list(lengths), 1), strict=True)
    means = (attention_scores(q, keys).softmax(-1).mean(0) for q, keys in prompts)
    return torch.cat([neighbour_shares(mean) for mean in means])
