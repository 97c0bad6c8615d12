"""One layer of a folded cache in transformers: its slots, and the tokens that are not folded."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers.cache_utils import DynamicLayer

from wordfold.fold.cache.in_transformers.tiles import Tiles
from wordfold.model.cache import Slots
from wordfold.schema.errors import Refusal


@dataclass(frozen=True, eq=False)
class FoldedPrompt:
    """One row of the batch, in one layer."""

    slots: Slots
    positions: Tensor | None  # of each slot's last token, if a sliding window needs them

    @property
    def nbytes(self) -> int:
        keys, values, biases, _ = self.slots
        return keys.nbytes + values.nbytes + (0 if biases is None else biases.nbytes)

    @cached_property
    def is_foreign(self) -> Tensor:
        """[kv_heads, 1, slots]: true where a slot is another head's. Only short prompts need it."""
        counts = self.slots.counts
        heads = torch.arange(len(counts))
        return (heads.repeat_interleave(counts) != heads[:, None, None]).to(self.slots.keys.device)

    def first_slots(self) -> tuple[Tensor, Tensor]:
        """Returns each head's first key and value, those of its sink: [kv_heads, 1, head_dim]."""
        counts = self.slots.counts
        firsts = (counts.cumsum(0) - counts)[:, None]
        return self.slots.keys[firsts], self.slots.values[firsts]

    def followed_by(self, later: "FoldedPrompt") -> "FoldedPrompt":
        """Puts each head's later slots behind its earlier ones."""
        if not len(self.slots.keys):
            return later
        old, new = self.slots, later.slots

        def joined(first: Tensor, second: Tensor) -> Tensor:
            heads = first.split(old.counts.tolist()), second.split(new.counts.tolist())
            return torch.cat([part for head in zip(*heads, strict=True) for part in head])

        biases = None
        if old.biases is not None or new.biases is not None:
            biases = joined(biases_of(old), biases_of(new))
        positions = None
        if self.positions is not None and later.positions is not None:
            positions = joined(self.positions, later.positions)
        keys = joined(old.keys, new.keys)
        values = joined(old.values, new.values)
        return FoldedPrompt(Slots(keys, values, biases, old.counts + new.counts), positions)


def biases_of(slots: Slots) -> Tensor:
    """Returns the slots' biases, which are zero where no tokens were merged."""
    if slots.biases is None:
        return torch.zeros(len(slots.keys), device=slots.keys.device)
    return slots.biases


class FoldedBatch:
    """Holds all rows' slots end to end. It never changes, so copies of a cache share it."""

    def __init__(self, prompts: list[FoldedPrompt]) -> None:
        self.prompts = prompts
        self._keys = prompts[0].slots.keys
        self._values = prompts[0].slots.values
        if len(prompts) == 1:
            return
        self._keys = torch.cat([prompt.slots.keys for prompt in prompts])
        self._values = torch.cat([prompt.slots.values for prompt in prompts])
        sizes = [len(prompt.slots.keys) for prompt in prompts]
        views = zip(prompts, self._keys.split(sizes), self._values.split(sizes), strict=True)
        self.prompts = [
            FoldedPrompt(prompt.slots._replace(keys=keys, values=values), prompt.positions)
            for prompt, keys, values in views
        ]

    def __deepcopy__(self, _: Any) -> "FoldedBatch":
        return self

    @cached_property
    def tiles(self) -> Tiles:
        biases = torch.cat([biases_of(prompt.slots) for prompt in self.prompts])
        counts = torch.cat([prompt.slots.counts for prompt in self.prompts])
        return Tiles.of(self._keys, self._values, biases, counts)


class Layout(NamedTuple):
    """Says where the positions up to the latest fold are held. It is the same in every layer.

    A position that is neither in a row's slots nor kept is that row's padding.
    """

    in_slots: Tensor  # [batch, positions]
    kept: Tensor  # [positions]: true at those that the layer's `keys` and `values` still have

    def up_to(self, positions: int) -> "Layout":
        """Adds the positions that came since, which are all kept."""
        since = (0, positions - len(self.kept))
        return Layout(F.pad(self.in_slots, since), F.pad(self.kept, since, value=True))


class FoldedLayer(DynamicLayer):  # type: ignore[misc]
    """Holds each row's slots, and in `keys` and `values` the tokens that are not folded."""

    is_croppable = False  # not into what is folded

    def __init__(self, whole: Any, window: int | None) -> None:
        """Takes over a usual layer's tokens, and has no slots yet. `window` is its sliding one."""
        super().__init__()
        self.lazy_initialization(whole.keys, whole.values)
        self.keys: Tensor = whole.keys
        self.values: Tensor = whole.values
        self.window = window
        rows, kv_heads, _, head_dim = self.keys.shape
        empty = self.keys.new_empty(0, head_dim)
        slots = Slots(empty, empty, None, torch.zeros(kv_heads, dtype=torch.long))
        self.batch = FoldedBatch([FoldedPrompt(slots, None)] * rows)
        no_positions = self.keys.new_empty(rows, 0, dtype=torch.bool)
        self.layout = Layout(no_positions, no_positions[0])
        self._dropped = 0  # positions

    @property
    def prompts(self) -> list[FoldedPrompt]:
        return self.batch.prompts

    def add_slots(self, new: dict[int, FoldedPrompt], layout: Layout, still_kept: Tensor) -> None:
        """Extends some rows' slots, and frees the tokens that are not `still_kept`."""
        prompts = [
            prompt.followed_by(new[row]) if row in new else prompt
            for row, prompt in enumerate(self.prompts)
        ]
        self.batch = FoldedBatch(prompts)
        self.keys = self.keys[:, :, still_kept]
        self.values = self.values[:, :, still_kept]
        self.layout = layout
        self._dropped = len(layout.kept) - self.keys.shape[2]

    def get_seq_length(self) -> int:
        return self._dropped + self.keys.shape[2]

    def crop(self, tokens_to_remove: int) -> None:
        later = self.get_seq_length() - len(self.layout.kept)
        if -tokens_to_remove > later:
            raise Refusal(
                f"A folded cache can take back only the {later:,} tokens after what it has "
                f"folded, and not {-tokens_to_remove:,}. To go further back, keep a copy.deepcopy."
            )
        super().crop(tokens_to_remove)

    def reorder_cache(self, rows: Any) -> None:
        order = torch.arange(len(self.prompts))[torch.as_tensor(rows).cpu()].tolist()
        self.batch = FoldedBatch([self.prompts[row] for row in order])
        self.layout = Layout(self.layout.in_slots[order], self.layout.kept)
        self.keys = self.keys[order]
        self.values = self.values[order]

    batch_select_indices = reorder_cache

    def batch_repeat_interleave(self, repeats: int) -> None:
        self.reorder_cache(torch.arange(len(self.prompts)).repeat_interleave(repeats))
