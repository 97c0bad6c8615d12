"""Judges a name or a phrase: the answer must affirm it, and not merely repeat the question."""

from collections.abc import Hashable

import regex

from wordfold.compare.judge.sentences import Text
from wordfold.text.words import Span

_ARTICLE = regex.compile(r"^(?:[Tt]he|an?|its|their)\s+(?=\w\w)")
_COMPARED = regex.compile(r"(\w+) than (?:the |an? )?\Z", regex.I)
_OPENS_THE_LIST = regex.compile(r",(?: [^\s,]+){1,3} or\b")  # "bigger, Lima or Cusco"
_LONGEST_PHRASE = 15  # words; a longer reference can be put in too many other ways


def judge_phrase(answer: Text, reference: str, prompt: Text) -> bool | None:
    """Returns whether the answer gives the phrase, or None if it may."""
    phrase = _ARTICLE.sub("", reference)
    mentions = list(answer.find(phrase))
    if not mentions:
        return None if _may_be_reworded(answer, Text(phrase), prompt) else False
    if len(answer.words) <= len(Text(reference).words):
        return True
    standing = [mention for mention in mentions if not _is_ruled_out(answer, mention, prompt)]
    if not standing:
        return False
    affirmed = [mention for mention in standing if answer.stance(mention, prompt) == "affirmed"]
    if in_question := next(prompt.asked.find(phrase), None):
        return _chosen_from_question(answer, affirmed, prompt, in_question)
    is_contradicted = answer.stance(mentions[-1], prompt) == "denied"
    return True if affirmed and not is_contradicted else None


def _may_be_reworded(answer: Text, phrase: Text, prompt: Text) -> bool:
    """Returns whether the answer has only a part of the phrase, or all of it in another order."""
    if len(phrase.words) > _LONGEST_PHRASE:
        return True
    said = answer.content - prompt.asked.content
    is_part = bool(said) and said <= phrase.content
    is_rearranged = len(phrase.words) > 1 and phrase.content <= answer.content
    return is_part or is_rearranged


def _is_ruled_out(answer: Text, mention: Span, prompt: Text) -> bool:
    """To "Which is bigger?", "bigger than Lima" rules Lima out, as "not Lima" does."""
    compared = _COMPARED.search(answer.before(mention))
    if compared and compared[1].casefold() in prompt.asked.content:
        return bool(next(prompt.asked.find(answer[mention]), None))
    return answer.stance(mention, prompt) == "denied"


def _chosen_from_question(
    answer: Text, affirmed: list[Span], prompt: Text, in_question: Span
) -> bool | None:
    """Judges a phrase that the question holds too, so that naming it proves nothing yet."""
    asked = prompt.asked
    if not asked.is_alternative(in_question):
        return any(not answer.repeats(mention, asked) for mention in affirmed) or None
    if not affirmed:
        return None
    own = Text(asked[in_question]).content
    for rival in _alternatives(asked) - own:
        mentions = (word.span for word in answer.words if word.value == rival)
        if not all(_is_ruled_out(answer, mention, prompt) for mention in mentions):
            return None
    return True


def _alternatives(asked: Text) -> set[Hashable]:
    """Returns a word of each alternative in a question such as "Is it Lima, Cusco or Quito?"."""
    words = (word for word in asked.words if word.value in asked.content)
    return {
        word.value
        for word in words
        if asked.is_alternative(word.span) and not _OPENS_THE_LIST.match(asked.after(word.span))
    }
