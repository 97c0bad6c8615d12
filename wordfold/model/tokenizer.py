"""Text to tokens and back. Typed text never becomes a control token."""

import json
import re
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, groupby
from pathlib import Path

import tokenizers
from transformers import AutoTokenizer
from transformers.convert_slow_tokenizer import bytes_to_unicode

from wordfold.base.errors import Refusal, first_line
from wordfold.schema.conversation import Conversation
from wordfold.schema.result import Role
from wordfold.schema.settings import Settings

Span = tuple[int, int]  # of characters
Framer = Callable[[tuple[str, ...], str | None, bool], tuple[str, ...]]
PART_OF_A_CHARACTER = "\ufffd"  # what its bytes decode to
_LAST_COMMON_CODE = 0xFFFF  # later characters take four bytes
_MOST_NAMED = 8
_BYTE_OF = {letter: byte for byte, letter in bytes_to_unicode().items()}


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


class Tokenizer:
    def __init__(self, folder: Path, name: str) -> None:
        try:
            self._source = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            spec = json.loads(self._source.backend_tokenizer.to_str())
        except Exception as error:
            raise Refusal(
                f"The tokenizer of {name} is missing or damaged ({first_line(error)[:80]}): "
                f"delete {folder} and download the model again."
            ) from error
        # Private copies: no truncation, no trimmed offsets, and no shared switch to flip.
        spec |= {"post_processor": None, "truncation": None, "padding": None}
        self._full = tokenizers.Tokenizer.from_str(json.dumps(spec))
        self._plain = tokenizers.Tokenizer.from_str(json.dumps(spec | {"added_tokens": []}))
        self.control_ids = frozenset(token["id"] for token in spec["added_tokens"])
        self.end_id: int | None = self._source.eos_token_id
        bos = self._source.bos_token_id
        self._raw_start = [bos] if self._source("a")["input_ids"][:1] == [bos] else []
        if not self.plain_ids("a"):
            raise Refusal(f"The model {name} has no tokenizer files in {folder}.")

    def encode(
        self, conversation: Conversation, settings: Settings, template: str | None = None
    ) -> Prompt:
        """Tokenise the templated text as one string, as transformers would."""
        template = template or self._source.chat_template
        notes = []
        if conversation.later_turns:
            notes.append("The turns after the last user turn were not shown to the model.")
        if not template and not settings.raw:
            notes.append("This model has no chat template, so the prompt runs raw.")
        if settings.thinking and (settings.raw or "enable_thinking" not in str(template)):
            notes.append("The thinking switch does nothing here: no chat template offers it.")
        if template and not settings.raw:
            text, typed = self._render(conversation, settings, template, self._frame)
            tokens = []  # the template brings its own start token
        elif conversation.history or settings.system:
            raise Refusal("A raw prompt can't have a system message or earlier turns.")
        else:
            text, typed = conversation.prompt, [(0, len(conversation.prompt))]
            tokens = [Token(id_, self.decode([id_]), "template") for id_ in self._raw_start]
        tokens += _slice(text, self._pieces(text, typed), typed[-1])
        if not any(token.role == "user" for token in tokens):
            raise Refusal("This model has no token for any character of the prompt.")
        return Prompt(conversation, tokens, notes + self._unreadable(text))

    def encode_many(
        self, requests: Sequence[tuple[Conversation, Settings]]
    ) -> list[tuple[list[int], range]]:
        """Each one's ids and user range, as `encode` gives them but many times faster."""
        template, frame = self._source.chat_template, cache(self._frame)

        def render(conversation: Conversation, settings: Settings) -> tuple[list[int], str, Span]:
            if settings.raw or not template:
                return self._raw_start, conversation.prompt, (0, len(conversation.prompt))
            text, typed = self._render(conversation, settings, template, frame)
            return [], text, typed[-1]

        rendered = [render(*request) for request in requests]
        wholes = self._full.encode_batch([text for _, text, _ in rendered])
        encoded = []
        for request, (start, text, span), whole in zip(requests, rendered, wholes, strict=True):
            ids, user = whole.ids, _tokens_of(span, text, whole)
            if user and not request[0].history and self.control_ids.isdisjoint(ids[user]):
                encoded.append(
                    (start + ids, range(len(start) + user.start, len(start) + user.stop))
                )
            else:
                prompt = self.encode(*request)
                encoded.append((prompt.ids, prompt.user))
        return encoded

    def takes_system_message(self) -> bool:
        try:
            self.encode(Conversation("a"), Settings(system="b"))
        except Refusal:
            return False
        return True

    def vocabulary(self, size: int) -> list[str]:
        """Every token's text, as `alone` gives it."""
        return [self.alone(id_) for id_ in range(size)]

    def plain_ids(self, text: str) -> list[int]:
        return list(self._plain.encode(text).ids)

    def decode(self, ids: list[int]) -> str:
        return str(self._full.decode(ids, skip_special_tokens=False))

    def alone(self, id_: int) -> str:
        """One token's text, with the leading space that some decoders strip."""
        text = self.decode([id_])
        spaced = (self._full.id_to_token(id_) or "").startswith("▁") and not text.startswith(" ")
        return " " + text if spaced else text

    def label(self, id_: int) -> str:
        """As `alone`, but the bytes of a part of a character are spelled out."""
        text = self.alone(id_)
        if PART_OF_A_CHARACTER not in text:
            return text
        piece = self._full.id_to_token(id_) or ""
        if any(letter not in _BYTE_OF for letter in piece):
            return text
        return bytes(_BYTE_OF[letter] for letter in piece).decode(errors="backslashreplace")

    def _render(
        self, conversation: Conversation, settings: Settings, template: str, frame: Framer
    ) -> tuple[str, list[Span]]:
        """The templated text, and where typed text lies in it; the prompt's span is last."""
        messages = conversation.messages()
        if settings.system:
            if messages[0]["role"] == "system":
                raise Refusal("The messages have a system turn already: drop it or the setting.")
            messages.insert(0, {"role": "system", "content": settings.system})
        roles = tuple(message["role"] for message in messages)
        chosen = template if isinstance(template, str) else None
        parts = list(frame(roles, chosen, settings.thinking))
        parts[1::2] = [message["content"] for message in messages]  # in place of their numbers
        ends = list(accumulate(map(len, parts)))
        # A message runs from the end of the template's text before it to its own end.
        return "".join(parts), list(zip(ends[::2], ends[1::2], strict=False))

    def _frame(
        self, roles: tuple[str, ...], template: str | None, thinking: bool
    ) -> tuple[str, ...]:
        """The template's own texts, with each message's number between them."""
        mark = uuid.uuid4().hex
        marked = [{"role": role, "content": f"{mark}{i}{mark}"} for i, role in enumerate(roles)]
        try:
            rendered = self._source.apply_chat_template(
                marked,
                chat_template=template,
                tokenize=False,
                add_generation_prompt=True,
                enable_thinking=thinking,
            )
        except Exception as error:
            raise Refusal(f"The chat template refuses this prompt: {first_line(error)}") from error
        parts = re.split(f"{mark}([0-9]+){mark}", str(rendered))
        if parts[1::2] != [str(i) for i in range(len(roles))]:
            raise Refusal("The chat template drops or repeats a message; try a raw prompt.")
        return tuple(parts)

    def _pieces(self, text: str, typed: list[Span]) -> list[tuple[int, Span]]:
        """Ids with offsets. A stretch in which a control token was typed is read again as text."""

        def is_template_control(piece: tuple[int, Span]) -> bool:
            id_, (start, end) = piece
            return id_ in self.control_ids and not any(start < b and a < end for a, b in typed)

        whole = self._full.encode(text)
        pieces = []
        for fixed, run in groupby(zip(whole.ids, whole.offsets, strict=True), is_template_control):
            stretch = list(run)
            if not fixed and any(id_ in self.control_ids for id_, _ in stretch):
                start, end = stretch[0][1][0], stretch[-1][1][1]
                again = self._plain.encode(text[start:end])
                offsets = [(start + a, start + b) for a, b in again.offsets]
                stretch = list(zip(again.ids, offsets, strict=True))
            pieces += stretch
        return pieces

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
