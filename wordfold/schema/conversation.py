"""A prompt as it was given: one text, or messages whose last user turn is the text to group."""

from dataclasses import dataclass, replace

from wordfold.schema import limits
from wordfold.schema.errors import Refusal, quote
from wordfold.schema.result import GroupsResult, Message
from wordfold.schema.settings import check_text

_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}
_TEXT_PARTS = ("text", "input_text", "output_text")
_AFTER_A_DOCUMENT = "\n\n"
_TOOL_TURNS = ("tool", "function", "function_call", "function_call_output", "observation")


@dataclass(frozen=True)
class Conversation:
    prompt: str
    history: tuple[tuple[str, str], ...] = ()  # (role, content) of the turns before the prompt
    later_turns: int = 0  # after the prompt, such as a reference answer: the model never sees them

    @classmethod
    def parse(cls, given: object) -> "Conversation":
        """Check an untrusted prompt: a text, or a list of {role, content}."""
        if isinstance(given, cls):
            return given
        turns = _turns(given) if isinstance(given, list) else [("user", given)]
        last = max(i for i, (role, _) in enumerate(turns) if role == "user")
        if any(role == "tool" for role, _ in turns[:last]):
            raise Refusal("A tool's call or result comes before the prompt, and only text is read.")
        _, content = turns[last]
        prompt = _text_of("" if content is None else content, "prompt")
        if not prompt.strip():
            raise Refusal("The prompt is empty.")
        history = tuple((role, _text_of(text, "message")) for role, text in turns[:last])
        check_text("".join(text for _, text in history), "conversation")
        return cls(prompt, history, len(turns) - last - 1)

    def with_document(self, document: str) -> "Conversation":
        """Returns the turns as the model reads them, with the document before the first question.

        It stays there as the conversation grows, so that what has been read never changes.
        """
        if not document.strip():
            return self
        turns = [*self.history, ("user", self.prompt)]
        first = [role for role, _ in turns].index("user")
        turns[first] = ("user", document + _AFTER_A_DOCUMENT + turns[first][1])
        return replace(self, prompt=turns[-1][1], history=tuple(turns[:-1]))

    def messages(self) -> list[Message]:
        turns = (*self.history, ("user", self.prompt))
        return [{"role": role, "content": content} for role, content in turns]


def last_turn(result: GroupsResult) -> str:
    """Returns a result's prompt, after its document if that stands in the same turn."""
    conversation = Conversation.parse(result.get("messages", result["prompt"]))
    return conversation.with_document(result["settings"].get("document") or "").prompt


def _turns(messages: list[object]) -> list[tuple[str, object]]:
    if len(messages) > limits.MESSAGES:
        raise Refusal(f"There are {len(messages):,} messages; the limit is {limits.MESSAGES}.")
    turns: list[tuple[str, object]] = []
    for message in messages:
        if isinstance(message, dict) and _is_about_a_tool(message):
            turns.append(("tool", None))
            continue
        if not isinstance(message, dict) or "content" not in message:
            raise Refusal(f"A prompt is text or a list of {{role, content}}, not {quote(message)}.")
        role = message.get("role")
        if not isinstance(role, str) or role not in _ROLES:
            raise Refusal(f"A message's role must be system, user or assistant, not {quote(role)}.")
        turns.append((_ROLES[role], message["content"]))
    if not any(role == "user" for role, _ in turns):
        raise Refusal("The messages have no user turn, so there is no prompt.")
    return turns


def _is_about_a_tool(message: dict[str, object]) -> bool:
    """A call or its result, as OpenAI, Anthropic or ShareGPT write them."""
    if message.get("role", message.get("type")) in _TOOL_TURNS:
        return True
    if message.get("tool_calls") or message.get("function_call"):
        return True
    content = message.get("content")
    parts = content if isinstance(content, list) else []
    return bool(parts) and all(
        isinstance(p, dict) and p.get("type") == "tool_result" for p in parts
    )


def _text_of(content: object, what: str) -> str:
    """A text, or a list of parts as OpenAI's API takes them."""
    if isinstance(content, list):
        content = "".join(_text_of_part(part, what) for part in content)
    return check_text(content, what)


def _text_of_part(part: object, what: str) -> str:
    if not isinstance(part, dict):
        return check_text(part, what)
    if part.get("type") not in _TEXT_PARTS:
        kind = quote(part.get("type"))
        raise Refusal(f"The {what} has a part of type {kind}, and only text can be read.")
    return check_text(part.get("text"), what)
