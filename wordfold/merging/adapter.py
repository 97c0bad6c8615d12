"""What every format of adapter does, and the arithmetic that they share."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from wordfold.model.inputs import Corrections, StepCorrector
from wordfold.model.kernels import Kernel
from wordfold.model.network import Network
from wordfold.model.tokenizer import Prompt, Tokenizer

LEAK = 0.3  # the slope of a code's activation below zero
STREAM_STEP = 0.3  # a correction of size 1 moves the stream by this much of the stream's own size


class Adapter(nn.Module):
    """Every output starts at zero, so a new adapter is the untrained merge."""

    format: ClassVar[int]
    step_corrector: StepCorrector | None = None  # acts while the answer is written; see `serve_on`
    product_type = torch.float32  # of the corrections' matrix products

    def sizes(self) -> dict[str, int]:
        """The constructor's arguments, for the card."""
        raise NotImplementedError

    def fold(self, embeddings: Tensor, log_weights: Tensor) -> tuple[Tensor, Tensor]:
        """Each group's vector [groups, width] and summary [groups, summary].

        `embeddings` is [groups, slots, width], with a group's last token first. An empty slot is
        zero there, and -inf in `log_weights` [groups, slots].
        """
        raise NotImplementedError

    def corrections(self, rows: Tensor, summaries: Tensor, reading: Tensor) -> Corrections:
        """`rows` [groups] are the merged ones; `reading` [rows] is true from the first on."""
        raise NotImplementedError

    def log_risks(
        self, prompt: Prompt, network: Network, tokenizer: Tokenizer, shares: Tensor | None
    ) -> Tensor:
        """[user tokens]: the harm expected from joining each to the one before it."""
        raise NotImplementedError

    def compute_like(self, kernel: Kernel) -> None:
        """In bfloat16 where the model does. A correction could overflow float16."""
        self.product_type = (
            torch.bfloat16 if kernel.cache_dtype == torch.bfloat16 else torch.float32
        )

    def serve_on(self, kernel: Kernel) -> None:
        """Freeze, and move to the model's device. The part that chooses groups stays on the CPU."""
        self.compute_like(kernel)
        self.requires_grad_(False)
        for name, parameter in list(self.named_parameters(recurse=False)):
            setattr(self, name, nn.Parameter(parameter.to(kernel.device), requires_grad=False))


def size_of(x: Tensor) -> Tensor:
    """The root mean square over the last axis, which is kept. No gradient flows through it."""
    return torch.linalg.vector_norm(x.detach(), dim=-1, keepdim=True) * x.shape[-1] ** -0.5


def unit(x: Tensor) -> Tensor:
    return torch.nn.functional.rms_norm(x, x.shape[-1:], eps=1e-8)


def random_weights(*shape: int, inputs: int) -> nn.Parameter:
    return nn.Parameter(torch.randn(shape) * inputs**-0.5)


def zero_weights(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.zeros(shape))
