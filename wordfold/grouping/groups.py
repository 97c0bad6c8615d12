"""The grouping rules. Each says, for every token, why a group starts there, or None to join."""

import heapq
import random
from collections.abc import Sequence
from dataclasses import dataclass

from wordfold.base.errors import Refusal
from wordfold.model.tokenizer import Prompt, Tokenizer
from wordfold.schema.settings import Settings

Starts = list[str | None]
_FULL = "joining would make a group larger than the size limit"


@dataclass(frozen=True)
class Group:
    tokens: range
    reason: str


def groups_from(starts: Starts) -> list[Group]:
    edges = [(i, reason) for i, reason in enumerate(starts) if reason]
    ends = [i for i, _ in edges[1:]] + [len(starts)]
    return [Group(range(i, end), reason) for (i, reason), end in zip(edges, ends, strict=True)]


def frame(prompt: Prompt) -> Starts:
    """The starts that no rule may remove: template tokens stand alone."""
    starts: Starts = [
        None if token.role == "user" else "template tokens stand alone" for token in prompt.tokens
    ]
    starts[prompt.user.start] = "the prompt begins here"
    return starts


def ungrouped(prompt: Prompt) -> Starts:
    return [reason or "the rule none keeps every token apart" for reason in frame(prompt)]


def by_hand(prompt: Prompt, sizes: Sequence[int], max_group: int) -> Starts:
    if sum(sizes) != len(prompt.user):
        raise Refusal(
            f"The sizes in groups add up to {sum(sizes):,}, "
            f"but the prompt has {len(prompt.user):,} tokens."
        )
    if max(sizes) > max_group:
        raise Refusal(f"A group of {max(sizes)} tokens is larger than max_group ({max_group}).")
    starts, at = frame(prompt), prompt.user.start
    for size in sizes:
        starts[at] = starts[at] or "it was set by hand"
        at += size
    return starts


def by_score(
    prompt: Prompt,
    settings: Settings,
    scores: Sequence[float],
    why_apart: Sequence[str],
    crowding: float = 0.0,
    joins: int | None = None,
) -> Starts:
    """Join the best pairs, leftmost first on a tie, until the compression is reached.

    `scores[i]` belongs to the pair (i - 1, i). A join that makes a group of n tokens counts
    (n - 1) ** crowding times less.
    """
    fixed, user = _protected(prompt), prompt.user
    starts: Starts = [reason or why for reason, why in zip(fixed, why_apart, strict=True)]
    if joins is None:
        joins = len(user) - max(1, int(len(user) / settings.compression + 1e-9))
    size_at_edge = [1] * len(starts)  # right at each group's first and last token
    queue = [(-scores[i], i, 2) for i in user if not fixed[i]]
    heapq.heapify(queue)
    while queue and joins:
        _, i, expected = heapq.heappop(queue)
        left, right = size_at_edge[i - 1], size_at_edge[i]
        size = left + right
        if size > settings.max_group:
            starts[i] = _FULL
        elif size != expected:
            heapq.heappush(queue, (-scores[i] / (size - 1) ** crowding, i, size))
        else:
            starts[i] = None
            size_at_edge[i - left] = size_at_edge[i + right - 1] = size
            joins -= 1
    return starts


def at_random(prompt: Prompt, settings: Settings, joins: int) -> Starts:
    """Exactly `joins` joins, under the same constraints as `by_score`."""
    generator = random.Random(settings.seed)
    scores = [generator.random() for _ in prompt.tokens]
    why = ["the random draw didn't pick this pair"] * len(scores)
    starts = by_score(prompt, settings, scores, why, joins=joins)
    if starts.count(None) < joins:
        # The draw boxed itself in. Filling groups from the left fits the most joins.
        tight = by_score(prompt, settings, [0.0] * len(scores), why, joins=len(scores))
        scores = [-1.0 if reason else score for reason, score in zip(tight, scores, strict=True)]
        starts = by_score(prompt, settings, scores, why, joins=joins)
    return starts


def by_words(
    prompt: Prompt,
    tokenizer: Tokenizer,
    fixed: Starts,
    max_group: int,
    has_relation: Sequence[bool] | None = None,
) -> Starts:
    """The original rule; without `has_relation`, the same less its attention clause."""
    ids = prompt.ids
    texts = [tokenizer.alone(id_) for id_ in ids]
    starts, size = list(fixed), 0
    for i in range(len(starts)):
        if not starts[i] and has_relation and not has_relation[i]:
            starts[i] = "this token has no relation above the threshold"
        if not starts[i]:
            starts[i] = _word_break(texts[i - 1], texts[i], ids[i - 1] in tokenizer.control_ids)
        if not starts[i] and size == max_group:
            starts[i] = _FULL
        size = 1 if starts[i] else size + 1
    return starts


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


def _protected(prompt: Prompt) -> Starts:
    starts = frame(prompt)
    # A part of a character has no text of its own, so it goes by that character.
    texts = [token.text for token in prompt.tokens]
    for i in reversed(range(len(texts) - 1)):
        texts[i] = texts[i] or texts[i + 1][:1]
    for i in prompt.user[1:]:
        pair = texts[i - 1] + texts[i]
        if any(character.isdigit() for character in pair):
            starts[i] = "digits stay unmerged"
        elif "\n" in pair or "\r" in pair:
            starts[i] = "line breaks stay unmerged"
    return starts
