"""Wordfold: what a language model saves, and loses, when its prompt is folded into groups."""

from demo.core.errors import WordfoldError
from demo.library import Result, Wordfold

__all__ = ["Result", "Wordfold", "WordfoldError"]
