"""Text to tokens and back. Typed text never becomes a control token."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate, groupby, takewhile
from operator import eq
from pathlib import Path

import tokenizers

from wordfold.hub import helper
from wordfold.hub.transformers_calls import read_tokenizer
from wordfold.schema.conversation import Conversation
from wordfold.schema.errors import Refusal, first_line
from wordfold.schema.result import Role
from wordfold.schema.settings import Settings
from wordfold.text.chat import END_THINK, THINK, Chat, Rendered, Span

Chats = Callable[[str | None, bool], Chat]  # by template, and whether it thinks
PART_OF_A_CHARACTER = "\ufffd"  # what its bytes decode to
_LAST_COMMON_CODE = 0xFFFF  # later characters take four bytes
_MOST_NAMED = 8
_OTHER_QUESTIONS = ("a", "\nb", "\n\nc")  # a line break may join the token before it


@dataclass(frozen=True)
class Token:
    id: int
    text: str
    role: Role


@dataclass(frozen=True)
class Prompt:
    conversation: Conversation
    tokens: list[Token]
    notes: list[str]

    @property
    def ids(self) -> list[int]:
        return [token.id for token in self.tokens]

    @property
    def user(self) -> range:
        """The user's tokens, which are always one unbroken run."""
        indexes = [i for i, token in enumerate(self.tokens) if token.role == "user"]
        return range(indexes[0], indexes[-1] + 1)

    @property
    def generation_prompt(self) -> str:
        """What the template writes after the user's text, and so before the answer."""
        return "".join(token.text for token in self.tokens[self.user.stop :])


class Tokenizer:
    def __init__(
        self, folder: Path, name: str, is_distilled: bool = False, lead: Sequence[Token] = ()
    ) -> None:
        """A distilled model is always prompted raw. `lead` goes before every raw prompt."""
        try:
            parts = helper.call(read_tokenizer, str(folder), is_distilled)
        except Exception as error:
            raise Refusal(
                f"The tokenizer of {name} is missing or damaged ({first_line(error)[:80]}): "
                f"delete {folder} and download the model again."
            ) from error
        self._full = tokenizers.Tokenizer.from_str(parts["stored"])
        self._full.post_processor = None  # which would add tokens, and trim offsets
        self._full.no_truncation()
        self._full.no_padding()
        self._templating = parts["templating"]
        self.control_ids = _control_ids(self._full, str(self._templating["own_template"]))
        self._plain = _without_control_tokens(self._full, self.control_ids)
        self._byte_of = {letter: byte for byte, letter in parts["byte_letters"].items()}
        self.end_id = parts["end_id"]
        self._raw_start = list(lead)
        if (start_id := parts["start_id"]) is not None:
            self._raw_start.append(Token(start_id, self.decode([start_id]), "template"))
        self._template = None if is_distilled else self._templating["own_template"]
        self.has_template = bool(self._template)
        self.can_think = "enable_thinking" in str(self._template)
        if not self.plain_ids("a"):
            raise Refusal(f"The model {name} has no tokenizer files in {folder}.")

    def encode(
        self, conversation: Conversation, settings: Settings, template: str | None = None
    ) -> Prompt:
        """Tokenise the templated text as one string, as transformers would."""
        start, rendered = self._render(conversation, settings, template, self._chat)
        text = rendered.text
        pieces = self._pieces(text, [*rendered.typed_controls, rendered.prompt])
        tokens = start + _slice(text, pieces, rendered.prompt)
        if not any(token.role == "user" for token in tokens):
            raise Refusal("This model has no token for any character of the prompt.")
        notes = [
            *self._template_notes(conversation, settings, template or self._template),
            *_changes(conversation.with_document(settings.document), settings, rendered),
            *self._unreadable(text),
        ]
        return Prompt(conversation, tokens, notes)

    def encode_many(
        self, requests: Sequence[tuple[Conversation, Settings]]
    ) -> list[tuple[list[int], range]]:
        """Each one's ids and user range, as `encode` gives them but many times faster."""
        chat = cache(self._chat)
        texts = [self._render(*request, None, chat) for request in requests]
        wholes = self._full.encode_batch([rendered.text for _, rendered in texts])
        encoded = []
        for request, (start, rendered), whole in zip(requests, texts, wholes, strict=True):
            ids, user = whole.ids, _tokens_of(rendered.prompt, rendered.text, whole)
            if user and not rendered.typed_controls and self.control_ids.isdisjoint(ids[user]):
                lead = [token.id for token in start]
                encoded.append((lead + ids, range(len(lead) + user.start, len(lead) + user.stop)))
            else:
                prompt = self.encode(*request)
                encoded.append((prompt.ids, prompt.user))
        return encoded

    def ids_before_question(self, prompt: Prompt, settings: Settings) -> list[int]:
        """Returns the prompt's first ids, as far as they would be the same for any last question.

        The white space before the question is left to it, since the two may share a token.
        """
        chat = cache(self._chat)
        length = len(prompt.tokens)
        for question in _OTHER_QUESTIONS:
            conversation = replace(prompt.conversation, prompt=question)
            start, rendered = self._render(conversation, settings, None, chat)
            pieces = self._pieces(rendered.text, [*rendered.typed_controls, rendered.prompt])
            ids = [token.id for token in start] + [id_ for id_, _ in pieces]
            length = min(length, common_length(ids, prompt.ids))
        while length and prompt.tokens[length - 1].text.isspace():
            length -= 1
        return prompt.ids[:length]

    def takes_system_message(self) -> bool:
        """A template may refuse one, or leave it out without a word."""
        try:
            encoded = [self.encode(Conversation("a"), Settings(system=text)) for text in "bc"]
        except Refusal:
            return False
        return encoded[0].ids != encoded[1].ids

    def vocabulary(self, size: int) -> list[str]:
        """Every token's text, as `decode_token` gives it."""
        return [self.decode_token(id_) for id_ in range(size)]

    def plain_ids(self, text: str) -> list[int]:
        return list(self._plain.encode(text).ids)

    def decode(self, ids: list[int]) -> str:
        return str(self._full.decode(ids, skip_special_tokens=False))

    def decode_token(self, id_: int) -> str:
        """One token's text, with the leading space that some decoders strip."""
        text = self.decode([id_])
        spaced = (self._full.id_to_token(id_) or "").startswith("▁") and not text.startswith(" ")
        return " " + text if spaced else text

    def label(self, id_: int) -> str:
        """As `decode_token`, but the bytes of a part of a character are spelled out."""
        text = self.decode_token(id_)
        if PART_OF_A_CHARACTER not in text:
            return text
        piece = self._full.id_to_token(id_) or ""
        if any(letter not in self._byte_of for letter in piece):
            return text
        return bytes(self._byte_of[letter] for letter in piece).decode(errors="backslashreplace")

    def _render(
        self, conversation: Conversation, settings: Settings, template: str | None, chat: Chats
    ) -> tuple[list[Token], Rendered]:
        """The tokens that go before the text, and the text."""
        as_read = conversation.with_document(settings.document)
        earlier = as_read.history
        prompt = as_read.prompt
        if settings.raw or not (template or self.has_template):
            if earlier or settings.system:
                who = "A raw prompt" if settings.raw else "A model without a chat template"
                has_turns = any(role != "system" for role, _ in earlier)
                what = "earlier turns" if has_turns else "a system message"
                raise Refusal(f"{who} can't take {what}.")
            return self._raw_start, Rendered(prompt, (0, len(prompt)))
        if settings.system:
            if earlier and earlier[0][0] == "system":
                raise Refusal("The messages have a system turn already: drop it or the setting.")
            earlier = (("system", settings.system), *earlier)
        # The template brings its own start token.
        return [], chat(template, settings.thinking).render(earlier, prompt)

    def _chat(self, template: str | None, thinking: bool) -> Chat:
        return Chat(self._templating, template, thinking, self._controls_in)

    def _controls_in(self, text: str) -> list[Span]:
        whole = self._full.encode(text)
        pieces = zip(whole.ids, whole.offsets, strict=True)
        return [_stripped(text, span) for id_, span in pieces if id_ in self.control_ids]

    def _pieces(self, text: str, typed: list[Span]) -> list[tuple[int, Span]]:
        """Ids with offsets. A stretch in which a control token was typed is read again as text."""

        def is_template_control(piece: tuple[int, Span]) -> bool:
            id_, (start, end) = piece[0], _stripped(text, piece[1])
            return id_ in self.control_ids and not any(start < b and a < end for a, b in typed)

        whole = self._full.encode(text)
        pieces = []
        for fixed, run in groupby(zip(whole.ids, whole.offsets, strict=True), is_template_control):
            stretch = list(run)
            if fixed:
                stretch = [(id_, _stripped(text, span)) for id_, span in stretch]
            elif any(id_ in self.control_ids for id_, _ in stretch):
                start, end = stretch[0][1][0], stretch[-1][1][1]
                again = self._plain.encode(text[start:end])
                offsets = [(start + a, start + b) for a, b in again.offsets]
                stretch = list(zip(again.ids, offsets, strict=True))
            pieces += stretch
        return pieces

    def _template_notes(
        self, conversation: Conversation, settings: Settings, template: object
    ) -> Iterator[str]:
        if conversation.later_turns:
            yield "The turns after the last user turn were not shown to the model."
        if not template and not settings.raw:
            yield "This model uses no chat template, so the prompt runs raw."
        if settings.thinking and (settings.raw or not self.can_think):
            yield "The thinking switch does nothing here: no chat template offers it."

    def _unreadable(self, text: str) -> list[str]:
        """Some vocabularies lack a few bytes, and their tokenizers drop them without a word."""
        rare = sorted(c for c in set(text) if not c.isprintable() or ord(c) > _LAST_COMMON_CODE)
        lost = [character for character in rare if not self._can_read(character)]
        if not lost:
            return []
        names = ", ".join(f"U+{ord(character):04X}" for character in lost[:_MOST_NAMED])
        more = " …" if len(lost) > _MOST_NAMED else ""
        return [f"The model has no token for {names}{more} and can't read it."]

    def _can_read(self, character: str) -> bool:
        read = self.decode(self.plain_ids(character))
        return bool(read) and PART_OF_A_CHARACTER not in read


def common_length(one: Sequence[int], other: Sequence[int]) -> int:
    """Counts the ids with which both begin."""
    return sum(takewhile(bool, map(eq, one, other)))


def _control_ids(full: tokenizers.Tokenizer, template: str) -> frozenset[int]:
    """Not every control token is marked special, and any other added token is a word."""

    def is_control(text: str) -> bool:
        is_templates_tag = re.fullmatch(r"<.+>|\[.+\]", text) and text in template
        return bool(is_templates_tag or re.fullmatch(r"<[|｜].+>", text)) or text in (
            THINK,
            END_THINK,
        )

    added = full.get_added_tokens_decoder()
    return frozenset(
        id_ for id_, token in added.items() if token.special or is_control(token.content)
    )


def _without_control_tokens(
    full: tokenizers.Tokenizer, control_ids: frozenset[int]
) -> tokenizers.Tokenizer:
    """The two share one vocabulary."""
    plain = tokenizers.Tokenizer(full.model)
    plain.normalizer, plain.pre_tokenizer = full.normalizer, full.pre_tokenizer
    added = sorted(full.get_added_tokens_decoder().items())  # in order, so that each keeps its id
    for id_, token in added:
        token.special = id_ in control_ids
    plain.add_tokens([token for _, token in added])
    plain.encode_special_tokens = True  # as text
    return plain


def _changes(conversation: Conversation, settings: Settings, rendered: Rendered) -> Iterator[str]:
    typed, read = conversation.prompt, rendered.text[slice(*rendered.prompt)]
    if read.strip() != typed.strip():
        yield "The chat template rewrites this prompt. The tokens show what the model reads."
    elif read != typed:
        yield "The chat template trims the white space around the prompt."
    earlier = [settings.system, *(content for _, content in conversation.history)]
    if any(content.strip() not in rendered.text for content in earlier):
        yield "The chat template leaves out or rewrites some of what comes before the prompt."


def _stripped(text: str, span: Span) -> Span:
    """Some control tokens swallow the white space beside them, which may have been typed."""
    piece = text[slice(*span)]
    start = span[1] - len(piece.lstrip())
    return (start, start + len(piece.strip())) if piece.strip() else span


def _tokens_of(span: Span, text: str, whole: tokenizers.Encoding) -> slice | None:
    """None unless the span begins in a token and ends between two."""
    first, last, after = map(whole.char_to_token, (span[0], span[1] - 1, span[1]))
    after = len(whole) if span[1] == len(text) else after
    if first is None or after is None or after == last:
        return None
    return slice(first, after)


def _slice(text: str, pieces: list[tuple[int, Span]], user: Span) -> list[Token]:
    """A token's text runs to the next token's start, so a split character goes to its last part."""
    low, high = user
    is_user = [start < high and (end > low or start >= low) for _, (start, end) in pieces]
    starts = []
    for i, (_, (start, _)) in enumerate(pieces):
        follows_user = i > 0 and is_user[i - 1]
        if is_user[i] != follows_user:  # a token across the edge is cut there
            start = low if is_user[i] else high
        starts.append(start)
    cuts = [*accumulate(starts, max), len(text)]
    return [
        Token(id_, text[cuts[i] : cuts[i + 1]], "user" if is_user[i] else "template")
        for i, (id_, _) in enumerate(pieces)
    ]
