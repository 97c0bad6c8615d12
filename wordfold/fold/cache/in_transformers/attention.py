"""Lets a cache take over the attention that reads it, without changing the model.

transformers hands a cache the keys and values, but never the queries or the mask. So a cache marks
the keys that it returns, and attention on marked keys is passed to it. All other attention runs as
it did, whichever implementation the model has.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any

import torch
import transformers
from torch import Tensor
from torch.nn.attention.flex_attention import BlockMask, create_mask

from wordfold.schema.errors import Refusal

Attended = tuple[Tensor, Tensor | None]  # [batch, queries, heads, head_dim], and any weights
_MARK = "_wordfold_attend"


class CantFold(Refusal):
    def __init__(self, why: str) -> None:
        super().__init__(f"The cache can't be folded: {why}.")


@dataclass(frozen=True)
class AttentionCall:
    """What one layer of the model asks of its attention function."""

    module: Any
    queries: Tensor  # [batch, heads, queries, head_dim]
    keys: Tensor  # [batch, kv_heads, keys, head_dim]
    values: Tensor
    mask: Tensor | BlockMask | None
    options: dict[str, Any]
    as_usual: Callable[[], Attended]  # runs the model's own attention function

    def check(self) -> None:
        """Refuses attention that a slot can't take part in."""
        if self.options.get("s_aux") is not None or self.options.get("position_bias") is not None:
            raise CantFold("the model adds sinks or biases of its own to the attention")
        if self.keys.shape[-1] != self.values.shape[-1]:
            raise CantFold("the model's keys and values differ in width")

    @property
    def wants_weights(self) -> bool:
        by_default = getattr(getattr(self.module, "config", None), "output_attentions", False)
        return bool(self.options.get("output_attentions", by_default))

    def scaled_queries(self, last: int | None = None) -> Tensor:
        """Returns the `last` queries, or all, made to fit the usual scale of 1 / √head_dim."""
        queries = self.queries if last is None else self.queries[:, :, -last:]
        scaling = self.options.get("scaling")
        head_dim = queries.shape[-1]
        if scaling is None or scaling == head_dim**-0.5:
            return queries
        return queries * (scaling * head_dim**0.5)

    def allowed(self, last: int, positions: int) -> Tensor:
        """Says which positions the mask lets the `last` queries see: [batch, last, positions].

        Some implementations leave causality out of their mask, so the caller must add that.
        """
        mask = self.mask
        if mask is None:
            mask = torch.ones(1, positions, dtype=torch.bool, device=self.queries.device)
        elif isinstance(mask, BlockMask):
            batch, _, count, _ = self.queries.shape
            mask = create_mask(mask.mask_mod, batch, 1, count, positions, self.queries.device)
        if mask.shape[-1] != positions:
            raise CantFold(
                f"the attention mask covers {mask.shape[-1]:,} positions, "
                f"and the cache and the new tokens have {positions:,}"
            )
        if mask.dim() == 2:  # flash attention's, which marks only the padding
            return mask.bool()[:, None].expand(len(self.queries), last, -1)

        rows = mask[:, :, -last:]
        visible = rows
        if rows.is_floating_point():  # it is added to the scores
            visible = rows == 0
            if not (visible | (rows.exp() == 0)).all():
                raise CantFold("the attention mask adds biases, and does not only hide tokens")
        if (visible != visible[:, :1]).any():
            raise CantFold("the attention mask differs from head to head")
        return visible[:, 0].bool().expand(len(self.queries), last, -1)


def marked(keys: Tensor, attend: Callable[[AttentionCall], Attended]) -> Tensor:
    """Returns a view of the keys whose attention is handed to `attend`."""
    view = keys.view_as(keys)  # so that the mark goes when the layer's pass ends
    setattr(view, _MARK, attend)
    return view


def _heeding_marks(get_interface: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(get_interface)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return partial(_attention, get_interface(*args, **kwargs))

    return wrapped


def _attention(usual: Callable[..., Attended], *args: Any, **options: Any) -> Attended:
    attend = getattr(args[2], _MARK, None) if len(args) > 3 else None
    if attend is None:
        return usual(*args, **options)
    module, queries, keys, values, *more = args
    mask = more[0] if more else options.get("attention_mask")
    as_usual = partial(usual, *args, **options)
    attended: Attended = attend(
        AttentionCall(module, queries, keys, values, mask, options, as_usual)
    )
    return attended


_interface: Any = transformers.AttentionInterface
_interface.get_interface = _heeding_marks(_interface.get_interface)
