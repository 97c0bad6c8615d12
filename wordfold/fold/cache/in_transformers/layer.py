"""One layer of a folded cache in transformers, and attention over it."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers.cache_utils import DynamicLayer

from wordfold.fold.cache.in_transformers.attention import AttentionCall, CantFold
from wordfold.model.cache import Slots
from wordfold.schema.errors import Refusal


class FoldedPrompt(NamedTuple):
    """One row of the batch, in one layer."""

    slots: Slots
    start: int  # the position of its first token, after any padding
    positions: Tensor | None  # of each slot's last token, if a sliding window needs them


class FoldedLayer(DynamicLayer):  # type: ignore[misc]
    """Holds each prompt's slots, and in `keys` and `values` all that came after, unfolded."""

    is_croppable = False  # not into the prompt

    def __init__(self, prompts: list[FoldedPrompt], prompt_length: int, window: int | None) -> None:
        """`prompt_length` counts the padding. `window` is the layer's sliding one, if any."""
        super().__init__()
        self.prompts = prompts
        self.prompt_length = prompt_length
        self.window = window

    def get_seq_length(self) -> int:
        return self.prompt_length + int(super().get_seq_length())

    def crop(self, tokens_to_remove: int) -> None:
        later = self.get_seq_length() - self.prompt_length
        if -tokens_to_remove > later:
            raise Refusal(
                f"A folded cache can take back only the {later:,} tokens after its prompt, "
                f"and not {-tokens_to_remove:,}."
            )
        super().crop(tokens_to_remove)

    def reorder_cache(self, rows: Any) -> None:
        order = torch.arange(len(self.prompts))[torch.as_tensor(rows).cpu()].tolist()
        self.prompts = [self.prompts[row] for row in order]
        if self.is_initialized:
            self.keys: Tensor = self.keys[order]
            self.values: Tensor = self.values[order]

    batch_select_indices = reorder_cache

    def batch_repeat_interleave(self, repeats: int) -> None:
        self.reorder_cache(torch.arange(len(self.prompts)).repeat_interleave(repeats))

    def attend(self, call: AttentionCall) -> Tensor:
        """Attends over the slots and the later tokens, which include the new ones."""
        if call.wants_weights:
            raise CantFold("output_attentions wants a weight for each token, and they are merged")
        queries = call.scaled_queries()
        visible = self._visible(call)
        outputs = []
        for row, prompt in enumerate(self.prompts):
            keys, values, biases = _padded(prompt, visible[row])
            later = visible[row, :, self.prompt_length :]
            later_biases = torch.where(later, 0.0, -torch.inf).expand(len(keys), -1, -1)
            outputs.append(
                _attend(
                    queries[row],
                    torch.cat([keys, call.keys[row]], 1),
                    torch.cat([values, call.values[row]], 1),
                    torch.cat([biases, later_biases], 2),
                    call.options.get("softcap"),
                )
            )
        return torch.stack(outputs)

    def _visible(self, call: AttentionCall) -> Tensor:
        """Says which positions each new token sees: [batch, new tokens, positions]."""
        count = call.queries.shape[2]
        positions = torch.arange(self.get_seq_length(), device=call.queries.device)
        ages = positions[-count:, None] - positions
        in_reach = ages >= 0
        if self.window:
            in_reach &= ages < self.window
        visible = call.allowed(count, len(positions)) & in_reach

        starts = positions.new_tensor([prompt.start for prompt in self.prompts])
        as_folded = in_reach & (positions >= starts[:, None, None])
        if not torch.equal(*(mask[..., : self.prompt_length] for mask in (visible, as_folded))):
            raise CantFold(
                "the prompt's tokens are merged, so the attention mask must go on showing all of "
                "them, and hiding their padding"
            )
        return visible


def _padded(prompt: FoldedPrompt, visible: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Pads the heads to one length, for as long as they are read.

    Keys and values come as [kv_heads, slots, head_dim], and biases as [kv_heads, queries, slots].
    """
    slots = prompt.slots
    counts = slots.counts[:, None]
    nth = torch.arange(int(counts.max()), device=counts.device)
    held = counts.cumsum(0) - counts + nth.minimum(counts - 1)  # [kv_heads, slots]
    biases = torch.where(nth < counts, 0.0, -torch.inf)
    if slots.biases is not None:
        biases = biases + slots.biases[held]
    biases = biases[:, None].expand(-1, len(visible), -1)
    if prompt.positions is not None:
        in_window = visible[:, prompt.positions[held]].transpose(0, 1)
        biases = biases.where(in_window, -torch.inf)
    return slots.keys[held], slots.values[held], biases


def _attend(
    queries: Tensor, keys: Tensor, values: Tensor, biases: Tensor, cap: float | None
) -> Tensor:
    """Attends for one row, and returns [queries, heads, head_dim]. `cap` bounds the scores."""
    heads, count, head_dim = queries.shape
    sharing = heads // len(keys)
    queries = queries.reshape(len(keys), sharing * count, head_dim)
    biases = biases.repeat(1, sharing, 1)
    if cap:
        scores = cap * (queries @ keys.mT / (head_dim**0.5 * cap)).tanh()
        weights = (scores + biases).softmax(-1).nan_to_num()  # padding may see nothing
        output = weights.to(values.dtype) @ values
    else:
        mask = biases.to(queries.dtype)
        output = F.scaled_dot_product_attention(queries[None], keys[None], values[None], mask[None])
    return output.reshape(heads, count, head_dim).transpose(0, 1)
