"""Greedy comparisons of hundreds of prompts at once, which a GPU does in seconds."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wordfold.compare.folding import Folding, Request, joined_tokens
from wordfold.merging.merge import Layout
from wordfold.model.cache import bytes_per_position
from wordfold.model.generation import Generation, runs_within
from wordfold.model.hardware import send
from wordfold.model.inputs import Input
from wordfold.model.model import Model
from wordfold.model.packed import PackedNetwork

Joined = NDArray[np.bool_]
_CACHE_BYTES = 3_000_000_000
_ROWS_OF_LOGITS = 1024


@dataclass(frozen=True)
class Outcome:
    tokens: int
    groups: int
    kl: float
    top1: float
    standard: str
    grouped: str


class PackedComparisons:
    def __init__(self, model: Model) -> None:
        self.model, self.packed = model, PackedNetwork(model.network)
        self._standard: dict[tuple[int, ...], list[int]] = {}

    @torch.no_grad()
    def compare(self, folding: Folding, requests: list[Request]) -> Iterator[Outcome]:
        sizes = [len(r.prompt.tokens) + r.settings.max_new_tokens for r in requests]
        for run in runs_within(sizes, _CACHE_BYTES // bytes_per_position(self.model.network)):
            yield from self._compare(folding, requests[run])

    def _compare(self, folding: Folding, requests: list[Request]) -> Iterator[Outcome]:
        prompts = [request.prompt.ids for request in requests]
        steps = requests[0].settings.max_new_tokens
        joined = [joined_tokens(folding.groups(request)) for request in requests]
        apart = [np.zeros_like(flags) for flags in joined]
        if any(tuple(ids) not in self._standard for ids in prompts):
            answers = self._answer(folding, prompts, apart, steps)
            self._standard |= zip(map(tuple, prompts), answers, strict=True)
        standard = [self._standard[tuple(ids)] for ids in prompts]
        grouped = self._answer(folding, prompts, joined, steps)
        states = [self._follow(folding, prompts, flags, standard) for flags in (apart, joined)]
        lengths = [len(answer) for answer in standard]
        kls, agreements = (part.split(lengths) for part in self._gaps(*states))
        for i, request in enumerate(requests):
            tokens = len(request.prompt.user)
            kl, top1 = float(kls[i].mean()), float(agreements[i].mean())
            texts = self._text(standard[i]), self._text(grouped[i])
            yield Outcome(tokens, tokens - int(joined[i].sum()), kl, top1, *texts)

    def _answer(
        self, folding: Folding, prompts: list[list[int]], joined: list[Joined], steps: int
    ) -> list[list[int]]:
        given, lengths = self._merged(folding, prompts, joined, prompts)
        generation = Generation(self.packed, lengths, steps)
        generation.read(given, slice(None))
        merged = send(np.array([flags.any() for flags in joined]), self.packed.device)
        corrector = given.step_corrector
        return generation.write(
            self.model.end_ids,
            corrector=(lambda rows: corrector(merged[rows])) if corrector else None,
        )

    def _follow(
        self,
        folding: Folding,
        prompts: list[list[int]],
        joined: list[Joined],
        answers: list[list[int]],
    ) -> Tensor:
        """[all the answers' tokens, width]: the hidden state before each."""
        texts = [ids + answer[:-1] for ids, answer in zip(prompts, answers, strict=True)]
        flags = [np.pad(f, (0, len(ids) - len(f))) for f, ids in zip(joined, texts, strict=True)]
        given, lengths = self._merged(folding, texts, flags, prompts)
        parts = zip(self.packed.read(given, lengths).split(lengths), answers, strict=True)
        return torch.cat([rows[-len(answer) :] for rows, answer in parts])

    def _merged(
        self,
        folding: Folding,
        texts: list[list[int]],
        joined: list[Joined],
        prompts: list[list[int]],
    ) -> tuple[Input, list[int]]:
        """The input, and how many rows each text has in it. `prompts` are how the texts begin."""
        layout = Layout.of(np.concatenate(texts), np.concatenate(joined), list(map(len, texts)))
        lengths = layout.lengths.tolist()
        return self.packed.with_retrieved(folding.merge(layout), lengths, prompts), lengths

    def _gaps(self, standard: Tensor, following: Tensor) -> tuple[Tensor, Tensor]:
        """Each step's KL in bits, and 1 where the likeliest tokens agree."""
        kls, agreements = [], []
        for states in zip(
            standard.split(_ROWS_OF_LOGITS), following.split(_ROWS_OF_LOGITS), strict=True
        ):
            p, q = (self.model.network.logits(hidden).log_softmax(-1) for hidden in states)
            kls.append((p.exp() * (p - q)).sum(-1).clamp_min(0) / math.log(2))
            agreements.append(p.argmax(-1) == q.argmax(-1))
        return torch.cat(kls).cpu(), torch.cat(agreements).float().cpu()

    def _text(self, answer: list[int]) -> str:
        spoken = [id_ for id_ in answer if id_ not in self.model.end_ids]
        return self.model.tokenizer.decode(spoken).rstrip("\ufffd")
