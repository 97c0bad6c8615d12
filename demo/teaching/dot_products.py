"""Records the query and the keys from which the lesson works out one attention weight."""

from typing import TypedDict

from torch import Tensor

from wordfold.compare.service import Service
from wordfold.engine.job import Job, Routine, prefill
from wordfold.model.cache import KVCache
from wordfold.model.network import Network
from wordfold.schema.result import ComparisonResult

from .lesson import DotProducts

_LOOKING, _LOOKED_AT = " it", (" cat", " mouse")


class _Vectors(TypedDict):
    query: Tensor  # [head_dim], of the last token
    keys: Tensor  # [tokens, head_dim]


class _QueryAndKeys(Job[_Vectors]):
    """Reads some tokens, and returns what one head compares at the last of them."""

    def __init__(self, network: Network, ids: list[int], layer: int, head: int) -> None:
        self._network = network
        self._ids = ids
        self._layer = layer
        self._head = head
        self._cache = KVCache(network, len(ids))
        self.cache_bytes = self._cache.store.nbytes

    def run(self) -> Routine[_Vectors]:
        arch = self._network.arch
        output = yield from prefill(self._network.tokens(self._ids), self._cache, window=1)
        assert output.queries is not None
        (keys, _), _ = self._cache.read(self._layer, len(self._ids))
        kv_head = self._head * arch.kv_heads // arch.heads
        return {"query": output.queries[self._layer, 0, self._head], "keys": keys[kv_head]}


def dot_products(service: Service, result: ComparisonResult, layer: int, head: int) -> DotProducts:
    """Returns the query of "it" in one head, and the keys of the two words that it may mean."""
    texts = [token["text"] for token in result["tokens"]]
    ids = [token["id"] for token in result["tokens"]][: texts.index(_LOOKING) + 1]
    job = _QueryAndKeys(service.folding.model.network, ids, layer, head)
    vectors = service.engine.submit(job, None).result()
    keys = {word.strip(): vectors["keys"][texts.index(word)].tolist() for word in _LOOKED_AT}
    return {"word": _LOOKING.strip(), "query": vectors["query"].tolist(), "keys": keys}
