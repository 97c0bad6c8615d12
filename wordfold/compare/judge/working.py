"""Tells the value that an answer gives from those that it repeats or works with."""

from collections.abc import Mapping

import regex

from wordfold.compare.judge.sentences import Text
from wordfold.text.words import Span

# For each value in an answer, whether it is the reference. None means that it may be.
Matches = Mapping[Span, bool | None]

_OPERATOR = (
    r"(?:[+×÷·^]|(?<!\*)\*(?!\*)|\s[-−–/x]\s|\b(?:plus|minus|times|(?:divided|multiplied) by)\b)"
)
_OPERATOR_BEFORE = regex.compile(rf"(?r)[\d)%](?: ?\pL+)? ?{_OPERATOR}[\s($]*\Z")
_OPERATOR_AFTER = regex.compile(rf"\)?(?: ?\pL+)?? ?{_OPERATOR}[\s($]*\d|\)? ?=")
_RESULT_BEFORE = regex.compile(
    r"(?ri)(?:=|\b(?:is|are|be|equals?|equal to|get|gives?|makes?|leaves?)\b)[\s:*$]*\Z"
)
_CLAUSE_END = regex.compile(r"[*$]*\s*(?:[.,;!]|$|(?:because|since|as)\b)")
_LISTED = regex.compile(r"(?:,| and| to) \d")
_REASON = regex.compile(r"\b(?:because|since)\b|\((?=[^()]*(?:[+=×*]| [-/] ))")
_CONCLUSION = regex.compile(
    r"(?i)(?:^|[,;] )\W*(?:so|therefore|thus|hence|in total|in all|altogether|finally|actually"
    r"|wait|no,|i mean)(?!\w)"
)
_CALCULATION = regex.compile(
    rf"(?i)\d ?{_OPERATOR} ?\d|\d-\d\d?\b(?<!\d{{4}}-\d+)|\b(?:left|remains?|remaining|in total"
    r"|altogether|in all|now|sum|product of|calculate|compute|solve|twice)\b"
)
_HOW_MANY = regex.compile(r"(?i)\bhow (?:many|much|long|far|old)\b")
_WORKING = regex.compile(rf"=|\d ?{_OPERATOR} ?[$(]?\d|(?i:\b(?:first|then|next|step \d)[,:])")


def calculates(answer: Text, prompt: Text) -> bool:
    """Returns whether the answer is worked out from the prompt's numbers, and not looked up."""
    asked, has_passage = prompt.asked.text, bool(prompt.passage.words)
    has_own_numbers = bool(answer.numbers - prompt.numbers)
    if _CALCULATION.search(asked):
        return has_own_numbers or not has_passage
    is_word_problem = _HOW_MANY.search(asked) and prompt.numbers and not has_passage
    return bool(is_word_problem) and has_own_numbers


def has_working(answer: Text, prompt: Text) -> bool:
    return bool(_WORKING.search(answer.text)) or calculates(answer, prompt)


def is_operand(answer: Text, mention: Span) -> bool:
    before, after = answer.before(mention), answer.after(mention)
    return bool(_OPERATOR_BEFORE.match(before) or _OPERATOR_AFTER.match(after))


def is_result(answer: Text, mention: Span) -> bool:
    """Returns whether a value follows "=", or ends a clause such as "that makes 5"."""
    lead = _RESULT_BEFORE.match(answer.before(mention))
    return bool(lead and ("=" in lead[0] or _CLAUSE_END.match(answer.after(mention))))


def is_put_forward(answer: Text, mention: Span) -> bool:
    """Returns whether a value is a result or the declared answer, and so no echo."""
    is_declared = answer.declared is not None and mention.within(answer.declared)
    return is_declared or is_result(answer, mention)


def judge_values(answer: Text, matches: Matches, prompt: Text) -> bool | None:
    """Returns whether the value that the answer gives, among all that it holds, is the one."""
    if all(match is False for match in matches.values()):
        return False
    given = _given(answer, matches, prompt)
    verdicts = {matches[mention] for mention in given}
    if verdicts == {False}:
        return False
    is_sure = all(answer.stance(mention, prompt) == "affirmed" for mention in given)
    return True if verdicts == {True} and is_sure else None


def _given(answer: Text, matches: Matches, prompt: Text) -> list[Span]:
    """Returns the values that may be the one given: a single one, where that is plain."""
    if answer.declared and (declared := [v for v in matches if v.within(answer.declared)]):
        return _as_declared(answer, declared)
    by_sentence: dict[Span, list[Span]] = {}
    for value in matches:
        by_sentence.setdefault(answer.sentence_of(value), []).append(value)
    given = {each: _in_a_sentence(answer, own, prompt) for each, own in by_sentence.items()}
    if _CONCLUSION.search(answer[max(given)]):
        return given[max(given)]
    if has_working(answer, prompt):
        return _after_working(answer, given, matches, prompt)
    return _without_working(answer, given, matches, prompt)


def _as_declared(answer: Text, values: list[Span]) -> list[Span]:
    """Returns what follows "the answer is": one value, the end of a sum, or a list."""
    values = _before_a_reason(answer, values)
    if any(map(answer.is_alternative, values)) or _LISTED.match(answer.after(values[0])):
        return values
    return values[-1:] if "=" in answer.before(values[-1]) else values[:1]


def _in_a_sentence(answer: Text, values: list[Span], prompt: Text) -> list[Span]:
    """Returns a sentence's last result if it calculates, and else all of its values."""
    if any(map(answer.is_alternative, values)):
        return values
    sentence = answer[answer.sentence_of(values[0])]
    if not _CONCLUSION.search(sentence):
        values = _before_a_reason(answer, values)
    results = [value for value in values if is_result(answer, value)]
    is_bare = not regex.search(r"\pL{3}", sentence)  # as "10 5 is 15" is
    if is_bare or _WORKING.search(sentence) or calculates(answer, prompt):
        return results[-1:] or values
    return values


def _before_a_reason(answer: Text, values: list[Span]) -> list[Span]:
    reason = _REASON.search(answer.text, values[0].stop, values[-1].stop)
    return [value for value in values if not reason or value.start < reason.start()]


def _after_working(
    answer: Text, given: dict[Span, list[Span]], matches: Matches, prompt: Text
) -> list[Span]:
    """Returns the last sentence's values, with any earlier ones that have as good a claim."""
    first, last = min(given), max(given)
    opening, closing = given[first], given[last]
    is_plain = is_result(answer, opening[0]) or not answer.before(opening[0]).strip(" *$")
    if is_plain and not _WORKING.search(answer[first]):  # "It is 8.", and then a check
        return opening + closing
    if any(matches[value] for value in closing):
        is_cut_short = answer.text[last.stop :].strip() and answer.text[-1] not in ".!?"
        return [] if is_cut_short else closing
    results = [value for value in matches if is_result(answer, value)]
    return closing if _fit(answer, last, prompt) else results[-1:] + closing


def _without_working(
    answer: Text, given: dict[Span, list[Span]], matches: Matches, prompt: Text
) -> list[Span]:
    """Returns the first sentence's values, with those of any that answers the question as well."""
    first, *later = given
    is_list = not regex.search(r"\pL{2}", answer[first])
    is_first_right = any(matches[value] for value in given[first])
    least_fit = _fit(answer, first, prompt) + (is_first_right and not is_list)
    rivals = [sentence for sentence in later if _fit(answer, sentence, prompt) >= least_fit]
    return [value for sentence in (first, *rivals) for value in given[sentence]]


def _fit(answer: Text, sentence: Span, prompt: Text) -> int:
    """Returns how many of the question's words a sentence has."""
    return len(Text(answer[sentence]).content & prompt.asked.content)
