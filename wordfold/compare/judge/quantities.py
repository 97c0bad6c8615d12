"""Judges a number, with its unit if it has one."""

from collections.abc import Hashable
from fractions import Fraction
from typing import NamedTuple

import regex

from wordfold.compare.judge import working
from wordfold.compare.judge.phrases import judge_phrase
from wordfold.compare.judge.sentences import Text
from wordfold.text.words import Span, Term

_SPELLINGS = {
    **{"$": "dollars?|usd", "€": "euros?|eur", "£": "gbp", "¢": "cents?", "%": "%"},
    **{"mm": "millimet(?:er|re)s?", "cm": "centimet(?:er|re)s?", "m": "met(?:er|re)s?"},
    **{"km": "kilomet(?:er|re)s?", "inch": "inches", "ft": "foot|feet", "mi": "miles?"},
    **{"mg": "milligrams?", "g": "grams?", "kg": "kilo(?:gram)?s?", "lb": "lbs|pounds?"},
    **{"ml": "millilit(?:er|re)s?", "l": "lit(?:er|re)s?", "oz": "ounces?", "mph": "mph"},
    **{"s": "sec(?:ond)?s?", "min": "min(?:ute)?s?", "h": "hours?|hrs?", "day": "days"},
    **{"week": "weeks", "month": "months", "year": "years", "am": r"a\.m", "pm": r"p\.m"},
    **{"°C": "(?:° ?|degrees? )(?:c|celsius)", "°F": "(?:° ?|degrees? )(?:f|fahrenheit)"},
    **{"°": "degrees?", "rad": "radians?"},
}
_UNITS = {
    unit: regex.compile(rf"(?i)[ -]?(?:{spellings}|{regex.escape(unit)})(?!\pL)")
    for unit, spellings in _SPELLINGS.items()
}
_ALIKE = ({"°", "°C"}, {"°", "°F"}, {"£", "lb"})
# What a reference may have after its number.
_REST = regex.compile(r"(?:\s?(?:°\s?[CF]?|(?i:[ap]\.?m)\b|\p{Ll}+[23²³]?)){0,2}+\.?")
_NUMBERING = regex.compile(r"(?im)^[\s*#]*+(?:step \d+|\d\d?[.)](?= +\S))")
_BOUND = regex.compile(
    r"(?ri)(?:\b(?:(?:more|less|fewer|greater) than|at (?:least|most))|[<>]) ?\Z"
)
_UNREAD = regex.compile(r"(?i)\b(?:half|(?:third|quarter|fourth|fifth|tenth)s?|dozen|twice|none)\b")
_YEARS = range(1000, 2100)
_ROUNDED_PLACES = range(2, 10)


class Quantity(NamedTuple):
    value: Hashable  # a fraction; or a tuple, for a time of day or a power
    unit: str
    is_year: bool


def is_quantity(reference: str) -> bool:
    """Returns whether a reference is one number, with at most a unit or a noun after it."""
    numbers = [word for word in Text(reference).words if word.is_number]
    if len(numbers) != 1 or reference[: numbers[0].span.start].strip("+"):
        return False
    return bool(_REST.fullmatch(reference, numbers[0].span.stop))


def judge_quantity(answer: Text, reference: str, prompt: Text) -> bool | None:
    """Returns whether the number that the answer gives is the reference, or None if it may be."""
    written = Text(reference)
    wanted = _quantity(written, written.words[0])
    in_question = [word.span for word in prompt.asked.words if word.value == wanted.value]
    if any(map(prompt.asked.is_alternative, in_question)):  # "Which is larger, 5 or 7?"
        return judge_phrase(answer, reference, prompt)
    numbers = _numbers_said(answer, prompt)
    # A passage's numbers are what an answer should quote. Those of a sum are only its premises.
    premises = prompt if working.calculates(answer, prompt) else prompt.asked
    said, matches = {}, {}
    for number in numbers:
        span, quantity = number.span, _quantity(answer, number)
        match = _matches(quantity, wanted)
        if number.value in premises.numbers and not working.is_put_forward(answer, span):
            if not match or answer.repeats(span, premises):
                continue
            # "12/4" and "3" are equal, but only one of them answers "What is 12/4?".
            is_unworked = answer[span] in premises.text and not answer[span].isalnum()
            match = (_is_said_anew(answer, span, numbers) and not is_unworked) or None
        if match and _BOUND.match(answer.before(span)) and not answer.repeats(span, prompt):
            match = None
        said[span], matches[span] = quantity, match
    if not any(matches.values()) and _may_be_in_words(answer, wanted, prompt, bool(numbers)):
        return None
    if not said and wanted.value in answer.numbers & (premises.numbers - prompt.asked.numbers):
        return None  # it only quotes the prompt, which may have held the answer all along
    rivals = _rivals(answer, said, matches, wanted, prompt)
    return working.judge_values(answer, {span: matches[span] for span in rivals}, prompt)


def _numbers_said(answer: Text, prompt: Text) -> list[Term]:
    """Returns the answer's numbers, without those of a list, operands and those it denies."""
    numbering = [found.span() for found in _NUMBERING.finditer(answer.text)]
    in_lists = {place for span in numbering for place in range(*span) if len(numbering) > 1}
    return [
        word
        for word in answer.words
        if word.is_number
        and word.span.start not in in_lists
        and not working.is_operand(answer, word.span)
        and answer.stance(word.span, prompt) != "denied"
    ]


def _is_said_anew(answer: Text, mention: Span, numbers: list[Term]) -> bool:
    """Returns whether a premise's value stands alone, or last and with a noun: "so 5 are left"."""
    is_followed = regex.match(r" \pL", answer.after(mention))
    return mention == numbers[-1].span and bool(len(numbers) == 1 or is_followed)


def _quantity(text: Text, number: Term) -> Quantity:
    following = (unit for unit, how in _UNITS.items() if how.match(text.text, number.span.stop))
    unit = number.unit or next(following, "")
    is_year = not unit and text[number.span].isdigit() and number.value in _YEARS
    return Quantity(number.value, unit, is_year)


def _matches(said: Quantity, wanted: Quantity) -> bool | None:
    units = {said.unit, wanted.unit}
    if len(units - {""}) == 2 and units not in _ALIKE:
        return False if said.value == wanted.value else None  # 1 km may be given as 1,000 m
    if said.value == wanted.value:
        return True
    if not isinstance(said.value, Fraction) or not isinstance(wanted.value, Fraction):
        return False
    if units == {"%", ""}:
        percent, share = (said.value, wanted.value) if said.unit else (wanted.value, said.value)
        if percent == share * 100:
            return True
    pairs = ((said.value, wanted.value), (wanted.value, said.value))
    is_rounded = any(a and a == round(b, places) for a, b in pairs for places in _ROUNDED_PLACES)
    return None if is_rounded else False


def _rivals(
    answer: Text,
    said: dict[Span, Quantity],
    matches: working.Matches,
    wanted: Quantity,
    prompt: Text,
) -> list[Span]:
    """Returns the numbers that could be meant as the answer, as a year can't for a percentage."""
    is_found = any(matches.values())
    noun = regex.search(r"(?i)\bhow many( \pL+)", prompt.asked.text)
    if noun and not working.has_working(answer, prompt):
        counted = [span for span in said if answer.after(span).startswith(noun[1])]
        if any(map(matches.get, counted)):
            return counted

    def is_alike(other: Quantity) -> bool:
        if is_found and other.unit and wanted.unit and other.unit != wanted.unit:
            return False  # "340 miles (550 km)"
        return other.is_year == wanted.is_year and (other.unit == "%") == (wanted.unit == "%")

    return [span for span, quantity in said.items() if matches[span] or is_alike(quantity)]


def _may_be_in_words(answer: Text, wanted: Quantity, prompt: Text, has_numbers: bool) -> bool:
    """Returns whether the answer may spell the number in a way that is not read: "half", "vier"."""
    is_foreign = len(prompt.asked.content) > 2 and not prompt.is_english
    is_whole = isinstance(wanted.value, Fraction) and wanted.value.denominator == 1
    if _UNREAD.search(answer.text) and not (is_whole and has_numbers):
        return True
    return is_foreign and not any(word.is_number for word in answer.words)
