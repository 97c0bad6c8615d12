"""Finds one text in another as a reader would: whole words, numbers by value, look-alikes alike."""

import unicodedata
from collections.abc import Hashable, Iterator
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

import regex

from wordfold.text import numbers

# Quotes, dashes and signs, then the Cyrillic and Greek letters that are drawn as Latin ones.
_LOOK_ALIKES = str.maketrans(
    "‘’‚‛ʼʻ′´" "“”„‟″«»" "‐‒–−" "⁄∕٫٬٪" "аеёорсухіјѕο",
    "''''''''" '"""""""' "----" "//.,%" "aeeopcyxijso",
)  # fmt: skip
_INVISIBLE = regex.compile(
    r"\p{Default_Ignorable_Code_Point}|(?<=i)\u0307"
)  # İ folds to i and a dot
# Words end at no space in these scripts. Korean has spaces, but joins its particles to a word.
_UNSPACED = r"[\p{Ideographic}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Tibetan}\p{Line_Break=SA}ー]"
_LETTER = rf"[[\p{{L}}\p{{M}}]--{_UNSPACED}]"
_TERM = regex.compile(
    rf"""
    \d{{1,3}}0s(?!{_LETTER})                           # the 1990s
    | (?P<number>{numbers.pattern(_LETTER)})
    | (?<={_LETTER})'(?:s|d|m|ll|re|ve)(?!{_LETTER})   # Nina is in Nina's
    | {_LETTER}(?:{_LETTER}|\d|(?<=n)'t)*              # can is not in can't, nor 2 in H2O
      (?:(?:\+\+|\#)(?!\w))?                           # nor C in C++
    | (?<=[^\W_])[_\\](?=[^\W_]) | (?<=\w\w)\.(?=\w\w)   # in a name: tide_table, notes.txt
    | (?P<punctuation>[\p{{P}}`--[/&\#%@]])
    | \S\p{{M}}*
    """,
    regex.VERBOSE | regex.VERSION1,
)


class Span(NamedTuple):
    start: int
    stop: int

    def within(self, other: "Span") -> bool:
        return other.start <= self.start < other.stop


class Term(NamedTuple):
    """A word, a number, a sign, or one character of a script without spaces."""

    value: Hashable
    span: Span
    is_punctuation: bool
    unit: str  # a number's currency or per cent sign

    @property
    def is_number(self) -> bool:
        return not isinstance(self.value, str)


class Words:
    def __init__(self, text: str) -> None:
        self.text, self._terms = text, list(_terms(text))
        self._places = [i for i, term in enumerate(self._terms) if not term.is_punctuation]
        self.words = [self._terms[place] for place in self._places]
        # With a character for each term, a search for terms is a search in a string.
        values = dict.fromkeys(term.value for term in self._terms)
        self._codes = {value: chr(code) for code, value in enumerate(values, 1)}
        self._all = self._encode(self._terms)
        self._words = "".join(self._all[place] for place in self._places)

    def find(self, wanted: str) -> Iterator[Span]:
        """Each place where it stands. Punctuation may differ, unless there is nothing else."""
        terms = list(_terms(wanted))
        words = [term for term in terms if not term.is_punctuation]
        if not words:
            for start in _starts(self._encode(terms), self._all):
                yield self._span(start, start + len(terms) - 1)
            return
        before = list(takewhile(lambda term: term.is_punctuation, terms))
        after = list(takewhile(lambda term: term.is_punctuation, reversed(terms)))
        for start in _starts(self._encode(words), self._words):
            places = self._places[start : start + len(words)]
            units = zip(words, (self._terms[place] for place in places), strict=True)
            if all(one.unit == other.unit for one, other in units if one.unit and other.unit):
                yield self._span(
                    self._past(places[0], before, -1), self._past(places[-1], after, 1)
                )

    def holds(self, words: list[Term]) -> bool:
        """Returns whether these words of another text stand here too, in a row."""
        return self._encode(words) in self._words

    def _encode(self, terms: list[Term]) -> str:
        return "".join(self._codes.get(term.value, "\0") for term in terms)

    def _past(self, place: int, punctuation: list[Term], step: int) -> int:
        """Takes in as much of that punctuation, given from the outside in, as stands here too."""
        for code in reversed(self._encode(punctuation)):
            if not 0 <= place + step < len(self._all) or self._all[place + step] != code:
                break
            place += step
        return place

    def _span(self, first: int, last: int) -> Span:
        return Span(self._terms[first].span.start, self._terms[last].span.stop)


def _starts(sought: str, text: str) -> Iterator[int]:
    start = text.find(sought) if sought else -1
    while start >= 0:
        yield start
        start = text.find(sought, start + len(sought))


def _terms(text: str) -> Iterator[Term]:
    plain: list[str] = []
    origins: list[Span] = []  # of each character of the plain text
    for character in regex.finditer(r"\X", text):
        letters = _plain(character[0])
        if plain and plain[-1].isdigit() and unicodedata.category(character[0][0]) == "No":
            letters = numbers.after_a_digit(letters, text[character.start() - 1])
        plain += letters
        origins += [Span(*character.span())] * len(letters)
    for found in _TERM.finditer("".join(plain)):
        span = Span(origins[found.start()].start, origins[found.end() - 1].stop)
        value, unit = numbers.read(found) if found["number"] else (found[0], "")
        yield Term(value, span, bool(found["punctuation"]), unit)


@lru_cache(maxsize=4096)
def _plain(character: str) -> str:
    """One spelling for all that looks the same, whatever its letter case."""
    if character.isdecimal():
        return "".join(str(int(digit)) for digit in character)
    folded = unicodedata.normalize("NFKC", character.replace("´", "'")).casefold()
    return _INVISIBLE.sub("", unicodedata.normalize("NFC", folded)).translate(_LOOK_ALIKES)
