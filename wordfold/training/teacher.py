"""The frozen model, reading tokens. It writes the lessons' questions, and then answers them."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from wordfold.grouping.pairs import why_protected
from wordfold.merging.token_features import marks_of
from wordfold.model.generation import Generation, runs_within
from wordfold.model.hardware import send
from wordfold.model.model import Model
from wordfold.model.packed import Ids, PackedNetwork

BATCHES_AT_ONCE = 16  # their cache takes about as much memory as training on one


class Teacher:
    def __init__(self, model: Model, batch_tokens: int, compiled: bool) -> None:
        self.model, self.batch_tokens = model, batch_tokens
        self.packed = PackedNetwork(model.network, compiled)
        self.device = self.packed.device
        self.vocabulary = model.tokenizer.vocabulary(model.network.arch.vocabulary)
        # By token id:
        self.marks = marks_of(self.vocabulary).to(self.device)
        self.protected = np.array([bool(why_protected(text)) for text in self.vocabulary])
        self.breaks_line = np.array(["\n" in text for text in self.vocabulary])
        self.starts_word = np.array([text.startswith(" ") for text in self.vocabulary])

    def continue_(
        self,
        prompts: Sequence[Ids],
        steps: int,
        temperatures: Sequence[float],
        seed: int,
        until: str = "",
    ) -> list[list[int]]:
        """Each prompt's next tokens, through its end token, or one with a sign from `until`."""
        stops = (id_ for id_, text in enumerate(self.vocabulary) for sign in until if sign in text)
        ends = self.model.end_ids.union(stops)
        generator = torch.Generator(self.device).manual_seed(seed)
        sizes, written = [len(ids) + steps for ids in prompts], []
        for run in runs_within(sizes, BATCHES_AT_ONCE * self.batch_tokens):
            heat = send(np.array(temperatures[run], np.float32), self.device)
            written += self._write(prompts[run], steps, ends, heat, generator)
        return written

    def _write(
        self,
        prompts: Sequence[Ids],
        steps: int,
        ends: frozenset[int],
        heat: Tensor,
        generator: torch.Generator,
    ) -> list[list[int]]:
        def sample(logits: Tensor, rows: Tensor) -> Tensor:
            waits = torch.empty_like(logits).exponential_(generator=generator).clamp_min_(1e-20)
            return logits.addcmul_(heat[rows, None], waits.log_(), value=-1).argmax(-1)  # Gumbel

        lengths = [len(ids) for ids in prompts]
        generation = Generation(self.packed, lengths, steps)
        for part in runs_within(lengths, 2 * self.batch_tokens):
            generation.read(self.packed.tokens(prompts[part]), part)
        return generation.write(ends, sample)
