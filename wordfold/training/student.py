"""The grouped pass of training: its loss, and each group's part of the blame for it."""

import math
from dataclasses import dataclass, replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from wordfold.grouping.groups import Group
from wordfold.merging.adapter1 import Adapter
from wordfold.merging.merge import merged_input
from wordfold.model.kernels import Kernel, Linear
from wordfold.model.network import Network
from wordfold.model.passes import attend_causally, attention_scores
from wordfold.training.teacher import Demonstration

# KL's gradient comes from a few tokens and is noisy, so a dense loss on the cached values leads.
# It is light on the answer, where the gradient also assigns blame, which should be KL's.
VALUE_LOSS = {"merged": 4.0, "unmerged": 20.0, "answer": 3.0}


class _PackedProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, product: Linear, transposed: Linear) -> Tensor:
        ctx.transposed = transposed
        return product(x)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return ctx.transposed(gradients[0].contiguous()), None, None


def differentiable(kernel: Kernel) -> Kernel:
    """Packed products have no gradient, but a frozen matrix's is a product with its transpose."""

    def pack(weight: Tensor, bias: Tensor | None) -> Linear:
        product, transposed = kernel.pack(weight, bias), kernel.pack(weight.T.contiguous(), None)
        return lambda x: _PackedProduct.apply(x, product, transposed)

    return replace(kernel, pack=pack) if "packed" in kernel.name else kernel


@dataclass
class Attempt:
    loss: Tensor
    answer_kl: float  # in bits
    blame: Tensor  # for each merged group; filled in by the backward pass


def attempt(
    network: Network, adapter: Adapter, shown: Demonstration, groups: list[Group]
) -> Attempt:
    """Read the groups and the teacher's continuation, and compare with the teacher."""
    device, ids = network.device, shown.prompt.ids
    given = merged_input(network, ids, groups, adapter)
    assert given.merged is not None
    # Up to the first merged group the teacher's cache is the student's too.
    shared = int(given.merged[0])
    vectors = torch.cat([given.vectors[shared:], network.embed(shown.continuation).to(device)])
    positions = torch.cat([given.positions[shared:], torch.arange(len(ids), shown.cache.length)])
    value_weights = torch.full((len(positions),), VALUE_LOSS["unmerged"], device=device)
    value_weights[-len(shown.hidden) :] = VALUE_LOSS["answer"]
    value_weights[given.merged - shared] = VALUE_LOSS["merged"]
    merged_groups = [group for group in groups if len(group.tokens) > 1]
    answer = slice(len(given) - shared - 1, len(given) - shared - 1 + shown.answer_steps)
    blame = _Blame(merged_groups, given.merged, answer)
    value_losses = []

    def attend(layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        true_keys, true_values = shown.cache.filled[layer].float()
        keys = torch.cat([true_keys[:, :shared], k.transpose(0, 1)], 1)
        values = torch.cat([true_values[:, :shared], v.transpose(0, 1)], 1)
        likeness = F.cosine_similarity(values[:, shared:], true_values[:, positions], dim=-1)
        value_losses.append(((1 - likeness) * value_weights).mean())
        out = attend_causally(q, keys, values)
        seen = [part.detach() for part in (q, keys, values, out)]
        out.register_hook(lambda gradient: blame.add(gradient, seen, true_keys, true_values))
        return out

    correction = given.correction(shared, len(given))
    hidden = network.forward(
        vectors, positions, attend, correction, keep=slice(-len(shown.hidden), None)
    )
    with torch.no_grad():
        target = network.logits(shown.hidden).log_softmax(-1)
    guess = network.logits(hidden).log_softmax(-1)
    kl = F.kl_div(guess, target, log_target=True, reduction="none").sum(-1)
    loss = kl @ shown.weights + torch.stack(value_losses).mean()
    answer_kl = float(kl.detach()[: shown.answer_steps].mean()) / math.log(2)
    return Attempt(loss, answer_kl, blame.total)


class _Blame:
    """How far the loss would fall, to first order, if the answer could see a group's real tokens.

    In each layer the group's key and value are swapped for the teacher's, one group at a time.
    """

    def __init__(self, groups: list[Group], rows: Tensor, answer: slice) -> None:
        self.rows, self.answer = rows, answer
        self.members = torch.tensor([i for g in groups for i in g.tokens], device=rows.device)
        sizes = torch.tensor([len(group.tokens) for group in groups], device=rows.device)
        self.group_of = F.one_hot(torch.repeat_interleave(sizes)).float()
        self.total = torch.zeros(len(groups), device=rows.device)

    def add(self, gradient: Tensor, seen: list[Tensor], keys: Tensor, values: Tensor) -> None:
        q, own_keys, own_values, out = seen
        q = q[self.answer]
        gradient = gradient[self.answer].reshape(q.shape)
        baseline = (gradient * out[self.answer].view(q.shape)).sum(-1).T[..., None]
        later = len(out) - self.answer.stop  # the copied span, which the answer can't see
        scores = attention_scores(q, own_keys[:, :-later])
        log_total = scores.logsumexp(-1, keepdim=True)

        def pull(of: Tensor) -> Tensor:
            return attention_scores(gradient, of, causal=False) * q.shape[-1] ** 0.5 - baseline

        lost = (scores[..., self.rows] - log_total).exp()
        true_scores = attention_scores(q, keys[:, self.members], causal=False)
        gained = (true_scores - log_total).clamp_max(20).exp()
        change = (gained * pull(values[:, self.members])) @ self.group_of
        change -= lost * pull(own_values[:, self.rows])
        self.total -= (change / (1 - lost + gained @ self.group_of).clamp_min(0.05)).sum((0, 1))
