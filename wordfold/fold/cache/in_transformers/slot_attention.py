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
from wordfold.fold.cache.in_transformers.layer import FoldedLayer, biases_of

# Up to so many, a step's needless scores cost less than an operation for each head would.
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
    def joint(self) -> Tensor:
        """A step's `unfolded`, for all heads' keys end to end: [batch, kv_heads, 1, keys]."""
        is_own = torch.eye(self.kv_heads, dtype=torch.bool, device=self.unfolded.device)
        by_head = self.unfolded[:, None].where(is_own[..., None], -torch.inf)
        return by_head.flatten(2)[:, :, None]


def attend(layer: FoldedLayer, call: AttentionCall, masks: Masks) -> Tensor:
    """Attends over the slots and the unfolded tokens, which include the new ones."""
    if call.wants_weights:
        raise CantFold("output_attentions wants a weight for each token, and they are merged")
    batch, heads, count, _ = call.queries.shape
    is_plain = not (layer.window or call.options.get("softcap") or call.queries.requires_grad)
    if count > 1 or not is_plain:
        return torch.stack([_attend_in_row(layer, call, masks, row) for row in range(batch)])
    slots = max(len(prompt.slots.keys) for prompt in layer.prompts)
    if heads * (slots + masks.kv_heads * call.keys.shape[2]) <= _MOST_JOINT_SCORES:
        return torch.cat([_joint_step(layer, call, masks, row) for row in range(batch)])
    return _step_by_head(layer, call, masks)


def _joint_step(layer: FoldedLayer, call: AttentionCall, masks: Masks, row: int) -> Tensor:
    """Attends once over the keys of all heads, of which each query sees only its own head's.

    Returns [1, 1, heads, head_dim].
    """
    prompt = layer.prompts[row]
    _, heads, _, head_dim = call.queries.shape
    keys = torch.cat([prompt.slots.keys, call.keys[row].flatten(0, 1)])
    values = torch.cat([prompt.slots.values, call.values[row].flatten(0, 1)])
    slot_biases = biases_of(prompt.slots).masked_fill(prompt.is_foreign, -torch.inf)
    biases = torch.cat([slot_biases.to(keys.dtype), masks.joint[row]], -1)
    biases = biases.expand(-1, heads // masks.kv_heads, -1).reshape(heads, -1)
    queries = call.scaled_queries()[row].reshape(1, 1, heads, head_dim)
    return F.scaled_dot_product_attention(queries, keys[None, None], values[None, None], biases)


def _step_by_head(layer: FoldedLayer, call: AttentionCall, masks: Masks) -> Tensor:
    """Multiplies with each head's slots where they lie. Only their scores are padded."""
    batch, heads, _, head_dim = call.queries.shape
    unfolded = call.keys.shape[2]
    queries = call.scaled_queries().reshape(batch, masks.kv_heads, -1, head_dim) * head_dim**-0.5
    unfolded_scores = (queries @ call.keys.mT).add_(masks.unfolded[:, None])

    from_slots = []
    unfolded_weights = []
    for row, prompt in enumerate(layer.prompts):
        counts = prompt.slots.counts.tolist()
        scores = F.pad(unfolded_scores[row], (0, max(counts)), value=-torch.inf)
        parts = [scores[head, :, unfolded : unfolded + count] for head, count in enumerate(counts)]
        for own_queries, slots, part in zip(queries[row], prompt.by_head, parts, strict=True):
            torch.addmm(slots.biases, own_queries, slots.transposed_keys, out=part)
        weights = torch.softmax(scores, -1, out=scores)  # so the parts are now weights too
        from_slots += [part @ own.values for part, own in zip(parts, prompt.by_head, strict=True)]
        unfolded_weights.append(weights[..., :unfolded])

    attended = torch.stack(from_slots)
    attended.baddbmm_(torch.cat(unfolded_weights), call.values.flatten(0, 1))
    return attended.view(batch, 1, heads, head_dim)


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
