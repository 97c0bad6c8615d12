"""Wordfold: what a language model saves, and loses, when its prompt is folded into groups."""

from typing import TYPE_CHECKING

from wordfold.library import Result, Wordfold, folded_cache, main
from wordfold.schema.errors import WordfoldError
from wordfold.schema.registry import register_cache_rule, register_decoder, register_rule

if TYPE_CHECKING:
    from wordfold.fold.cache.in_transformers.cache import FoldedCache

__version__ = "1.0.0"
__all__ = [
    "FoldedCache",
    "Result",
    "Wordfold",
    "WordfoldError",
    "folded_cache",
    "main",
    "register_cache_rule",
    "register_decoder",
    "register_rule",
]


def __getattr__(name: str) -> object:
    """Imports `FoldedCache` on first use, since transformers takes seconds to import."""
    if name != "FoldedCache":
        raise AttributeError(f"module 'wordfold' has no attribute {name!r}")
    from wordfold.fold.cache.in_transformers.cache import FoldedCache

    return FoldedCache
