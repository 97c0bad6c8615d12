"""Work that a request leaves for the same visitor's later ones. Only jobs' own code touches it.

Were it shared, a reply's speed would tell what another visitor has asked.
"""

import math
import threading
from collections.abc import Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from copy import copy
from typing import NamedTuple, TypeVar

from cachetools import Cache, LRUCache
from torch import Tensor

from wordfold.compare.kept_document import KeptDocument
from wordfold.compare.prefill import Prefilled, Prefix
from wordfold.decode.sequence import Answer
from wordfold.engine.job import Routine
from wordfold.fold.folding import Request
from wordfold.schema import limits
from wordfold.schema.registry import DECODERS
from wordfold.schema.settings import GROUPING
from wordfold.text.tokenizer import common_length

LONGEST_PREFIX = 512  # in positions; also all that the kept prefixes may hold together
_KEPT_ANSWER_STEPS = 4096
_KEPT_SURPRISED_PROMPTS = 64
_KEPT_REPETITION_BYTES = 32_000_000
_EVERYONE = object()
T = TypeVar("T")


class KeptPrompt(NamedTuple):
    ids: list[int]
    prefilled: Prefilled


class _KeptQueries(NamedTuple):
    ids: list[int]
    parts: list[Tensor]  # the prefix's and the rest's, each [layers, tokens, heads, head_dim]


class Reuse:
    """The stores of reusable work, as one visitor sees them. Nothing is kept under a None key."""

    def __init__(self) -> None:
        self._prefixes = LRUCache[Hashable, Prefix](LONGEST_PREFIX, lambda kept: kept.cache.length)
        self._prompts = LRUCache[Hashable, KeptPrompt](
            limits.KEPT_CACHE_BYTES, lambda kept: kept.prefilled.nbytes
        )
        self._documents = LRUCache[Hashable, KeptDocument](
            limits.KEPT_DOCUMENT_BYTES, lambda kept: kept.nbytes
        )
        # These have room of their own, since a class that waits in line is about to need them.
        self._public_documents = LRUCache[Hashable, KeptDocument](
            limits.PUBLIC_DOCUMENT_BYTES, lambda kept: kept.nbytes
        )
        self._repetitions = LRUCache[Hashable, Tensor](
            _KEPT_REPETITION_BYTES, lambda scores: scores.nbytes
        )
        self._queries = LRUCache[Hashable, _KeptQueries](
            limits.KEPT_QUERY_BYTES, lambda kept: sum(part.nbytes for part in kept.parts)
        )
        self._surprisals = LRUCache[Hashable, list[float]](_KEPT_SURPRISED_PROMPTS)
        self._standard = LRUCache[Hashable, Answer](_KEPT_ANSWER_STEPS, lambda one: len(one.ids))
        self._grouped = LRUCache[Hashable, list[int]](_KEPT_ANSWER_STEPS, len)
        self._public: set[tuple[int, ...]] = set()
        self._owner: Hashable = "the only user"
        self.keeps_every_prompt = False
        self._held_documents: dict[tuple[int, ...], KeptDocument] | None = None
        self._holds_for_questions = False
        self._stand_in: Hashable = None  # for an unknown owner, for as long as a view lasts
        self._under_way: dict[Hashable, threading.Event] = {}

    def of(self, owner: Hashable) -> "Reuse":
        """Returns one visitor's view. None stands for a visitor who can't be known again."""
        own = copy(self)
        own._owner = owner
        return own

    def keeping_documents(self) -> "Reuse":
        """Returns a view that keeps every document that it reads, until the view is dropped."""
        own = self._holding_documents()
        own._holds_for_questions = True
        return own

    def keeping_prompts(self) -> "Reuse":
        """Returns a view for work that folds some prompts in many ways.

        It keeps every prompt that it prefills, and not only the last, until the view is dropped.
        """
        own = self._holding_documents()
        own.keeps_every_prompt = True
        own._prompts = LRUCache(math.inf)
        if last := _peek(self._prompts, self._owner):
            own._prompts[tuple(last.ids)] = last
        return own

    def make_public(self, request: Request, document_ids: list[int]) -> None:
        """Lets all visitors share the work on a prompt that everyone knows, and on its document."""
        ids = tuple(request.prompt.ids)
        self._public.update([ids, ids[: request.prompt.user.start], tuple(document_ids)])

    def shrink_to(self, most_bytes: int) -> None:
        """Lets go of kept queries, then of prompts, and then of documents, the oldest first."""
        stores = (self._queries, self._prompts, self._documents)
        for store in stores:
            while store and sum(each.currsize for each in stores) > most_bytes:
                store.popitem()

    def turn_at(self, work: Hashable, ids: list[int]) -> Routine[AbstractContextManager[None]]:
        """Waits while another job does this work on these tokens, if its outcome can be shared.

        Others wait in turn until the block that this returns has ended.
        """
        if (text := self._lasting_key(ids)) is None:
            return nullcontext()
        while other := self._under_way.get((work, text)):
            yield other
        return self._doing((work, text))

    def private(self, key: Hashable) -> Hashable:
        """Makes a key that no other visitor can make, or None if this one can't be known again."""
        owner = self._stand_in if self._owner is None else self._owner
        return None if owner is None else (owner, key)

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
        _keep(self._prompts, key, KeptPrompt(request.prompt.ids, prefilled))

    def document(self, ids: list[int]) -> KeptDocument | None:
        """Returns what stands before a question, if it is a public one or this visitor's last."""
        return next((kept for kept in self._documents_in_reach() if kept.ids == ids), None)

    def nearest(self, ids: list[int]) -> tuple[KeptPrompt | None, int]:
        """Finds the kept document or prompt that begins with most of these ids, and their number.

        It is safe to call from any thread.
        """
        kept = [KeptPrompt(each.ids, each.whole) for each in self._documents_in_reach()]
        if last := _peek(self._prompts, self._owner):
            kept.append(last)
        lengths = [(each, common_length(each.ids, ids)) for each in kept]
        return max(lengths, key=lambda each: each[1], default=(None, 0))

    def shares_document(self, ids: list[int]) -> bool:
        """Says whether other requests are likely to ask about this document."""
        return tuple(ids) in self._public or self._holds_for_questions

    def keep_document(self, document: KeptDocument) -> None:
        """Keeps it, or counts it anew if its folds have changed."""
        ids = tuple(document.ids)
        if self._held_documents is not None:
            self._held_documents[ids] = document
        if ids in self._public:
            _keep(self._public_documents, ids, document)
        else:
            _keep(self._documents, self._owner, document)

    def repetition(self, ids: list[int], framing: Hashable) -> Tensor | None:
        """Returns the scores of KVzip's second pass over these tokens."""
        return self._repetitions.get((self._lasting_key(ids), framing))

    def keep_repetition(self, ids: list[int], framing: Hashable, scores: Tensor) -> None:
        if text := self._lasting_key(ids):
            _keep(self._repetitions, (text, framing), scores)

    def has_room_for_queries(self, nbytes: int) -> bool:
        is_known = self._owner is not None and self._held_documents is None
        return is_known and nbytes <= self._queries.maxsize

    def queries(self, ids: list[int]) -> list[Tensor] | None:
        """Returns all queries of a kept prompt or document, to draw any head's attention with."""
        kept = self._queries.get(self._queries_key(ids))
        return kept.parts if kept and kept.ids == ids else None

    def keep_queries(self, ids: list[int], parts: list[Tensor]) -> None:
        _keep(self._queries, self._queries_key(ids), _KeptQueries(ids, parts))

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

    def _holding_documents(self) -> "Reuse":
        own = copy(self)
        if own._held_documents is None:
            own._held_documents = {}
            own._stand_in = object()
        return own

    @contextmanager
    def _doing(self, work: Hashable) -> Iterator[None]:
        self._under_way[work] = threading.Event()
        try:
            yield
        finally:
            self._under_way.pop(work).set()

    def _documents_in_reach(self) -> list[KeptDocument]:
        held = (self._held_documents or {}).copy().values()
        public = (_peek(self._public_documents, ids) for ids in self._public)
        return list(filter(None, [*held, _peek(self._documents, self._owner), *public]))

    def _queries_key(self, ids: list[int]) -> Hashable:
        return (_EVERYONE, tuple(ids)) if tuple(ids) in self._public else self._owner

    def _prefix_key(self, request: Request) -> Hashable:
        prompt = request.prompt
        ids = prompt.ids[: prompt.user.start]
        holds_typed_text = request.settings.system or prompt.conversation.history
        return self._key(ids) if holds_typed_text else (_EVERYONE, tuple(ids))

    def _prompt_key(self, request: Request) -> Hashable:
        return tuple(request.prompt.ids) if self.keeps_every_prompt else self._owner

    def _answer_key(self, request: Request) -> Hashable:
        """Gathers all that the standard answer depends on, if the decoder has said what it uses."""
        decoder = DECODERS[request.settings.decoder]
        prompt = self._key(request.prompt.ids)
        if decoder.uses is None or prompt is None:
            return None
        unused = {*GROUPING, "seed", "expected"}.difference(decoder.uses)
        used = tuple(value for name, value in vars(request.settings).items() if name not in unused)
        # Its prefill time is of the question alone, or of the whole prompt.
        return prompt, decoder.run, used, request.settings.spec.sees_question

    def _lasting_key(self, ids: list[int]) -> Hashable:
        """As `_key`, but an unknown visitor has one too, for as long as a view lasts."""
        return self._key(ids) or self.private(tuple(ids))

    def _key(self, ids: list[int]) -> Hashable:
        owner = _EVERYONE if tuple(ids) in self._public else self._owner
        return None if owner is None else (owner, tuple(ids))


def _peek(store: Cache[Hashable, T], key: Hashable) -> T | None:
    """Looks without changing the order of the store, so it may run beside a job."""
    with suppress(KeyError):
        return Cache.__getitem__(store, key)
    return None


def _keep(store: Cache[Hashable, T], key: Hashable, value: T) -> None:
    """Puts a value in the place of the key's last one, unless it is too large for the store."""
    store.pop(key, None)
    if key is not None and store.getsizeof(value) <= store.maxsize:
        store[key] = value
