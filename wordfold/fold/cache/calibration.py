"""Fits a forecaster. The model answers some prompts, and shows what each head needed for them."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import NamedTuple, Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from wordfold.fold.cache.forecaster import Features, Forecaster
from wordfold.fold.cache.prompt_cache import WINDOW, PromptCache
from wordfold.model.attention import attention
from wordfold.model.network import Attend
from wordfold.schema import limits
from wordfold.schema.errors import Refusal

ANSWER_TOKENS = 32
_PROMPTS_AT_ONCE, _TOKENS_AT_ONCE = 24, 4096
_MOST_NEED = 0.05  # or the few tokens that every step attends to would drown the loss
_EPOCHS, _LEARNING_RATE, _WEIGHT_DECAY = 8, 0.005, 0.02
_LOSS_SCALE = 500  # which brings a usual prompt's gradient near the length at which it is clipped
_SHARE_OF_FITTING = 0.1  # of the time: an estimate, for the progress bar


class Decoder(Protocol):
    """Our own network, or a user's model in transformers."""

    @property
    def end_ids(self) -> frozenset[int]: ...

    def prefill(self, ids: list[int], attend: Attend) -> Tensor:
        """The logits after the last token."""

    def decode(self, ids: list[int], positions: list[int], attend: Attend) -> Tensor:
        """The logits after each token, which are all of different sequences."""


class Observation(NamedTuple):
    seen: Features
    need: Tensor  # [heads, tokens]
    spread: Tensor  # [heads]


def calibrate(decoder: Decoder, prompts: Sequence[list[int]]) -> Generator[float, None, Forecaster]:
    """Yields the share that is done, after each small piece of the work."""
    observations: list[Observation] = []
    total, done = sum(len(ids) + ANSWER_TOKENS for ids in prompts), 0
    for batch in _batches(list(prompts)):
        for rows in _observe(decoder, batch, observations):
            done += rows
            yield (1 - _SHARE_OF_FITTING) * done / total
    if len(observations) < min(len(prompts), limits.FEWEST_CALIBRATION_PROMPTS) / 2:
        raise Refusal(
            f"The model answered only {len(observations)} of the {len(prompts)} prompts, and "
            "ended the others at once. That is too little to calibrate on."
        )
    return (yield from fit(observations))


def fit(observations: list[Observation]) -> Generator[float, None, Forecaster]:
    """Fits by Poisson regression, which aims at the mean: a rare large need counts in full."""
    if not all(
        each.need.isfinite().all() and each.spread.isfinite().all() for each in observations
    ):
        raise Refusal(
            "No forecaster was made: the model's attention is not finite. "
            "Its weights may be damaged, or too large for the dtype that it was loaded in."
        )
    heads, _, head_dim = observations[0].seen.values[0].shape
    forecaster = Forecaster(heads, head_dim)
    mean_need = torch.stack([each.need.mean(1) for each in observations]).mean(0)
    forecaster.start_from([each.seen for each in observations], mean_need)
    spread = torch.stack([each.spread for each in observations]).mean(0)[:, None]
    stakes = spread / spread.mean() / _LOSS_SCALE  # a head whose values differ more, loses more

    def loss_on(each: Observation) -> Tensor:
        losses = F.poisson_nll_loss(forecaster(each.seen), each.need, reduction="none")
        return (losses * stakes).sum()

    @torch.no_grad()
    def total_loss() -> float:
        forecaster.eval()
        return sum(float(loss_on(each)) for each in observations)

    unfitted_loss = total_loss()
    forecaster.train()
    optimizer = torch.optim.AdamW(forecaster.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
    steps = _EPOCHS * len(observations)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _LEARNING_RATE, total_steps=steps)
    for epoch in range(1, _EPOCHS + 1):
        with torch.enable_grad(), torch.random.fork_rng([]):
            torch.default_generator.manual_seed(epoch)
            for index in torch.randperm(len(observations)).tolist():
                optimizer.zero_grad()
                loss_on(observations[index]).backward()
                if torch.nn.utils.clip_grad_norm_(forecaster.parameters(), 1).isfinite():
                    optimizer.step()
                    schedule.step()
        yield 1 - _SHARE_OF_FITTING * (1 - epoch / _EPOCHS)
    if not (forecaster.is_sound() and total_loss() < unfitted_loss):
        raise Refusal(
            "No forecaster was made: the fit forecasts no better than it did at its start."
        )
    return forecaster.eval().requires_grad_(False)


def observation(whole: PromptCache, tokens: int) -> Observation:
    """`whole` goes on past a prompt of so many `tokens`, with the queries of its answer."""
    steps = whole.tokens - tokens
    prompt = PromptCache(
        [keys[:, :tokens] for keys in whole.keys],
        [values[:, :tokens] for values in whole.values],
        [queries[:, :, :-steps] for queries in whole.queries],
    )
    answer = replace(whole, queries=[queries[:, :, -steps:] for queries in whole.queries])
    need = torch.cat([weights.square().sum(1).mean(1) for weights in answer.attention()])
    need = need[:, 1:tokens].clamp(max=_MOST_NEED).cpu()
    seen = Features.of(prompt)
    compact = torch.cat(list(seen.values)).to("cpu", torch.bfloat16)
    return Observation(seen._replace(values=[compact]), need, seen.spread())


@dataclass
class _Sequence:
    tokens: int  # of its prompt
    written: list[int] = field(default_factory=list)
    caches: list[Tensor] = field(default_factory=list)  # each [2, kv_heads, positions, head_dim]
    queries: list[list[Tensor]] = field(default_factory=list)  # by layer

    @property
    def position(self) -> int:
        """Of its latest token, which the model has yet to read."""
        return self.tokens + len(self.written) - 1

    def prefill(self, _: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        both = torch.stack([k, v]).transpose(1, 2)
        self.caches.append(F.pad(both, (0, 0, 0, ANSWER_TOKENS)))
        self.queries.append([q[-WINDOW:].clone()])
        return attention(q, both[0], both[1])

    def decode(self, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        keys, values = self.caches[layer][:, :, : self.position + 1]
        keys[:, -1], values[:, -1] = k[0], v[0]
        self.queries[layer].append(q.clone())
        return attention(q, keys, values, keys.new_zeros(1, keys.shape[1]))

    def whole(self) -> PromptCache:
        keys, values = zip(*(cache[:, :, : self.position] for cache in self.caches), strict=True)
        queries = [torch.cat(own).transpose(0, 1) for own in self.queries]
        return PromptCache(keys, values, [own.unflatten(0, (len(keys[0]), -1)) for own in queries])


def _observe(decoder: Decoder, prompts: list[list[int]], into: list[Observation]) -> Iterator[int]:
    """Greedy answers, all in one batch. Yields the rows that each pass is worth."""
    live = sequences = [_Sequence(len(ids)) for ids in prompts]
    for sequence, ids in zip(sequences, prompts, strict=True):
        sequence.written.append(int(decoder.prefill(ids, sequence.prefill).argmax()))
        yield len(ids) + 1

    def attend(layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        rows = zip(live, q.split(1), k.split(1), v.split(1), strict=True)
        return torch.cat([sequence.decode(layer, *own) for sequence, *own in rows])

    for _ in range(ANSWER_TOKENS - 1):
        if live := [each for each in live if each.written[-1] not in decoder.end_ids]:
            ids, positions = [each.written[-1] for each in live], [each.position for each in live]
            for sequence, logits in zip(live, decoder.decode(ids, positions, attend), strict=True):
                sequence.written.append(int(logits.argmax()))
        yield len(sequences)
    into += [observation(s.whole(), s.tokens) for s in sequences if len(s.written) > 1]


def _batches(prompts: list[list[int]]) -> Iterator[list[list[int]]]:
    while prompts:
        totals = accumulate(map(len, prompts[:_PROMPTS_AT_ONCE]))
        count = max(1, sum(total <= _TOKENS_AT_ONCE for total in totals))
        yield prompts[:count]
        prompts = prompts[count:]
