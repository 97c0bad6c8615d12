"""Watches what each head needs, while a model answers some prompts and then reads them again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import NamedTuple, Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from wordfold.fold.cache.forecast.features import Features
from wordfold.fold.cache.prompt_cache import WINDOW, PromptCache
from wordfold.model.attention import attention, attention_scores, causal_mask
from wordfold.model.network import Attend

ANSWER_TOKENS = 32
MOST_NEED = 0.05  # or the few tokens that every step attends to would drown the loss
_PROMPTS_AT_ONCE, _TOKENS_AT_ONCE = 24, 4096
_REPEATED_AT_ONCE = 128  # tokens


class Decoder(Protocol):
    """Our own network, or a user's model in transformers."""

    @property
    def end_ids(self) -> frozenset[int]: ...

    @property
    def positions(self) -> int:
        """The most positions that the model can read."""

    def prefill(self, ids: list[int], attend: Attend, start: int = 0) -> Tensor:
        """Returns the logits after the last token. The first one's position is `start`."""

    def decode(self, ids: list[int], positions: list[int], attend: Attend) -> Tensor:
        """Returns the logits after each token, which are all of different sequences."""


class Observation(NamedTuple):
    """Each need is [heads, tokens], without the first token."""

    seen: Features  # of the whole prompt
    answered: Tensor  # what the answer needed of it
    document: Features  # of the prompt without its last tokens, which stand for a question
    asked: Tensor  # what those tokens and the answer needed of the document
    repeated: Tensor  # what reading the prompt again needed of the document


def rows_to_observe(prompt: list[int]) -> int:
    return 2 * len(prompt) + ANSWER_TOKENS


def observe(
    decoder: Decoder, prompts: Sequence[list[int]], into: list[Observation]
) -> Iterator[int]:
    """Adds an observation for each prompt that is answered. Yields the rows of each pass."""
    for batch in _batches(list(prompts)):
        sequences = [_Sequence(ids) for ids in batch]
        yield from _answer(decoder, sequences)
        for sequence in sequences:
            if len(sequence.written) > 1:
                into.append(_observation(sequence, _repetition(decoder, sequence)))
            yield len(sequence.prompt)


@dataclass
class _Sequence:
    prompt: list[int]
    written: list[int] = field(default_factory=list)
    caches: list[Tensor] = field(default_factory=list)  # each [2, kv_heads, positions, head_dim]
    queries: list[list[Tensor]] = field(default_factory=list)  # by layer

    @property
    def position(self) -> int:
        """The position of its latest token, which the model has yet to read."""
        return len(self.prompt) + len(self.written) - 1

    def prefill(self, _: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        both = torch.stack([k, v]).transpose(1, 2)
        self.caches.append(F.pad(both, (0, 0, 0, ANSWER_TOKENS)))
        self.queries.append([q[-WINDOW:].clone()])
        return attention(q, both[0], both[1])

    def decode(self, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        keys, values = self.caches[layer][:, :, : self.position + 1]
        keys[:, -1] = k[0]
        values[:, -1] = v[0]
        self.queries[layer].append(q.clone())
        return attention(q, keys, values, keys.new_zeros(1, keys.shape[1]))

    def whole(self) -> PromptCache:
        keys, values = zip(*(cache[:, :, : self.position] for cache in self.caches), strict=True)
        queries = [torch.cat(own).transpose(0, 1) for own in self.queries]
        return PromptCache(keys, values, [own.unflatten(0, (len(keys[0]), -1)) for own in queries])


def _answer(decoder: Decoder, sequences: list[_Sequence]) -> Iterator[int]:
    """Writes greedy answers, all in one batch."""
    for sequence in sequences:
        sequence.written.append(int(decoder.prefill(sequence.prompt, sequence.prefill).argmax()))
        yield len(sequence.prompt) + 1

    def attend(layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        rows = zip(live, q.split(1), k.split(1), v.split(1), strict=True)
        return torch.cat([sequence.decode(layer, *own) for sequence, *own in rows])

    live = sequences
    for _ in range(ANSWER_TOKENS - 1):
        if live := [each for each in live if each.written[-1] not in decoder.end_ids]:
            ids = [each.written[-1] for each in live]
            positions = [each.position for each in live]
            for sequence, logits in zip(live, decoder.decode(ids, positions, attend), strict=True):
                sequence.written.append(int(logits.argmax()))
        yield len(sequences)


def _repetition(decoder: Decoder, sequence: _Sequence) -> Tensor:
    """Returns what the model needs of a prompt to read it a second time: [heads, tokens].

    Each piece is read on its own, right after the prompt, as KVzip does (Kim and others, 2025).
    """
    tokens = len(sequence.prompt)
    kv_heads = sequence.caches[0].shape[1]
    squares = torch.zeros(len(sequence.caches), kv_heads, tokens)

    def attend(layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        new = torch.stack([k, v]).transpose(1, 2)
        keys, values = torch.cat([sequence.caches[layer][:, :, :tokens], new], 2)
        weights = attention_scores(q, keys, causal_mask(q, keys)).softmax(-1)
        weights = weights.view(kv_heads, -1, keys.shape[1])  # [kv_heads, sharing * rows, keys]
        squares[layer] += weights[..., :tokens].square().sum(1).cpu()
        attended = (weights @ values.float()).view(q.shape[1], len(q), -1)
        return attended.transpose(0, 1).flatten(1)

    piece = min(_REPEATED_AT_ONCE, decoder.positions - tokens)
    for start in range(1, tokens, piece):
        decoder.prefill(sequence.prompt[start : start + piece], attend, tokens)
    return squares.flatten(0, 1) / tokens


def _observation(sequence: _Sequence, repeated: Tensor) -> Observation:
    whole = sequence.whole()
    tokens = len(sequence.prompt)
    steps = whole.tokens - tokens
    prompt = PromptCache(
        [keys[:, :tokens] for keys in whole.keys],
        [values[:, :tokens] for values in whole.values],
        [queries[:, :, :-steps] for queries in whole.queries],
    )
    seen = Features.of(prompt, sees_question=True)
    values = torch.cat(list(seen.values)).to("cpu", torch.bfloat16)

    question = min(WINDOW, tokens // 2)
    cut = tokens - question - 1  # since features lack the first token
    return Observation(
        seen=seen._replace(values=[values]),
        answered=_need(whole, steps)[:, : tokens - 1],
        document=Features(
            [values[:, :cut]], seen.value_lengths[:, :cut], seen.key_lengths[:, :cut], None
        ),
        asked=_need(whole, question + steps)[:, :cut],
        repeated=repeated[:, 1 : cut + 1].clamp(max=MOST_NEED),
    )


def _need(whole: PromptCache, last: int) -> Tensor:
    """Returns what the `last` tokens need of every token but the first."""
    theirs = replace(whole, queries=[queries[:, :, -last:] for queries in whole.queries])
    need = torch.cat([weights.square().sum(1).mean(1) for weights in theirs.attention()])
    return need[:, 1:].clamp(max=MOST_NEED).cpu()


def _batches(prompts: list[list[int]]) -> Iterator[list[list[int]]]:
    while prompts:
        totals = accumulate(map(len, prompts[:_PROMPTS_AT_ONCE]))
        count = max(1, sum(total <= _TOKENS_AT_ONCE for total in totals))
        yield prompts[:count]
        prompts = prompts[count:]
