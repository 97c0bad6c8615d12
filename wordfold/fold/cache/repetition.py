"""KVzip's second pass (Kim and others, 2025): the model is made to repeat the text that it read."""

from collections.abc import Callable, Hashable
from functools import partial

import torch
from torch import Tensor

from wordfold.engine.job import Routine, prefill
from wordfold.model.cache import KVCache
from wordfold.model.loading import Model
from wordfold.model.network import Input
from wordfold.schema.errors import Refusal
from wordfold.text.tokenizer import Prompt

# The chunk, the cue, the sinks and both requests are as in kvpress.
CHUNK = 2048
_CUE = 8  # the tokens before a later chunk, which tell the model where to start
_SINKS = 4
_FIRST_REQUEST = "\n\nRepeat the previous context exactly."
_LATER_REQUEST = "\n\nRepeat the part of the previous context exactly, starting with"

_LONGEST_OPENING = 64  # tokens before the user's text; a longer opening is repeated with it


class Repetition:
    """The passes over a prompt's first `covered` tokens. They depend on no later typed text."""

    def __init__(self, model: Model, prompt: Prompt, covered: int) -> None:
        self._network = model.network
        self._ids = prompt.ids[:covered]
        user = prompt.user
        is_template_alone = user.start < covered and user.start <= _LONGEST_OPENING
        self._text = range(user.start if is_template_alone else 0, min(covered, user.stop))

        plain_ids = model.tokenizer.plain_ids
        self._first_request = plain_ids(_FIRST_REQUEST)
        self._later_request = plain_ids(_LATER_REQUEST)
        self._ending = prompt.ids[user.stop :] or plain_ids("\n")

        longest_request = len(self._later_request) + _CUE + len(self._ending)
        most_positions = self._network.arch.positions
        room = most_positions - self._text.stop - longest_request
        if room < _CUE:
            raise Refusal(
                "This rule has the model repeat the text, and this model's "
                f"{most_positions:,} positions leave no room for that. Shorten the text."
            )
        self._chunk = min(CHUNK, room, len(self._text))
        self.capacity = self._text.stop + longest_request + self._chunk  # of its cache
        self.positions = len(self._text) + longest_request  # about as many as it prefills

    @property
    def framing(self) -> Hashable:
        """All that its scores depend on, besides the covered tokens."""
        return self._text, tuple(self._ending)

    def scores(self, whole: KVCache) -> Routine[Tensor]:
        """Finds the largest attention that each token gets: [heads, tokens].

        The template's ending, if it is covered, is not repeated, and its scores are infinite.
        """
        arch = self._network.arch
        text = self._text
        largest = torch.zeros(arch.layers, arch.kv_heads, len(self._ids))
        largest[..., text.stop :] = torch.inf
        cache = whole.fork(self.capacity, text.stop)
        for start in range(text.start, text.stop, self._chunk):
            chunk = range(start, min(start + self._chunk, text.stop))
            cache.length = text.stop  # each chunk is written over the last
            note = partial(self._note, largest, chunk)
            yield from prefill(self._rows(chunk), cache, on_scores=note)
        return largest.flatten(0, 1)

    def _rows(self, chunk: range) -> Input:
        """Returns the request to repeat a chunk, and the chunk as the model's answer."""
        if chunk.start == self._text.start:
            request = self._first_request
        else:
            request = self._later_request + self._ids[chunk.start - _CUE : chunk.start]
        ids = request + self._ending + self._ids[chunk.start : chunk.stop]
        return Input(self._network.embed(ids), self._text.stop + torch.arange(len(ids)))

    def _note(
        self, largest: Tensor, chunk: range, layer: int, scores: Callable[[], Tensor]
    ) -> None:
        """Only the opening, the chunk and the repetition so far compete for attention."""
        all_scores = scores()  # [query heads, rows, keys]
        opening = max(self._text.start, min(_SINKS, chunk.start))
        all_scores[..., opening : chunk.start] = -torch.inf
        all_scores[..., chunk.stop : self._text.stop] = -torch.inf
        weights = all_scores.softmax(-1)[..., : chunk.stop]
        own = largest[layer, :, : chunk.stop]
        by_head = weights.unflatten(0, (len(own), -1)).amax((1, 2))
        own.copy_(own.maximum(by_head))
