"""A prefilled prompt, which starts from a prefix that was prefilled before."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from wordfold.engine.job import Routine, prefill
from wordfold.fold.cache.prompt_cache import PromptCache
from wordfold.model.cache import KVCache
from wordfold.model.network import Input
from wordfold.model.passes import PrefillOutput


class Prefix(NamedTuple):
    """The start of a prompt, which was read before: the template, and perhaps a document too."""

    cache: KVCache
    queries: Tensor | None = None  # of its last positions, or all: [layers, some, heads, head_dim]

    @property
    def has_all_queries(self) -> bool:
        return self.cache.length == (0 if self.queries is None else self.queries.shape[1])


class Prefilled(NamedTuple):
    """An answer may be written on in its cache, since that leaves the prompt's part as it is."""

    given: Input
    cache: KVCache
    output: PrefillOutput  # of the rows after the shared prefix
    shared: int  # that prefix's positions

    @property
    def prompt_cache(self) -> PromptCache:
        assert self.output.queries is not None
        return PromptCache.of(self.cache, len(self.given), self.output.queries)

    @property
    def nbytes(self) -> int:
        queries = 0 if self.output.queries is None else self.output.queries.nbytes
        return self.cache.store.nbytes + queries + self.given.vectors.nbytes


def prefill_after(
    prefix: KVCache, given: Input, capacity: int, depths: Sequence[int] = (), window: int = 0
) -> Routine[Prefilled]:
    """Prefills the rows that the prefix lacks, into a copy of it with room for `capacity`.

    The last `window` rows are read even if the prefix holds them, since their queries are wanted.
    """
    shared = min(prefix.length, max(0, len(given) - window))
    cache = prefix.fork(capacity, shared)
    cache.step_corrector = given.step_corrector
    output = yield from prefill(given[shared:], cache, depths, window=window)
    return Prefilled(given, cache, output, shared)
