"""Judges "yes", "no", "true" and "false": the answer must say one, and not merely use the word."""

import regex

from wordfold.compare.judge.sentences import Text
from wordfold.text.words import Span

MEANINGS = {"yes": True, "true": True, "no": False, "false": False}

# The "no" of "no one" and the "true" of "a true story" are not verdicts.
_VERDICT = regex.compile(
    r"""\b(?:(?P<word>yes)
      | (?<=^\W*)(?P<word>no)(?=\ (?:it|he|she|they|there|you|i|we|the|that|because)\b)
      | (?P<word>no|true|false)(?=[*"”}]*(?:\s*(?:[.,;:!(–—]|-\s|$)|\ (?:because|and|or|as)\b))
      | (?<=\b(?:is|'s|not)\ )(?P<word>true|false)(?=\ that\b)
    )\b""",
    regex.I | regex.X | regex.M,
)


def judge_yes_or_no(answer: Text, meaning: bool) -> bool | None:
    """Returns whether the answer says the same, or None if it says both or neither."""
    said: dict[Span, bool | None] = {}
    for found in _VERDICT.finditer(answer.text):
        mention, word = Span(*found.span()), found["word"].casefold()
        stance = answer.stance(mention, Text(""))
        if stance == "doubted":
            said[mention] = None
        else:
            said[mention] = MEANINGS[word] == (stance == "affirmed")
    declared = [mention for mention in said if answer.declared and mention.within(answer.declared)]
    meanings = {said[mention] for mention in declared or said}
    if len(meanings) > 1:  # as when it repeats "True or false?" first
        meanings -= {None}
    return None if meanings not in ({True}, {False}) else meanings == {meaning}
