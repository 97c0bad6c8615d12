"""The two passes that serve requests: prefill of a prompt's chunk, and a batch of decode steps."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from wordfold.model.attention import (
    CompiledDecode,
    PaddedDecode,
    Step,
    attention,
    attention_scores,
    causal_mask,
)
from wordfold.model.cache import KVCache
from wordfold.model.measures import BITS_PER_NAT, attention_entropy_diffs
from wordfold.model.network import Input
from wordfold.schema.errors import WordfoldError
from wordfold.schema.result import TOP_TOKENS, LogitSummary

# Is shown each layer, and a function that works out its attention scores: [heads, queries, keys].
OnScores = Callable[[int, Callable[[], Tensor]], None]
_FACTS = 6  # that `describe` gives for a row


@dataclass
class Chunk:
    """Rows to append to caches. Those of several caches share each matrix product."""

    given: Input
    caches: dict[KVCache, int]  # how many of the rows go to each, in order
    depths: Sequence[int] = ()  # after which every row's hidden state is wanted
    on_scores: OnScores | None = None
    stop_at: int | None = None  # a depth
    queries: Tensor | None = None  # [layers, last rows, heads, head_dim], to be filled


@dataclass
class PrefillOutput:
    hidden: Tensor  # [width], of the last row
    states: dict[int, Tensor]  # at each of the depths, [rows, width]
    seconds: float
    queries: Tensor | None = None  # [layers, window, heads, head_dim]


@dataclass(frozen=True, eq=False)
class Distribution:
    """The model's own over the next token, before any temperature or penalty."""

    logits: Tensor  # [vocabulary]
    log_total: float  # what turns a logit into a log-probability
    entropy: float  # in bits
    top: list[int]  # best first; on a tie the lower id, as argmax has it
    summary: LogitSummary

    def probability(self, id_: int) -> float:
        return min(1.0, math.exp(float(self.logits.numpy()[id_]) - self.log_total))


@dataclass(frozen=True, eq=False)
class StepOutput:
    """What decoding one token gave."""

    hidden: Tensor  # [width]
    next: Distribution
    scores: Tensor  # the middle layer's attention before softmax, [heads, keys]
    attention_entropy_diff: float


def prefill_chunk(chunk: Chunk, in_each_layer: Callable[[], None] = lambda: None) -> PrefillOutput:
    """Appends a chunk's rows to their caches, in one forward pass."""
    start = time.perf_counter()
    counts = list(chunk.caches.values())
    states = {}

    def attend_in(cache: KVCache, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        cache.write(layer, cache.length, torch.stack([k, v]).transpose(1, 2))
        (keys, values), biases = cache.read(layer, cache.length + len(q))
        visible = causal_mask(q, keys)
        if biases is not None:
            by_head = biases.repeat_interleave(q.shape[1] // len(biases), 0)
            visible = torch.where(visible, by_head[:, None], -torch.inf)
        if chunk.on_scores:
            chunk.on_scores(layer, lambda: attention_scores(q, keys, visible).cpu())
        return attention(q, keys, values, visible)

    def attend(layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        in_each_layer()
        if chunk.queries is not None:
            chunk.queries[layer] = q[-chunk.queries.shape[1] :]
        parts = zip(chunk.caches, q.split(counts), k.split(counts), v.split(counts), strict=True)
        return torch.cat([attend_in(cache, layer, *own) for cache, *own in parts])

    def on_hidden(depth: int, hidden: Tensor) -> None:
        if depth in chunk.depths:
            states[depth] = hidden.cpu()

    network = next(iter(chunk.caches)).network
    keep = slice(0 if chunk.depths else -1, None)
    hidden = network.forward(chunk.given, attend, chunk.stop_at, keep, on_hidden)
    last = hidden[-1].cpu().clone()  # waits for a GPU, so that the time is true
    for cache, count in chunk.caches.items():
        cache.length += count
    seconds = time.perf_counter() - start
    return PrefillOutput(last, states, seconds)


def decode_steps(
    steps: Sequence[Step], in_each_layer: Callable[[], None] = lambda: None
) -> list[list[StepOutput]]:
    """Returns an output for each token of each step. All steps share every matrix product."""
    network = steps[0].cache.network
    arch = network.arch
    device = network.device
    for step in steps:  # compiled code checks no bounds
        is_held = step.cache.shorter.max() <= step.start <= step.cache.length
        if not is_held or step.end > step.cache.capacity:
            raise ValueError("A step lies outside its cache.")
    batched = (CompiledDecode if device == "cpu" else PaddedDecode)(steps)
    keys = [count for step in steps for count in range(step.start + 1, step.end + 1)]
    scores = torch.full((len(keys), arch.heads, max(keys)), -torch.inf, device=device)

    def attend(layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        in_each_layer()
        return batched(layer, q, k, v, scores if layer == arch.layers // 2 else None)

    positions = [step.position + nth for step in steps for nth in range(len(step.tokens))]
    vectors = network.embed([token for step in steps for token in step.tokens])
    given = Input(vectors, torch.tensor(positions))
    correctors = [step.cache.step_corrector for step in steps for _ in step.tokens]
    if corrector := next(filter(None, correctors), None):  # a loaded network has one adapter
        is_behind_a_merge = torch.tensor(list(map(bool, correctors)), device=device)
        given.corrections = lambda _: corrector(is_behind_a_merge)
    hidden = network.forward(given, attend)
    nexts = distributions(network.logits(hidden))
    diffs = attention_entropy_diffs(scores).tolist()
    for step in steps:
        if not step.trial:
            step.cache.length = step.end
    # Cloned, so that a kept answer doesn't keep the whole batch's states alive.
    states = [state.clone() for state in hidden.cpu()]
    own_scores = [own[:, -count:] for own, count in zip(scores.cpu(), keys, strict=True)]
    outputs = map(StepOutput, states, nexts, own_scores, diffs)
    return [list(islice(outputs, len(step.tokens))) for step in steps]


def distributions(logits: Tensor) -> list[Distribution]:
    """Describes each row of `logits`, which is [rows, vocabulary], in one compiled call."""
    from wordfold.kernels.compiled.rows import describe

    logits = logits.cpu().contiguous()
    tops = np.empty((len(logits), min(TOP_TOKENS, logits.shape[1])), np.int64)
    facts = np.empty((len(logits), _FACTS))
    describe(logits.numpy(), tops, facts)
    if not np.isfinite(facts).all():
        raise WordfoldError(
            "The model's logits are not finite (NaN or infinity), so no token can be chosen. "
            "Its weights may be damaged."
        )
    described = []
    for row, top, own in zip(logits, tops.tolist(), facts.tolist(), strict=True):
        low, high, mean, deviation, log_total, nats = own
        summary: LogitSummary = {"min": low, "max": high, "mean": mean, "std": deviation}
        row = row.clone()  # or a sequence that has ended would keep its whole batch's logits
        described.append(Distribution(row, log_total, nats * BITS_PER_NAT, top, summary))
    return described
