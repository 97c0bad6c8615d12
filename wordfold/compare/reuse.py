"""Work that a request leaves for the same visitor's later ones. Only jobs' own code touches it.

Were it shared, a reply's speed would tell what another visitor has asked.
"""

from collections.abc import Hashable
from copy import copy

from cachetools import LRUCache

from wordfold.compare.folding import Request
from wordfold.decoding.answer import Answer
from wordfold.model.cache import Cache
from wordfold.schema.methods import DECODERS
from wordfold.schema.settings import GROUPING

LONGEST_PREFIX = 512  # in positions; also all that the kept prefixes may hold together
_KEPT_ANSWER_STEPS = 4096
_KEPT_SURPRISED_PROMPTS = 64
_EVERYONE = object()

Ids = tuple[int, ...]


class Reuse:
    """Nothing is kept under a key of None."""

    def __init__(self) -> None:
        self.prefixes: LRUCache[Hashable, Cache] = LRUCache(
            LONGEST_PREFIX, getsizeof=lambda cache: cache.length
        )
        self.surprisals: LRUCache[Hashable, list[float]] = LRUCache(_KEPT_SURPRISED_PROMPTS)
        self.answers: LRUCache[Hashable, Answer] = LRUCache(
            _KEPT_ANSWER_STEPS, getsizeof=lambda answer: len(answer.steps)
        )
        self.grouped_answers: LRUCache[Hashable, list[int]] = LRUCache(
            _KEPT_ANSWER_STEPS, getsizeof=len
        )  # the latest beside each standard one, to draft from
        self._public: set[Ids] = set()
        self._owner: Hashable = "the only user"

    def of(self, owner: Hashable) -> "Reuse":
        """The same store, as one visitor sees it. None is a visitor who can't be known again."""
        own = copy(self)
        own._owner = owner
        return own

    def make_public(self, request: Request) -> None:
        """For a prompt that everyone knows."""
        self._public.update([tuple(request.prompt.ids), prefix_ids(request)])

    def prefix_key(self, request: Request) -> Hashable:
        ids = prefix_ids(request)
        holds_typed_text = request.settings.system or request.prompt.conversation.history
        return self._key(ids) if holds_typed_text else (_EVERYONE, ids)

    def prompt_key(self, request: Request) -> Hashable:
        return self._key(tuple(request.prompt.ids))

    def answer_key(self, request: Request) -> Hashable:
        """Everything that the standard answer depends on, if the decoder has said."""
        decoder, prompt = DECODERS[request.settings.decoder], self.prompt_key(request)
        if decoder.uses is None or prompt is None:
            return None
        unused = {*GROUPING, "seed", "expected"}.difference(decoder.uses)
        used = tuple(value for name, value in vars(request.settings).items() if name not in unused)
        return prompt, decoder.run, used

    def grouped_answer_key(self, request: Request) -> Hashable:
        """Never everyone's, since the groups may be the visitor's own."""
        key = self.answer_key(request)
        return None if key is None or self._owner is None else (self._owner, key)

    def _key(self, ids: Ids) -> Hashable:
        owner = _EVERYONE if ids in self._public else self._owner
        return None if owner is None else (owner, ids)


def prefix_ids(request: Request) -> Ids:
    """Of the memory or template before the user's text."""
    return tuple(request.prompt.ids[: request.prompt.user.start])
