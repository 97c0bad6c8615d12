"""Where words begin, as the original rule has it: each token is decoded alone."""

from collections.abc import Sequence

from wordfold.grouping.pairs import Starts
from wordfold.model.tokenizer import Tokenizer


def word_breaks(ids: Sequence[int], tokenizer: Tokenizer) -> Starts:
    texts = [tokenizer.alone(id_) for id_ in ids]
    after_control = [id_ in tokenizer.control_ids for id_ in ids]
    return [None, *map(_word_break, texts, texts[1:], after_control)]


def _word_break(before: str, text: str, after_control: bool) -> str | None:
    if text.startswith(" ") and text != " ":
        return "a space starts a new word"
    if "\n" in text or "\n" in before:
        return "a line break is next to it"
    if after_control or before[:1] + before[-1:] in ("<>", "[]"):
        return "it follows a special token"
    if (text == " ") != (before == " "):
        return "a lone space is next to it"
    return None
