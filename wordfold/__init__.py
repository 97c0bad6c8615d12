"""Wordfold: what a language model saves, and loses, when its prompt is folded into groups."""

from wordfold.base.errors import WordfoldError
from wordfold.library import Result, Wordfold

__all__ = ["Result", "Wordfold", "WordfoldError"]
