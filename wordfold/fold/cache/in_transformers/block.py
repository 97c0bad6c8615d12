"""`folded_cache`: within the block, each new cache of a model is a `FoldedCache`.

The block only hands out caches. Each keeps its own state, and goes on working after the block.
"""

import warnings
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import transformers

from wordfold.fold.cache.in_transformers import inheritance
from wordfold.fold.cache.in_transformers.attention import CantFold
from wordfold.fold.cache.in_transformers.cache import FoldedCache
from wordfold.fold.cache.in_transformers.saving import Saving


@dataclass(eq=False)
class _Block:
    """It lives for as long as the `with` statement, or any work that was started in it."""

    model: Any
    new_cache: Callable[[], FoldedCache]


@contextmanager
def folding(
    model: Any, compression: float, fold: str, rule: str, tokenizer: Any, choice: str | None
) -> Iterator[Saving]:
    """Yields the saving of all prompts that are folded in the block."""
    make = partial(FoldedCache, model, compression, fold=fold, rule=rule)
    forecaster = make(tokenizer=tokenizer, forecaster=choice).forecaster
    total = Saving()

    def new_cache() -> FoldedCache:
        cache = make(forecaster=forecaster)
        cache.total = total
        return cache

    block = _Block(model, new_cache)
    hook = model.register_forward_pre_hook(_give_cache, with_kwargs=True)
    unhook = weakref.finalize(block, hook.remove)
    with inheritance.holding(block):
        del block  # from here on, only the work that it covers keeps it alive
        yield total
    if not total.prompts and not unhook.alive:
        warnings.warn(
            "folded_cache folded nothing: the model read no prompt in the block, "
            "or in a thread that was started in it.",
            stacklevel=3,
        )


def _give_cache(model: Any, args: tuple[Any, ...], kwargs: dict[str, Any] | None = None) -> None:
    """Runs before each pass. torch leaves `kwargs` out if the hook has just been removed."""
    new_cache = _cache_maker(model)
    if new_cache is None or kwargs is None:
        return
    if kwargs.get("use_cache") is False:
        raise CantFold("it needs use_cache=True")
    given = (each for each in (*args, *kwargs.values()) if isinstance(each, transformers.Cache))
    cache = next(given, None)
    if cache is None:
        kwargs.pop("past_key_values", None)  # transformers' other name for it
        kwargs["cache"] = new_cache()
    elif not isinstance(cache, FoldedCache):
        _convert(cache, new_cache())


def _cache_maker(model: Any) -> Callable[[], FoldedCache] | None:
    """Finds the innermost block that covers this model in the running thread."""
    blocks = reversed(inheritance.held())
    return next((block.new_cache for block in blocks if block.model is model), None)


def _convert(cache: Any, folded: FoldedCache) -> None:
    """Changes the cache in place, since whoever made it goes on using that object."""
    if type(cache) is not transformers.DynamicCache or cache.offloading:
        raise CantFold("it needs the usual DynamicCache, not a static, quantised or offloaded one")
    if cache.get_seq_length():
        raise CantFold("a cache that is given must be empty, or folded already")
    cache.__class__ = FoldedCache
    vars(cache).update(vars(folded))
