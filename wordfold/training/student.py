"""The losses: the student's against the teacher, and the scorer's against the student's blame."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from wordfold.merging.merge import Layout
from wordfold.model.hardware import send
from wordfold.model.network import Network
from wordfold.training.batch import Batch
from wordfold.training.drawing import Floats

_STATE_WEIGHT = 2.0  # KL is silent where both are sure; the hidden states still tell them apart
_QUOTING_BLAME = 0.25  # what a quotation needs is chance, and says little about a real answer


def student_loss(
    batch: Batch, layout: Layout, hidden: Tensor, lesson_weights: Floats
) -> tuple[Tensor, Tensor]:
    """The loss, and the mean KL in bits. `hidden` is the student's, [rows, width]."""
    packed, owner = batch.teacher.packed, batch.target_owner
    saved_so_far = np.cumsum(batch.lengths - layout.lengths)  # targets come after every merge
    rows = send(batch.targets - saved_so_far[owner], packed.device)
    kl, apart = packed.fused(_gaps, hidden.index_select(0, rows), batch.expected(), packed.network)
    weights = (lesson_weights / np.bincount(owner) ** 0.5)[owner]
    shares = send((weights / weights.sum()).astype(np.float32), packed.device)
    return ((kl + _STATE_WEIGHT * apart) * shares).sum(), kl.detach().mean() / math.log(2)


def _gaps(student: Tensor, teacher: Tensor, network: Network) -> tuple[Tensor, Tensor]:
    """For each row, KL(teacher ‖ student) in nats, and how far apart the states point."""
    expected, guess = (network.logits(hidden).log_softmax(-1) for hidden in (teacher, student))
    likeness = F.cosine_similarity(network.final_norm(student), network.final_norm(teacher))
    return (expected.exp() * (expected - guess)).sum(-1), 1 - likeness


def scorer_loss(
    batch: Batch, layout: Layout, log_risks: Tensor, size_exponent: Tensor, blame: Tensor
) -> Tensor:
    """The scorer predicts each group's part of its lesson's blame, [groups].

    A group's risk is the sum of its joins' risks, and grows with its size.
    """
    device = batch.teacher.device
    is_join = layout.places[:, 1:] >= 0  # every member but the first joined the one before it
    places = np.searchsorted(batch.user, layout.places[:, :-1].clip(0))
    joins = log_risks.index_select(0, send(places.ravel(), device)).view(places.shape)
    log_risk = joins.masked_fill(send(~is_join, device), -torch.inf).logsumexp(1)
    log_risk = log_risk + (0.5 + 10 * size_exponent) * send(is_join.sum(1), device).log()
    lesson = batch.owner_of(layout.places[:, 0])
    owner = send(lesson, device)

    def lesson_total(values: Tensor) -> Tensor:
        return (
            values.new_zeros(len(batch.lessons)).index_add(0, owner, values).index_select(0, owner)
        )

    trust = np.array([_QUOTING_BLAME if x.quotes else 1 for x in batch.lessons], np.float32)
    # A lesson that went wrong counts more, but not in proportion.
    target = blame / (lesson_total(blame) + 1e-20).sqrt() * send(trust[lesson], device)
    above_chance = (
        log_risk - (lesson_total(log_risk.exp()) / lesson_total(torch.ones_like(blame))).log()
    )
    return -(target * above_chance).sum() / (target.sum() + 1e-20)
