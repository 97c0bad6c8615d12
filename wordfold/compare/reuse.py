"""Work that one request leaves for later ones. Only the engine's thread touches it."""

from collections.abc import Hashable

from cachetools import LRUCache

from wordfold.compare.folding import Request
from wordfold.decoding.lane import Answer
from wordfold.model.cache import Cache
from wordfold.schema.settings import GROUPING

LONGEST_PREFIX = 512


class Reuse:
    def __init__(self) -> None:
        self.prefixes: LRUCache[tuple[int, ...], Cache] = LRUCache(
            LONGEST_PREFIX, getsizeof=lambda cache: cache.length
        )
        self.answers: LRUCache[Hashable, Answer] = LRUCache(
            4096, getsizeof=lambda answer: len(answer.steps)
        )


def answer_key(request: Request) -> Hashable:
    """Everything that the standard answer depends on."""
    settings = request.settings.as_json()
    unused = GROUPING if request.settings.decoder == "sample" else (*GROUPING, "seed")
    return tuple(request.prompt.ids), tuple(v for k, v in settings.items() if k not in unused)
