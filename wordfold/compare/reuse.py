"""Work that a request leaves for the same visitor's later ones. Only jobs' own code touches it.

Were it shared, a reply's speed would tell what another visitor has asked.
"""

import math
from collections.abc import Hashable
from contextlib import suppress
from copy import copy
from typing import NamedTuple

from cachetools import Cache, LRUCache
from torch import Tensor

from wordfold.compare.prefill import Prefilled, Prefix
from wordfold.decode.sequence import Answer
from wordfold.fold.folding import Request
from wordfold.schema import limits
from wordfold.schema.registry import DECODERS
from wordfold.schema.settings import GROUPING

LONGEST_PREFIX = 512  # in positions; also all that the kept prefixes may hold together
_KEPT_ANSWER_STEPS = 4096
_KEPT_SURPRISED_PROMPTS = 64
_EVERYONE = object()


class _KeptPrompt(NamedTuple):
    ids: list[int]
    prefilled: Prefilled


class _KeptQueries(NamedTuple):
    ids: list[int]
    parts: list[Tensor]  # the prefix's and the rest's, each [layers, tokens, heads, head_dim]


class Reuse:
    """The stores of reusable work, as one visitor sees them. Nothing is kept under a None key."""

    def __init__(self) -> None:
        self._prefixes = LRUCache[Hashable, Prefix](LONGEST_PREFIX, lambda kept: kept.cache.length)
        self._prompts = LRUCache[Hashable, _KeptPrompt](
            limits.KEPT_CACHE_BYTES, lambda kept: kept.prefilled.nbytes
        )
        self._queries = LRUCache[Hashable, _KeptQueries](
            limits.KEPT_QUERY_BYTES, lambda kept: sum(part.nbytes for part in kept.parts)
        )
        self._surprisals = LRUCache[Hashable, list[float]](_KEPT_SURPRISED_PROMPTS)
        self._standard = LRUCache[Hashable, Answer](_KEPT_ANSWER_STEPS, lambda one: len(one.ids))
        self._grouped = LRUCache[Hashable, list[int]](_KEPT_ANSWER_STEPS, len)
        self._public: set[tuple[int, ...]] = set()
        self._owner: Hashable = "the only user"
        self._keeps_every_prompt = False

    def of(self, owner: Hashable) -> "Reuse":
        """Returns one visitor's view. None stands for a visitor who can't be known again."""
        own = copy(self)
        own._owner = owner
        return own

    def keeping_prompts(self) -> "Reuse":
        """Returns a view for work that folds some prompts in many ways.

        It keeps every prompt that it prefills, and not only the last, until the view is dropped.
        """
        own = copy(self)
        own._keeps_every_prompt = True
        own._prompts = LRUCache(math.inf)
        # This may run beside a job, so it looks without changing the order of the store.
        with suppress(KeyError):
            last = Cache.__getitem__(self._prompts, self._owner)
            own._prompts[tuple(last.ids)] = last
        return own

    def make_public(self, request: Request) -> None:
        """Lets all visitors share the work on a prompt that everyone knows."""
        ids = tuple(request.prompt.ids)
        self._public.update([ids, ids[: request.prompt.user.start]])

    def shrink_to(self, most_bytes: int) -> None:
        """Lets go of kept queries, and then of kept prompts, the oldest first."""
        for store in (self._queries, self._prompts):
            while store and self._queries.currsize + self._prompts.currsize > most_bytes:
                store.popitem()

    def prefix(self, request: Request) -> Prefix | None:
        """Returns the prefilled template and earlier turns that stand before the user's text."""
        return self._prefixes.get(self._prefix_key(request))

    def keep_prefix(self, request: Request, prefix: Prefix) -> None:
        if key := self._prefix_key(request):
            self._prefixes[key] = prefix

    def prompt(self, request: Request) -> Prefilled | None:
        """Returns the whole prefilled prompt, if it is the one that this visitor had last."""
        kept = self._prompts.get(self._prompt_key(request))
        return kept.prefilled if kept and kept.ids == request.prompt.ids else None

    def forget_prompt(self, request: Request) -> None:
        """Frees the prompt whose place this request's will take."""
        self._prompts.pop(self._prompt_key(request), None)
        self._queries.pop(self._prompt_key(request), None)

    def keep_prompt(self, request: Request, prefilled: Prefilled) -> None:
        key = self._prompt_key(request)
        if key is not None and prefilled.nbytes <= self._prompts.maxsize:
            self._prompts[key] = _KeptPrompt(request.prompt.ids, prefilled)

    def has_room_for_queries(self, nbytes: int) -> bool:
        is_known = self._owner is not None and not self._keeps_every_prompt
        return is_known and nbytes <= self._queries.maxsize

    def queries(self, request: Request) -> list[Tensor] | None:
        """Returns all queries of the kept prompt, with which any head's attention can be drawn."""
        kept = self._queries.get(self._owner)
        return kept.parts if kept and kept.ids == request.prompt.ids else None

    def keep_queries(self, request: Request, parts: list[Tensor]) -> None:
        self._queries[self._owner] = _KeptQueries(request.prompt.ids, parts)

    def surprisals(self, request: Request) -> list[float] | None:
        return self._surprisals.get(self._key(request.prompt.ids))

    def keep_surprisals(self, request: Request, surprisals: list[float]) -> None:
        if key := self._key(request.prompt.ids):
            self._surprisals[key] = surprisals

    def standard_answer(self, request: Request) -> Answer | None:
        return self._standard.get(self._answer_key(request))

    def last_grouped_ids(self, request: Request) -> list[int]:
        """Returns the visitor's last answer from groups, from which tokens can be drafted."""
        return self._grouped.get((self._owner, self._answer_key(request)), [])

    def keep_answers(self, request: Request, standard: Answer, grouped: Answer) -> None:
        """Keeps both. A grouped answer is never everyone's, as the groups may be hand-made."""
        if key := self._answer_key(request):
            self._standard[key] = standard
            if self._owner is not None:
                self._grouped[self._owner, key] = grouped.ids

    def _prefix_key(self, request: Request) -> Hashable:
        prompt = request.prompt
        ids = prompt.ids[: prompt.user.start]
        holds_typed_text = request.settings.system or prompt.conversation.history
        return self._key(ids) if holds_typed_text else (_EVERYONE, tuple(ids))

    def _prompt_key(self, request: Request) -> Hashable:
        return tuple(request.prompt.ids) if self._keeps_every_prompt else self._owner

    def _answer_key(self, request: Request) -> Hashable:
        """Gathers all that the standard answer depends on, if the decoder has said what it uses."""
        decoder = DECODERS[request.settings.decoder]
        prompt = self._key(request.prompt.ids)
        if decoder.uses is None or prompt is None:
            return None
        unused = {*GROUPING, "seed", "expected"}.difference(decoder.uses)
        used = tuple(value for name, value in vars(request.settings).items() if name not in unused)
        return prompt, decoder.run, used

    def _key(self, ids: list[int]) -> Hashable:
        owner = _EVERYONE if tuple(ids) in self._public else self._owner
        return None if owner is None else (owner, tuple(ids))
