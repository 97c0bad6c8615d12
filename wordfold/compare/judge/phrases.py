"""Judges a name or a phrase: the answer must affirm it, and not merely repeat the question."""

from collections.abc import Hashable

import regex

from wordfold.compare.judge.sentences import Text
from wordfold.text.words import Span

_ARTICLE = regex.compile(r"^(?:[Tt]he|an?|its|their)\s+(?=\w\w)")
_COMPARED = regex.compile(r"(\w+) than (?:the |an? )?\Z", regex.I)
_OPENS_THE_LIST = regex.compile(r",(?: [^\s,]+){1,3} or\b")  # "bigger, Lima or Cusco"
_CORRECTION = regex.compile(r"(?i)(?:^|[.!?,] )(?:actually|wait|i mean)\b")
_NAME = r"\p{Lu}[\w'’-]*+(?: \p{Lu}[\w'’-]*+){0,2}+"
_BULLET = r"^ *(?:[-*•]|\d\d?[.)]) \S+(?: \S+){0,2} *$"
_LIST = regex.compile(
    rf"\b{_NAME}(?:, {_NAME}){{1,20}}+,? and {_NAME}|\A{_NAME}(?:, {_NAME}){{2,}}+\.?\Z"
    rf"|{_BULLET}(?:\n+{_BULLET})+",
    regex.M,
)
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
    if _is_taken_back(answer, mentions[-1], prompt):
        return None
    lists = [Span(*found.span()) for found in _LIST.finditer(answer.text)]
    return any(not _is_listed(answer, mention, lists, prompt) for mention in affirmed) or None


def _is_taken_back(answer: Text, last: Span, prompt: Text) -> bool:
    """Returns whether the answer ends by denying the phrase, or by giving another."""
    is_replaced = answer.declared is not None and answer.declared.start > last.stop
    is_corrected = bool(_CORRECTION.search(answer.text, last.stop))
    return is_replaced or is_corrected or answer.stance(last, prompt) == "denied"


def _is_listed(answer: Text, mention: Span, lists: list[Span], prompt: Text) -> bool:
    """Returns whether a mention is one item in a list that is not the passage's own."""
    if regex.search(r"[,\n]| and ", answer[mention]):
        return False
    around = (answer[span] for span in lists if mention.within(span))
    return any(not any(prompt.passage.find(items)) for items in around)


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
