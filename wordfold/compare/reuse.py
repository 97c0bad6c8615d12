"""Work that one request leaves for later ones. Only the engine's thread touches it."""

from collections.abc import Hashable

from cachetools import LRUCache

from wordfold.compare.folding import Request
from wordfold.decoding.lane import Answer
from wordfold.model.cache import Cache
from wordfold.schema.methods import DECODERS
from wordfold.schema.settings import GROUPING

LONGEST_PREFIX = 512  # in positions; also all that the kept prefixes may hold together
_KEPT_ANSWER_STEPS = 4096
_KEPT_SURPRISED_PROMPTS = 64


class Reuse:
    def __init__(self) -> None:
        self.prefixes: LRUCache[tuple[int, ...], Cache] = LRUCache(
            LONGEST_PREFIX, getsizeof=lambda cache: cache.length
        )
        self.surprisals: LRUCache[tuple[int, ...], list[float]] = LRUCache(_KEPT_SURPRISED_PROMPTS)
        self.answers: LRUCache[Hashable, Answer] = LRUCache(
            _KEPT_ANSWER_STEPS, getsizeof=lambda answer: len(answer.steps)
        )


def answer_key(request: Request) -> Hashable | None:
    """Everything that the standard answer depends on; None if the decoder hasn't said."""
    decoder = DECODERS[request.settings.decoder]
    if decoder.uses is None:
        return None
    unused = {*GROUPING, "seed", "expected"}.difference(decoder.uses)
    used = tuple(value for name, value in vars(request.settings).items() if name not in unused)
    return tuple(request.prompt.ids), decoder.run, used
