"""The trained merge: a vector for each group, and low-rank corrections at merged positions."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wordfold.merging.risk import RiskModel
from wordfold.model.architecture import Architecture
from wordfold.model.network import Correction

_SLOTS = 3  # a group's last token, the one before it, and all earlier ones together


def _unit(x: Tensor) -> Tensor:
    return F.rms_norm(x, x.shape[-1:], eps=1e-8)


def _size(x: Tensor) -> Tensor:
    return x.detach().square().mean(-1, keepdim=True).sqrt()


class Adapter(nn.Module):
    """Every output starts at zero, so a new adapter is the untrained merge."""

    def __init__(self, arch: Architecture, rank: int) -> None:
        super().__init__()

        def reader(*shape: int) -> nn.Parameter:
            return nn.Parameter(torch.randn(shape) * shape[-2] ** -0.5)

        def writer(*shape: int) -> nn.Parameter:
            return nn.Parameter(torch.zeros(shape))

        self.arch, self.rank = arch, rank
        width, layers, summary = arch.width, arch.layers, 6 * rank
        self.summarise = reader(_SLOTS * width, summary)
        self.vector = writer(summary, width)
        self.slot_weight = writer(summary, _SLOTS)
        self.slot_bias = writer(_SLOTS)
        self.slot_gain = writer(_SLOTS, width)
        self.from_hidden = reader(layers, width, rank)
        self.from_summary = reader(layers, summary, rank)
        self.to_hidden = writer(layers, rank, width)
        self.to_cache = writer(layers, rank, 2 * arch.kv_heads * arch.head_dim)
        self.risk = RiskModel(width)

    def place(self, device: str) -> "Adapter":
        """Move to a device, but for the risk model: grouping stays on the CPU."""
        for name, parameter in list(self.named_parameters(recurse=False)):
            setattr(self, name, nn.Parameter(parameter.data.to(device), parameter.requires_grad))
        return self

    def fold(self, embeddings: Tensor, log_weights: Tensor) -> tuple[Tensor, Tensor]:
        """Each group's vector and summary, from [groups, members, width] with the last first."""
        slots = torch.cat([embeddings[:, :2], embeddings[:, 2:].sum(1, keepdim=True)], 1)
        summaries = _unit(slots).flatten(1) @ self.summarise
        slot_of = torch.arange(embeddings.shape[1], device=slots.device).clamp_max(_SLOTS - 1)
        learned = 0.1 * summaries @ self.slot_weight + 5 * self.slot_bias
        mean = ((log_weights + learned[:, slot_of]).softmax(1)[..., None] * embeddings).sum(1)
        extra = (slots * self.slot_gain).sum(1) + _size(mean) * (F.gelu(summaries) @ self.vector)
        return mean + extra, summaries

    def correction(self, rows: Tensor, summaries: Tensor) -> Correction:
        arch = self.arch
        hints = (summaries @ self.from_summary).unbind()
        from_hidden, to_hidden = self.from_hidden.unbind(), self.to_hidden.unbind()
        to_cache = self.to_cache.unbind()

        def correct(layer: int, x: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
            merged = x[rows]
            code = F.leaky_relu(_unit(merged) @ from_hidden[layer] + hints[layer], 0.3)

            def adjust(qkv: Tensor) -> Tensor:
                change = (code @ to_cache[layer]).view(len(rows), -1, arch.head_dim)
                change = change * _size(qkv[rows, arch.heads :])
                return qkv.index_add(0, rows, F.pad(change, (0, 0, arch.heads, 0)))

            # The stream grows a hundredfold with depth, so corrections are relative to it.
            return x.index_add(0, rows, 0.3 * _size(merged) * (code @ to_hidden[layer])), adjust

        return correct
