"""Reads a text by sentences: what it asks, what it affirms or denies, and what it only repeats."""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable
from functools import cached_property
from typing import Literal

import regex

from wordfold.text.words import Span, Term, Words

Stance = Literal["affirmed", "doubted", "denied"]

_REACH = 120  # characters on each side of a mention that can bear on it
_LONGEST_QUESTION = 1000  # characters
_QUOTED_WORDS = 3  # on each side of a mention
_SENTENCE_END = regex.compile(r"""(?<!\b\p{Lu}|\b(?:Mrs?|Dr|St|vs))[.!?]["'”)*]*\s|[\n。！？]""")
_QUESTION_MARK = regex.compile(r"""[?？؟]["'”)*\s]*$""")
_ANSWER_MARKER = regex.compile(
    r"""\b(?:answer|(?:correct|right|best)\ (?:option|choice))[*\ ]*
        (?:(?:is|was|(?:would|should|must)\ be)\b[*:\s]*|[:=][*\s]*)
      | \#\#\#\#\ *(?=[-$]?\d[\d,./]*\s*$) | \\boxed\b""",
    regex.I | regex.X,
)
_NEGATION = r"(?:\b(?:not(?! only| just)|never|cannot|neither|nor|nicht|pas|не)\b|n['’]t\b|不是)"
_FILLERS = r"""(?:[\s"“*$(:]|\b(?:be|in|on|at|by|to|the|an?|called|equal|option|choice)\b)*"""
# A pattern with (?r) is matched backwards, from the end of what comes before a mention.
_DENIED_BEFORE = regex.compile(
    rf"(?r)(?:{_NEGATION}|\b(?:rather than|instead of|no es)\b){_FILLERS}\Z", regex.I
)
_DENIED_AFTER = regex.compile(
    r"""[\s"”*$)]*(?:is|was|are)
    (?:\ (?:wrong|incorrect)|(?:\ not|n['’]t)\ (?:the\ )?(?:answer|right|correct|it))\b""",
    regex.I | regex.X,
)
_NEGATED_BEFORE = regex.compile(
    rf"(?r)(?:{_NEGATION}|\bunlike\b)(?:(?!\b(?:but|and|because|so|instead|until)\b)[^,;:—])*\Z",
    regex.I,
)
_NEGATED_AFTER = regex.compile(
    r"""[\s"”*$)]*(?:is|was|are|were|does|did|has|ca)(?: ?n?not\b(?! only| just)|n['’]t)""", regex.I
)
_OR_BEFORE = regex.compile(rf"(?r)(?:\b(?:or|whether|oder|или)\b|或者?){_FILLERS}\Z", regex.I)
_OR_AFTER = regex.compile(
    r"""[\s"”*$)]*(?:,(?! (?:such|like|including|which|who)\b)(?: [^\s,]+){1,3}?)*"""
    r""",?\s*(?:\b(?:or|oder|или)\b(?! (?:so|more|less)\b)|或)""",
    regex.I,
)
_FUNCTION_WORDS = frozenset(
    regex.findall(
        r"\S+",
        """a an the of in on at by to for from with as and or it its 's is are was were be been has
        have had do does did that this these those there they their he his she her i you what which
        who when where why how answer""",
    )
)
_ONLY_ENGLISH = _FUNCTION_WORDS - {"was", "in", "an", "a"}


class Text(Words):
    """A prompt or an answer. Its methods take a mention, which is the span of some of its words."""

    @cached_property
    def sentences(self) -> list[Span]:
        stops = [found.end() for found in _SENTENCE_END.finditer(self.text)]
        return list(map(Span, [0, *stops], [*stops, len(self.text)]))

    @cached_property
    def content(self) -> set[Hashable]:
        """The words and numbers that carry its meaning."""
        return {word.value for word in self.words} - _FUNCTION_WORDS

    @cached_property
    def numbers(self) -> set[Hashable]:
        return {word.value for word in self.words if word.is_number}

    @cached_property
    def is_english(self) -> bool:
        return any(word.value in _ONLY_ENGLISH for word in self.words)

    @cached_property
    def is_negative(self) -> bool:
        return bool(regex.search(_NEGATION, self.text, regex.I))

    @cached_property
    def asked(self) -> "Text":
        """A prompt's last question without its passage, or else its last sentence."""
        filled = [span for span in self.sentences if self[span].strip()]
        questions = [span for span in filled if self._is_question(span)]
        return Text("".join(self[span] for span in (questions or filled)[-1:])[-_LONGEST_QUESTION:])

    @cached_property
    def passage(self) -> "Text":
        """All of a prompt before its last blank line, but for a question that stands there."""
        before = self.text.rpartition("\n\n")[0]
        return Text("" if self.asked.text.strip() in before else before)

    @cached_property
    def declared(self) -> Span | None:
        """The rest of the sentence after the last "the answer is", or the like."""
        markers = list(_ANSWER_MARKER.finditer(self.text))
        if not markers:
            return None
        start = markers[-1].end()
        return Span(start, self.sentence_of(Span(start, start)).stop)

    def __getitem__(self, span: Span) -> str:
        return self.text[span.start : span.stop]

    def sentence_of(self, mention: Span) -> Span:
        place = bisect_right(self.sentences, mention.start, key=lambda span: span.start)
        return self.sentences[place - 1]

    def before(self, mention: Span) -> str:
        """Returns the text that leads up to a mention, within its sentence."""
        start = max(self.sentence_of(mention).start, mention.start - _REACH)
        return self.text[start : mention.start]

    def after(self, mention: Span) -> str:
        """Returns the text that follows a mention, within its sentence."""
        last = Span(mention.stop - 1, mention.stop)
        return self.text[mention.stop : min(self.sentence_of(last).stop, mention.stop + _REACH)]

    def stance(self, mention: Span, prompt: "Text") -> Stance:
        """Tells "It is Lima" from "It is not Lima", and both from "Lima or Cusco"."""
        before, after = self.before(mention), self.after(mention)
        if self._quotes(mention, prompt.passage):  # its "not" or "or" is then the passage's own
            return "affirmed"
        if _DENIED_AFTER.match(after):
            return "denied"
        if self._is_question(self.sentence_of(mention)) and self[mention][-1] not in "?？؟":
            return "doubted"
        # To "What did they not allow?", the right answer comes with a "not".
        if not prompt.asked.is_negative:
            if _DENIED_BEFORE.match(before):
                return "denied"
            if _NEGATED_BEFORE.match(before) or _NEGATED_AFTER.match(after):
                return "doubted"
        return "doubted" if self.is_alternative(mention) else "affirmed"

    def is_alternative(self, mention: Span) -> bool:
        """Returns whether a mention is one of several that "or" joins."""
        return bool(_OR_BEFORE.match(self.before(mention)) or _OR_AFTER.match(self.after(mention)))

    def repeats(self, mention: Span, source: "Text") -> bool:
        """Returns whether `source` has the same words, with the same neighbour on either side."""
        earlier, own, later = self._around(mention, 1)
        runs = (earlier + own if earlier else [], own + later if later else [])
        return any(source.holds(run) for run in runs if run)

    def _quotes(self, mention: Span, source: "Text") -> bool:
        earlier, own, later = self._around(mention, _QUOTED_WORDS)
        return len(earlier + later) >= _QUOTED_WORDS and source.holds(earlier + own + later)

    def _around(self, mention: Span, reach: int) -> tuple[list[Term], list[Term], list[Term]]:
        """Returns the words before a mention, in it and after it, as far as its sentence goes."""
        first, stop = (
            bisect_left(self.words, place, key=lambda word: word.span.start) for place in mention
        )
        sentence = self.sentence_of(mention)
        earlier = [w for w in self.words[max(first - reach, 0) : first] if w.span.within(sentence)]
        later = [w for w in self.words[stop : stop + reach] if w.span.within(sentence)]
        return earlier, self.words[first:stop], later

    def _is_question(self, sentence: Span) -> bool:
        ending = self.text[max(sentence.start, sentence.stop - 8) : sentence.stop]
        return bool(_QUESTION_MARK.search(ending))
