"""Work that a request leaves for the same visitor's later ones. Only jobs' own code touches it.

Were it shared, a reply's speed would tell what another visitor has asked.
"""

from collections.abc import Hashable, Sequence
from copy import copy
from typing import NamedTuple

from cachetools import LRUCache

from wordfold.decode.sequence import Answer
from wordfold.engine.job import Routine, prefill
from wordfold.fold.cache.reading import WINDOW, Reading
from wordfold.fold.folding import Request
from wordfold.model.cache import KVCache
from wordfold.model.network import Input, Network
from wordfold.model.passes import PrefillOutput
from wordfold.schema import limits
from wordfold.schema.registry import DECODERS
from wordfold.schema.settings import GROUPING

_LONGEST_PREFIX = 512  # in positions; also all that the kept prefixes may hold together
_KEPT_ANSWER_STEPS = 4096
_KEPT_SURPRISED_PROMPTS = 64
_EVERYONE = object()


class Prefilled(NamedTuple):
    """An answer may be written on in its cache: the prompt's part stays as it is."""

    given: Input
    cache: KVCache
    output: PrefillOutput  # of the rows after the shared prefix
    shared: int  # that prefix's positions

    @property
    def reading(self) -> Reading:
        assert self.output.queries is not None
        return Reading.of(self.cache, len(self.given), self.output.queries)

    @property
    def nbytes(self) -> int:
        queries = sum(layer.nbytes for layer in self.reading.queries)
        return self.cache.store.nbytes + queries + self.given.vectors.nbytes


def prefill_prompt(
    prefix: KVCache, given: Input, capacity: int, depths: Sequence[int] = (), window: int = 0
) -> Routine[Prefilled]:
    """The last `window` rows are read even if the prefix holds them, for their queries."""
    shared = min(prefix.length, max(0, len(given) - window))
    cache = prefix.fork(capacity, shared)
    cache.step_corrector = given.step_corrector
    output = yield from prefill(given[shared:], cache, depths, window=window)
    return Prefilled(given, cache, output, shared)


class Reuse:
    """Nothing is kept under a key of None."""

    def __init__(self) -> None:
        self._prefixes = LRUCache[Hashable, KVCache](_LONGEST_PREFIX, lambda cache: cache.length)
        self._surprisals = LRUCache[Hashable, list[float]](_KEPT_SURPRISED_PROMPTS)
        self._standard = LRUCache[Hashable, Answer](_KEPT_ANSWER_STEPS, lambda one: len(one.ids))
        self._grouped = LRUCache[Hashable, list[int]](_KEPT_ANSWER_STEPS, len)
        # Each visitor's last prompt for the cache fold, so that a new compression reads nothing.
        self._last_read = LRUCache[Hashable, tuple[list[int], Prefilled]](
            limits.KEPT_CACHE_BYTES, lambda kept: kept[1].nbytes
        )
        self._readings: dict[tuple[int, ...], Prefilled] | None = None
        self._public: set[tuple[int, ...]] = set()
        self._owner: Hashable = "the only user"

    def of(self, owner: Hashable) -> "Reuse":
        """The same store, as one visitor sees it. None is a visitor who can't be known again."""
        own = copy(self)
        own._owner = owner
        return own

    def keeping_readings(self) -> "Reuse":
        """For work that folds one cache in many ways. The caches go when the returned view does."""
        own = copy(self)
        own._readings = {}
        return own

    def reading(self, request: Request) -> Prefilled | None:
        ids = request.prompt.ids
        last_ids, last = self._last_read.get(self._owner, (None, None))
        return last if last_ids == ids else (self._readings or {}).get(tuple(ids))

    def read(self, network: Network, request: Request, capacity: int) -> Routine[Prefilled]:
        """The whole prompt, for the cache fold."""
        ids = request.prompt.ids
        if not (whole := self.reading(request)):
            self._last_read.pop(self._owner, None)
            prefix = yield from self.shared_prefix(network, request)
            whole = yield from prefill_prompt(prefix, network.tokens(ids), capacity, window=WINDOW)
            if self._owner is not None and whole.nbytes <= self._last_read.maxsize:
                self._last_read[self._owner] = ids, whole
        if self._readings is not None:
            self._readings[tuple(ids)] = whole
        return whole

    def shrink_to(self, most_bytes: int) -> None:
        """Lets go of the kept readings, the oldest first."""
        while self._last_read.currsize > max(0, most_bytes):
            self._last_read.popitem()

    def make_public(self, request: Request) -> None:
        """For a prompt that everyone knows."""
        ids = tuple(request.prompt.ids)
        self._public.update([ids, ids[: request.prompt.user.start]])

    def shared_prefix(self, network: Network, request: Request) -> Routine[KVCache]:
        """Prefix caching, of the memory or template before the user's text."""
        prompt, ids = request.prompt, request.prompt.ids[: request.prompt.user.start]
        holds_typed_text = request.settings.system or prompt.conversation.history
        key = self._key(ids) if holds_typed_text else (_EVERYONE, tuple(ids))
        if key in self._prefixes:
            return self._prefixes[key]
        cache = KVCache(network, len(ids))
        if ids:
            yield from prefill(network.tokens(prompt.ids)[: len(ids)], cache)
        depends_on_the_prompt = network.memory and not network.memory.is_constant
        if key and 0 < len(ids) <= _LONGEST_PREFIX and not depends_on_the_prompt:
            self._prefixes[key] = cache
        return cache

    def surprisals(self, request: Request) -> list[float]:
        """Empty until a request that needs them has filled it."""
        key = self._key(request.prompt.ids) if request.needs_surprisals else None
        return self._surprisals.setdefault(key, []) if key else []

    def standard_answer(self, request: Request) -> Answer | None:
        return self._standard.get(self._answer_key(request))

    def answers_to_draft_from(self, request: Request, standard: Answer | None) -> list[list[int]]:
        grouped = self._grouped.get((self._owner, self._answer_key(request)), [])
        return [standard.ids if standard else [], grouped]

    def keep(self, request: Request, standard: Answer, grouped: Answer) -> None:
        """A grouped answer is never everyone's, since the groups may be the visitor's own."""
        if key := self._answer_key(request):
            self._standard[key] = standard
            if self._owner is not None:
                self._grouped[self._owner, key] = grouped.ids

    def _answer_key(self, request: Request) -> Hashable:
        """Everything that the standard answer depends on, if the decoder has said."""
        decoder, prompt = DECODERS[request.settings.decoder], self._key(request.prompt.ids)
        if decoder.uses is None or prompt is None:
            return None
        unused = {*GROUPING, "seed", "expected"}.difference(decoder.uses)
        used = tuple(value for name, value in vars(request.settings).items() if name not in unused)
        return prompt, decoder.run, used

    def _key(self, ids: list[int]) -> Hashable:
        owner = _EVERYONE if tuple(ids) in self._public else self._owner
        return None if owner is None else (owner, tuple(ids))
