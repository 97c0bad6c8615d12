"""The student reads a batch from groups, and is marked against the teacher's demonstration."""

import math
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from wordfold.merging.merge import Integers, Layout
from wordfold.model.hardware import send
from wordfold.model.inputs import Input
from wordfold.model.network import Network
from wordfold.training.batch import Batch
from wordfold.training.demonstration import Demonstration
from wordfold.training.drawing import Floats
from wordfold.training.recipe import CPU_BATCH

_STATE_WEIGHT = 2.0  # KL is silent where both are sure; the hidden states still tell them apart
# On each kind of row's values. A merged row must hold more than its last token did.
_PLAIN_ROW, _MERGED_ROW, _TARGET_ROW = 20.0, 4.0, 6.0


@dataclass(frozen=True)
class Marks:
    loss: Tensor
    kl_bits: Tensor


def attempt(
    batch: Batch, shown: Demonstration, layout: Layout, given: Input, lesson_weights: Floats
) -> Marks:
    packed, owner, lengths = batch.teacher.packed, batch.target_owner, layout.lengths.tolist()
    values: list[Tensor] = []
    given = packed.with_retrieved(given, lengths, batch.prompts)
    hidden = packed.read(given, lengths, lambda layer, q, k, v: values.append(v))
    saved_so_far = np.cumsum(batch.lengths - layout.lengths)  # targets come after every merge
    rows = batch.targets - saved_so_far[owner]
    states = hidden.index_select(0, send(rows, packed.device))
    kl, apart = packed.fused(_gaps, states, shown.states, packed.network)
    weights = (lesson_weights / np.bincount(owner) ** 0.5)[owner]
    shares = send((weights / weights.sum()).astype(np.float32), packed.device)
    loss = (kl + _STATE_WEIGHT * apart) @ shares + _value_loss(batch, shown, layout, rows, values)
    return Marks(loss, kl.detach().mean() / math.log(2))


def _gaps(student: Tensor, teacher: Tensor, network: Network) -> tuple[Tensor, Tensor]:
    """For each row, KL(teacher ‖ student) in nats, and how far apart the states point."""
    expected, guess = (network.logits(hidden).log_softmax(-1) for hidden in (teacher, student))
    likeness = F.cosine_similarity(network.final_norm(student), network.final_norm(teacher))
    return (expected.exp() * (expected - guess)).sum(-1), 1 - likeness


def _value_loss(
    batch: Batch, shown: Demonstration, layout: Layout, targets: Integers, values: list[Tensor]
) -> Tensor:
    """KL's gradient comes from a few tokens, and is noisy. Every row's values give a steady one.

    A large batch has less noise to fight, so there they count for less.
    """
    teacher, weights = batch.teacher, np.full(len(layout.ids), _PLAIN_ROW)
    weights[layout.merged], weights[targets] = _MERGED_ROW, _TARGET_ROW
    weights *= layout.reading / layout.reading.sum()
    weights *= min(1, CPU_BATCH / teacher.batch_tokens) ** 0.5
    last_tokens = send(np.repeat(batch.starts, layout.lengths) + layout.positions, teacher.device)
    likeness = [
        F.cosine_similarity(ours.float(), theirs[last_tokens].float(), dim=-1).mean(1)
        for ours, theirs in zip(values, shown.values, strict=True)
    ]
    return (1 - torch.stack(likeness).mean(0)) @ send(weights.astype(np.float32), teacher.device)
