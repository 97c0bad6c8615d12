"""Wordfold's page, command line and teaching material, on top of the `wordfold` library."""

from wordfold import Result, Wordfold, WordfoldError

__all__ = ["Result", "Wordfold", "WordfoldError"]
