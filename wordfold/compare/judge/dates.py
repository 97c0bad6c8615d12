"""Judges a date, in whichever order and form it is written."""

from contextlib import suppress
from datetime import date, datetime
from itertools import product

import regex

from wordfold.compare.judge.phrases import judge_phrase
from wordfold.compare.judge.sentences import Text

_FORMS = ("%d %B %Y", "%B %d %Y", "%d %b %Y", "%b %d %Y", "%Y-%m-%d")
_ORNAMENTS = regex.compile(r"(?<=\d)(?:st|nd|rd|th)\b(?: of)?|[,.]")
_LEAP_YEAR = 2000  # stands in where a date has no year
_MONTHS = 12


def date_in(reference: str) -> tuple[date, bool] | None:
    """Returns the date that a reference is, if it is one, and whether it has a year."""
    plain = _ORNAMENTS.sub("", reference)
    for form, year in product(_FORMS, ("", f" {_LEAP_YEAR}")):
        with suppress(ValueError):
            return datetime.strptime(plain + year, form).date(), not year
    return None


def judge_date(answer: Text, day: date, has_year: bool, prompt: Text) -> bool | None:
    """Returns whether the answer gives the date. 3/4/2026 can be read in two ways, so is None."""
    year = f" {day.year}" if has_year else ""
    days = [f"{day.day}{ending}" for ending in ("", "st", "nd", "rd", "th")]
    spellings = []
    for number, month in product(days, (f"{day:%B}", f"{day:%b}")):
        spellings += [f"{number} {month}", f"{number} of {month}", f"{month} {number}"]
    plain = [spelling + year for spelling in spellings]
    in_digits = [f"{day.day}/{day.month}/{day.year}", f"{day.month}/{day.day}/{day.year}"]
    if has_year:
        plain.append(day.isoformat())
    if has_year and (day.day > _MONTHS or day.day == day.month):
        plain += in_digits

    def is_named(spelling: str) -> bool:
        return any(answer.find(spelling))

    if named := next(filter(is_named, plain), None):
        return judge_phrase(answer, named, prompt)
    return None if any(map(is_named, spellings + in_digits)) and _fits(answer, day) else False


def _fits(answer: Text, day: date) -> bool:
    """Returns whether the answer names the date's year, or no year at all."""
    years = regex.findall(r"\b\d{4}\b", answer.text)
    return not years or str(day.year) in years
