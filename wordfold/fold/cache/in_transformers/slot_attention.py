"""Attention over a folded layer.

One head may have twenty times another's slots, so padding them to one length would cost as much as
the whole cache. Each head is therefore read where it lies. A step's time goes mostly into starting
small operations, so steps have two forms of their own, which take fewer.
"""

from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from wordfold.fold.cache.in_transformers.attention import AttentionCall, CantFold
from wordfold.fold.cache.in_transformers.layer import FoldedLayer, FoldedPrompt, biases_of
from wordfold.fold.cache.in_transformers.tiles import Tiles

# Up to so many, a step's needless scores cost less than the tiles' further operations would.
_MOST_JOINT_SCORES = 24_000


@dataclass(frozen=True)
class Masks:
    """What the new tokens of one pass see, in all layers that have the same mask and window."""

    visible: Tensor  # [batch, new tokens, positions]
    unfolded: Tensor  # [batch, new tokens, kept positions], added to the scores
    kv_heads: int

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
        unfolded = torch.where((visible & is_unfolded)[..., kept], 0.0, -torch.inf)
        return cls(visible, unfolded.to(call.keys.dtype), call.keys.shape[1])

    @cached_property
    def by_head(self) -> Tensor:
        """A step's `unfolded`, for each head of each row: [batch * kv_heads, 1, keys]."""
        return self.unfolded.repeat_interleave(self.kv_heads, 0)

    @cached_property
    def joint(self) -> Tensor:
        """A lone row's `unfolded`, for all heads' keys end to end: [kv_heads, 1, keys]."""
        is_own = torch.eye(self.kv_heads, dtype=torch.bool, device=self.unfolded.device)
        return self.unfolded.where(is_own[..., None], -torch.inf).flatten(1)[:, None]


def attend(layer: FoldedLayer, call: AttentionCall, masks: Masks) -> Tensor:
    """Attends over the slots and the unfolded tokens, which include the new ones."""
    if call.wants_weights:
        raise CantFold("output_attentions wants a weight for each token, and they are merged")
    batch, heads, count, _ = call.queries.shape
    needs_gradient = any(part.requires_grad for part in (call.queries, call.keys, call.values))
    if count > 1 or layer.window or call.options.get("softcap") or needs_gradient:
        return torch.stack([_attend_in_row(layer, call, masks, row) for row in range(batch)])
    keys = len(layer.prompts[0].slots.keys) + masks.kv_heads * call.keys.shape[2]
    if batch == 1 and heads * keys <= _MOST_JOINT_SCORES:
        return _joint_step(layer.prompts[0], call, masks)
    return _step_in_tiles(layer.batch.tiles, call, masks)


def _joint_step(prompt: FoldedPrompt, call: AttentionCall, masks: Masks) -> Tensor:
    """Attends once over the keys of all heads, of which each query sees only its own head's."""
    _, heads, _, head_dim = call.queries.shape
    keys = torch.cat([prompt.slots.keys, call.keys.flatten(0, 2)])
    values = torch.cat([prompt.slots.values, call.values.flatten(0, 2)])
    slot_biases = biases_of(prompt.slots).masked_fill(prompt.is_foreign, -torch.inf)
    biases = torch.cat([slot_biases.to(keys.dtype), masks.joint], -1)
    biases = biases.expand(-1, heads // masks.kv_heads, -1).reshape(heads, -1)
    queries = call.scaled_queries().reshape(1, 1, heads, head_dim)
    return F.scaled_dot_product_attention(queries, keys[None, None], values[None, None], biases)


def _step_in_tiles(tiles: Tiles, call: AttentionCall, masks: Masks) -> Tensor:
    batch, heads, _, head_dim = call.queries.shape
    queries = call.scaled_queries().reshape(batch * masks.kv_heads, -1, head_dim)
    keys = call.keys.flatten(0, 1)
    values = call.values.flatten(0, 1)
    return tiles.attend(queries, keys, values, masks.by_head).view(batch, 1, heads, head_dim)


def _attend_in_row(layer: FoldedLayer, call: AttentionCall, masks: Masks, row: int) -> Tensor:
    """Returns [new tokens, heads, head_dim]."""
    slots = layer.prompts[row].slots
    positions = layer.prompts[row].positions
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
