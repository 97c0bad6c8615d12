"""A pass of steps: a few tokens for each of many caches, and what the model predicts after each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

import torch
from torch import Tensor

from wordfold.model.distribution import Distribution, distributions
from wordfold.model.entropy import attention_entropy_diffs
from wordfold.model.inputs import Corrections
from wordfold.model.padded import PaddedAttention
from wordfold.model.passes import Step
from wordfold.model.ragged import RaggedAttention


@dataclass(frozen=True, eq=False)
class Prediction:
    """What reading one token gave."""

    hidden: Tensor  # [width]
    next: Distribution
    scores: Tensor  # the middle layer's attention before softmax, [heads, keys]
    attention_entropy_diff: float


def take_steps(
    steps: Sequence[Step], in_each_layer: Callable[[], None] = lambda: None
) -> list[list[Prediction]]:
    """For each step, a prediction for each of its tokens. All share every matrix product."""
    network = steps[0].cache.network
    arch, device = network.arch, network.device
    if any(step.start > step.cache.length or step.end > step.cache.capacity for step in steps):
        raise ValueError("A step lies outside its cache.")  # compiled code checks no bounds
    is_compilable = device == "cpu" and network.kernel.cache_dtype == torch.float32
    attention = (RaggedAttention if is_compilable else PaddedAttention)(steps)
    keys = [count for step in steps for count in range(step.start + 1, step.end + 1)]
    shape = (len(keys), arch.heads, max(keys))
    scores = torch.full(shape, -torch.inf, dtype=torch.float32, device=device)

    def attend(layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        in_each_layer()
        return attention(layer, q, k, v, scores if layer == arch.layers // 2 else None)

    positions = [step.position + nth for step in steps for nth in range(len(step.tokens))]
    vectors = network.embed([token for step in steps for token in step.tokens])
    hidden = network.forward(vectors, torch.tensor(positions), attend, _corrections(steps))
    nexts, diffs = distributions(network.logits(hidden)), attention_entropy_diffs(scores).tolist()
    for step in steps:
        if not step.trial:
            step.cache.length = step.end
    # Cloned, so that a kept answer doesn't keep the whole batch's states alive.
    states = [state.clone() for state in hidden.cpu()]
    own_scores = [own[:, -count:] for own, count in zip(scores.cpu(), keys, strict=True)]
    predictions = map(Prediction, states, nexts, own_scores, diffs)
    return [list(islice(predictions, len(step.tokens))) for step in steps]


def _corrections(steps: Sequence[Step]) -> Corrections | None:
    """Tokens with merged groups behind them are corrected; the batch's others are untouched."""
    correctors = [step.cache.step_corrector for step in steps for _ in step.tokens]
    if not any(correctors):
        return None
    [corrector] = set(filter(None, correctors))  # a loaded network has one adapter
    reading = [corrector is not None for corrector in correctors]
    return corrector(torch.tensor(reading, device=steps[0].cache.network.device))
