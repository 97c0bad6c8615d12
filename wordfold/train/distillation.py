"""The distillation loss: the student reads a batch from groups, and the teacher from tokens."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from wordfold.fold.input.merge import Layout
from wordfold.kernels.device import send
from wordfold.model.attention import attention
from wordfold.model.measures import BITS_PER_NAT, kl_bits
from wordfold.model.network import Input, Integers, Network
from wordfold.train.batches import Batch
from wordfold.train.examples import Floats

Watch = Callable[[int, Tensor, Tensor, Tensor], None]  # a layer's queries, keys and values
Forward = Callable[[Network, Input, list[int], Watch], Tensor]
_TELLING_ROWS = 8  # prompts that agree this far are compared further
LOOKING_UP_FROM = 0.4  # of the way through the layers; earlier ones mostly read their neighbours

_STATE_WEIGHT = 2.0  # KL is silent where both are sure; the hidden states still tell them apart
# On each kind of row's values. A merged row must hold more than its last token did.
_PLAIN_ROW, _MERGED_ROW, _TARGET_ROW = 20.0, 4.0, 6.0


@dataclass(frozen=True)
class TeacherOutput:
    states: Tensor  # [targets, width], from the last layer
    values: list[Tensor]  # each layer's, [tokens, kv_heads, head_dim]
    looks: Tensor  # [user tokens]: how hard the answer looks at each


@dataclass(frozen=True)
class Emphasis:
    """Factors on the two losses that go with the KL."""

    states: float
    values: float


def forward_packed(network: Network, given: Input, lengths: list[int], watch: Watch) -> Tensor:
    """The last hidden states of sequences that are packed end to end. It needs no cache."""
    distinct, sources = _shared_prefixes(given, lengths)
    pick, spread = send(distinct, network.device), send(sources, network.device)

    def attend(layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        q, k, v = (x.to(network.kernel.cache_dtype).index_select(0, spread) for x in (q, k, v))
        watch(layer, q, k, v)
        keys, values = (x.transpose(0, 1).split(lengths, 1) for x in (k, v))
        return torch.cat(list(map(attention, q.split(lengths), keys, values))).index_select(0, pick)

    return network.forward(given[distinct], attend).index_select(0, spread)


def _shared_prefixes(given: Input, lengths: list[int]) -> tuple[Integers, Integers]:
    """The rows that must be worked out, and each row's place among those.

    Many prompts begin with the same system turn. Only rows before any merge can be alike.
    """
    vectors, origins = given.vectors.detach().cpu(), np.arange(len(given))
    is_unmerged = given.positions.cpu() == torch.cat([torch.arange(n) for n in lengths])
    firsts: dict[bytes, tuple[int, int]] = {}
    for start, length in zip(accumulate(lengths, initial=0), lengths, strict=False):
        unmerged = int(is_unmerged[start : start + length].sum())
        beginning = vectors[start : start + min(unmerged, _TELLING_ROWS)].numpy().tobytes()
        first, most = firsts.setdefault(beginning, (start, unmerged))
        rows = min(most, unmerged)
        alike = (vectors[start : start + rows] == vectors[first : first + rows]).all(1)
        shared = int(alike.cumprod(0).sum())
        origins[start : start + shared] = np.arange(first, first + shared)
    return np.unique(origins, return_inverse=True)


@torch.no_grad()
def teacher_output(batch: Batch) -> TeacherOutput:
    network, looks, values = batch.teacher.network, Looks(batch), []

    def watch(layer: int, q: Tensor, k: Tensor, v: Tensor) -> None:
        values.append(v.bfloat16())
        if layer >= int(LOOKING_UP_FROM * network.arch.layers):
            looks.add(q, k)

    hidden = forward_packed(network, batch.tokens(), batch.lengths, watch)
    return TeacherOutput(
        hidden[send(batch.targets, network.device)], values, looks.at_user_tokens()
    )


class Looks:
    """Sums the squares of the answers' attention, so that a sharp look outweighs many glances."""

    def __init__(self, batch: Batch) -> None:
        self.batch, device = batch, batch.teacher.device
        first = np.array([example.targets[0] for example in batch.examples])[:, None]
        last = first + np.array([example.answer_steps for example in batch.examples])[:, None] - 1
        # Padded to the longest, as places within an example.
        asking, seen = first + np.arange((last - first).max() + 1), np.arange(last.max() + 1)
        self._queries = send(batch.starts[:, None] + np.minimum(asking, last), device)
        self._keys = send(batch.starts[:, None] + np.minimum(seen, last), device)
        self._is_later = send(seen > asking[..., None], device)  # [examples, queries, keys]
        self._is_real = send((asking <= last).astype(np.float32), device)  # [examples, queries]
        self._totals = torch.zeros(self._keys.shape, device=device)

    def add(self, q: Tensor, k: Tensor) -> None:
        queries = q[self._queries].unflatten(2, (k.shape[1], -1)) * q.shape[-1] ** -0.5
        scores = torch.einsum("lqgsd,lkgd->gslqk", queries, k[self._keys])
        squares = scores.masked_fill_(self._is_later, -torch.inf).softmax(-1).square_().sum((0, 1))
        self._totals += (squares * self._is_real[..., None]).sum(1)

    def at_user_tokens(self) -> Tensor:
        batch, device = self.batch, self.batch.teacher.device
        self._totals[:, 0] = 0  # the attention sink
        places = batch.user - batch.starts[batch.user_owner]
        return self._totals[send(batch.user_owner, device), send(places, device)]


def student_loss(
    batch: Batch,
    target: TeacherOutput,
    layout: Layout,
    given: Input,
    example_weights: Floats,
    emphasis: Emphasis,
    forward: Forward = forward_packed,
) -> tuple[Tensor, Tensor]:
    """The loss, and the mean KL in bits."""
    network, owner, lengths = batch.teacher.network, batch.target_owner, layout.lengths.tolist()
    values: list[Tensor] = []
    given = network.with_retrieved(given, lengths, batch.prompts)
    hidden = forward(network, given, lengths, lambda layer, q, k, v: values.append(v))
    saved_so_far = np.cumsum(batch.lengths - layout.lengths)  # targets come after every merge
    rows = batch.targets - saved_so_far[owner]
    states = hidden.index_select(0, send(rows, network.device))
    kl, apart = network.call(_gaps, states, target.states, network)
    weights = (example_weights / np.bincount(owner) ** 0.5)[owner]
    shares = send((weights / weights.sum()).astype(np.float32), network.device)
    at_targets = (kl / BITS_PER_NAT + emphasis.states * _STATE_WEIGHT * apart) @ shares
    in_values = _value_loss(batch, target, layout, rows, values)
    return at_targets + emphasis.values * in_values, kl.detach().mean()


def _gaps(student: Tensor, teacher: Tensor, network: Network) -> tuple[Tensor, Tensor]:
    """For each row, KL(teacher ‖ student), and how far apart the states point."""
    likeness = F.cosine_similarity(network.final_norm(student), network.final_norm(teacher))
    return kl_bits(network.logits(teacher), network.logits(student)), 1 - likeness


def _value_loss(
    batch: Batch, target: TeacherOutput, layout: Layout, targets: Integers, values: list[Tensor]
) -> Tensor:
    """KL's gradient comes from a few tokens, and is noisy. Every row's values give a steady one."""
    teacher, weights = batch.teacher, np.full(len(layout.ids), _PLAIN_ROW)
    weights[layout.merged], weights[targets] = _MERGED_ROW, _TARGET_ROW
    weights *= layout.is_corrected / layout.is_corrected.sum()
    last_tokens = send(np.repeat(batch.starts, layout.lengths) + layout.positions, teacher.device)
    likeness = [
        F.cosine_similarity(ours.float(), theirs[last_tokens].float(), dim=-1).mean(1)
        for ours, theirs in zip(values, target.values, strict=True)
    ]
    return (1 - torch.stack(likeness).mean(0)) @ send(weights.astype(np.float32), teacher.device)
