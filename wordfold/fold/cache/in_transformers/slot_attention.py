"""Attention over a folded layer.

One head may have twenty times another's slots, so padding them to one length would cost as much as
the whole cache. Each head is therefore read where it lies.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from wordfold.fold.cache.in_transformers.attention import AttentionCall, CantFold
from wordfold.fold.cache.in_transformers.layer import FoldedLayer, biases_of


class Masks(NamedTuple):
    """What the new tokens of one pass see, in all layers that have the same mask and window."""

    visible: Tensor  # [batch, new tokens, positions]
    unfolded: Tensor  # [batch, new tokens, kept positions], added to the scores

    @classmethod
    def of(cls, layer: FoldedLayer, call: AttentionCall) -> "Masks":
        count = call.queries.shape[2]
        positions = torch.arange(layer.get_seq_length(), device=call.queries.device)
        new = positions[-count:, None]
        in_reach = positions <= new
        if layer.window:
            in_reach &= positions > new - layer.window
        visible = call.allowed(count, len(positions)) & in_reach

        in_slots, kept = layer.layout.up_to(len(positions))
        is_unfolded = (kept & ~in_slots)[:, None]
        if not torch.equal(visible & ~is_unfolded, in_reach & in_slots[:, None]):
            raise CantFold(
                "the prompt's tokens are merged, so the attention mask must go on showing all of "
                "them, and hiding their padding"
            )
        return cls(visible, torch.where((visible & is_unfolded)[..., kept], 0.0, -torch.inf))


def attend(layer: FoldedLayer, call: AttentionCall, masks: Masks) -> Tensor:
    """Attends over the slots and the unfolded tokens, which include the new ones."""
    if call.wants_weights:
        raise CantFold("output_attentions wants a weight for each token, and they are merged")
    rows = [_attend_in_row(layer, call, masks, row) for row in range(len(call.queries))]
    return torch.stack(rows)


def _attend_in_row(layer: FoldedLayer, call: AttentionCall, masks: Masks, row: int) -> Tensor:
    """Returns [new tokens, heads, head_dim]."""
    slots, positions = layer.prompts[row]
    _, heads, count, head_dim = call.queries.shape
    counts = slots.counts.tolist()
    sharing = heads // len(counts)
    # The query heads that share a key-value head count as more queries of that one head.
    queries = call.scaled_queries()[row].reshape(len(counts), sharing * count, head_dim)
    unfolded_biases = masks.unfolded[row].repeat(sharing, 1)
    slot_biases = biases_of(slots).expand(sharing * count, -1)
    if positions is not None:
        in_window = masks.visible[row][:, positions].repeat(sharing, 1)
        slot_biases = slot_biases.where(in_window, -torch.inf)

    outputs = []
    by_head = slots.keys.split(counts), slots.values.split(counts), slot_biases.split(counts, 1)
    for head, (keys, values, biases) in enumerate(zip(*by_head, strict=True)):
        keys = torch.cat([keys, call.keys[row, head]])
        values = torch.cat([values, call.values[row, head]])
        biases = torch.cat([biases, unfolded_biases], 1)
        outputs.append(_attend(queries[head], keys, values, biases, call.options.get("softcap")))
    return torch.stack(outputs).view(heads, count, head_dim).transpose(0, 1)


def _attend(
    queries: Tensor, keys: Tensor, values: Tensor, biases: Tensor, cap: float | None
) -> Tensor:
    """Attends in one head. `cap` bounds the scores."""
    if not cap:
        queries, keys, values = (part[None, None] for part in (queries, keys, values))
        return F.scaled_dot_product_attention(queries, keys, values, biases.to(keys.dtype))[0, 0]
    scores = cap * (queries @ keys.mT / (keys.shape[-1] ** 0.5 * cap)).tanh()
    weights = (scores + biases).softmax(-1).nan_to_num()  # padding may see nothing
    return weights.to(values.dtype) @ values
