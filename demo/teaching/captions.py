"""What to look at in each example. A recording that doesn't make its point gets no caption."""

from collections.abc import Callable
from typing import Any

from wordfold.schema.conversation import last_turn
from wordfold.schema.folds import spec_of
from wordfold.schema.result import Candidate, ComparisonResult, Group

from .lesson import Example, names, quoted

_RARE_WORD = "honeysuckle"
_COSTLY_WORD = 2  # tokens a word; English takes little more than one
_LONG = 900  # tokens
_CLEARLY_LESS, _CLEARLY_MORE, _FLOOR = 0.75, 2, 0.1


def caption_of(example: Example) -> str | None:
    return _CAPTIONS[example["name"]](example["result"], example["fact"] or "")


def _typed_groups(result: ComparisonResult) -> list[Group]:
    return [g for g in result["groups"] if result["tokens"][g["tokens"][-1]]["role"] == "user"]


def _folding(result: ComparisonResult) -> str:
    return "{tokens} tokens are folded into {groups} groups".format(**result["compression"])


def _marks(result: ComparisonResult, fact: str) -> tuple[bool, bool]:
    return names(result["standard"], fact), names(result["grouped"], fact)


def _fate(result: ComparisonResult, fact: str) -> str:
    _, kept = _marks(result, fact)
    return f"The folded answer {'still has' if kept else 'has lost'} {quoted(fact)}."


def _branch_points(result: ComparisonResult) -> list[list[Candidate]]:
    return [step["candidates"] for step in result["standard"]["steps"] if "candidates" in step]


def _too_far(result: ComparisonResult, fact: str) -> str | None:
    if _marks(result, fact) != (True, False) or "cache" in result:
        return None
    return f"Folded hard before reading, {fact} is blurred into groups. Point at the answers."


def _cache(result: ComparisonResult, fact: str) -> str | None:
    if result["settings"]["fold"] != "cache" or _marks(result, fact) != (True, True):
        return None
    alone = "".join(g["text"] if len(g["tokens"]) == 1 else "|" for g in result["groups"])
    if fact not in alone:
        return None
    return "It folded what this question wouldn't need."


def _document(result: ComparisonResult, fact: str) -> str | None:
    if spec_of(result["settings"]).sees_question or _marks(result, fact) != (True, True):
        return None
    return "The text was folded before any question, so the same green serves them all."


def _attention(result: ComparisonResult, _: str) -> str | None:
    if "choice" not in result or result["choice"]["cells"] != "previous":
        return None
    return (
        "Each diamond in the heatmap is a token looking at the one before. The tallest bars join."
    )


def _long(result: ComparisonResult, fact: str) -> str | None:
    times = result["timings"]
    before, after = times["standard_prefill_s"], times["grouping_s"] + times["grouped_prefill_s"]
    if len(result["tokens"]) < _LONG or after > _CLEARLY_LESS * before:
        return None
    reading = f"Reading the text took {before:.1f} s, and its groups {after:.1f} s."
    return f"{reading} {_fate(result, fact)}"


def _rare_words(result: ComparisonResult, _: str) -> str | None:
    group = next((g for g in result["groups"] if _RARE_WORD in g["text"]), None)
    if not group or len(group["tokens"]) == 1 or result["settings"]["rule"] != "words":
        return None
    return (
        f"{quoted(group['text'])} takes {len(group['tokens'])} tokens, and the words rule folds "
        f"them into one group. {_fate(result, _RARE_WORD)}"
    )


def _pronoun(result: ComparisonResult, fact: str) -> str | None:
    viewed: dict[str, Any] = dict(result)
    shown = viewed.get("view", {}).get("layerAttention")
    texts = [token["text"].strip() for token in result["tokens"]]
    if not shown or fact not in result["standard"]["text"] or fact not in texts:
        return None
    row = shown["weights"][texts.index("it")]
    cat, mouse = row[texts.index(fact)], row[texts.index("mouse")]
    if cat < _CLEARLY_MORE * mouse:
        return None
    heads = result["model"]["layers"] * result["model"]["heads"]
    return (
        f"In layer {shown['layer']}, head {shown['head']}, “it” gives {cat:.0%} of its attention "
        f"to “{fact}” and {mouse:.0%} to “mouse”. It was picked from {heads} query heads, so it "
        "proves little."
    )


def _code(result: ComparisonResult, fact: str) -> str | None:
    code = result["prompt"].rpartition("\n\n")[2]
    folded = [g["text"] for g in _typed_groups(result) if len(g["tokens"]) > 1]
    in_code = [text for text in folded if text in code and text.strip()]
    if not in_code or fact not in result["standard"]["text"]:
        return None
    return (
        f"Code folds too: {quoted(in_code[0])} is one group. Read both answers: does each "
        "still say that only prices above zero count?"
    )


def _arithmetic(result: ComparisonResult, fact: str) -> str | None:
    digits = [group["text"] for group in _typed_groups(result) if group["text"].isdigit()]
    if digits[:2] != ["1", "2"] or fact not in result["standard"]["text"]:
        return None
    return f"Each digit of 12 is a token, and the rule leaves digits alone. {_fate(result, fact)}"


def _russian(result: ComparisonResult, fact: str) -> str | None:
    sentence = result["prompt"].partition("\n")[0]
    texts = [token["text"] for token in result["tokens"] if token["role"] == "user"]
    tokens = next((i for i, text in enumerate(texts) if "\n" in text), len(texts))
    words = len(sentence.split())
    if tokens < _COSTLY_WORD * words or fact not in result["standard"]["text"]:
        return None
    return (
        f"The Russian sentence has {words} words but takes {tokens} tokens: compare the English "
        f"question's. Unfolded, the model answers {quoted(fact)}. {_fate(result, fact)}"
    )


def _chinese(result: ComparisonResult, _: str) -> str | None:
    characters = len(last_turn(result))
    tokens = result["compression"]["tokens"]
    if tokens <= characters:
        return None
    return (
        f"{characters} characters take {tokens} tokens. Look for the rings ◦: the model spells "
        "those characters in bytes, since it has no token for them."
    )


def _entropy_decoder(result: ComparisonResult, _: str) -> str | None:
    points = _branch_points(result)
    if all(candidates[0]["chosen"] for candidates in points):
        return None
    passed, winner = next((each[0], c) for each in points for c in each[1:] if c["chosen"])
    return f"{_chance(winner)} beats {_chance(passed)}, since it spreads attention less."


def _original_decoder(result: ComparisonResult, _: str) -> str | None:
    upsets = [(each[0], c) for each in _branch_points(result) for c in each[1:] if c["chosen"]]
    for likeliest, winner in upsets:
        if winner["probability"] < _FLOOR * likeliest["probability"]:
            return (
                f"{_chance(winner)} beats {_chance(likeliest)}, since its value is lowest. The "
                "entropy decoder would bar it, for having under a tenth of the top chance."
            )
    return None


def _chance(candidate: Candidate) -> str:
    return f"{quoted(candidate['text'])} ({candidate['probability']:.0%})"


def _going_on(result: ComparisonResult, fact: str) -> str | None:
    if not result["standard"]["text"].lstrip().startswith(fact):
        return None
    untrained = result["model"]["merge"] == "untrained"
    return (
        f"A base model goes on with a text: unfolded, this one writes {quoted(fact)} next. "
        f"{_folding(result)}{', by an untrained merge' if untrained else ''}. {_fate(result, fact)}"
    )


_CAPTIONS: dict[str, Callable[[ComparisonResult, str], str | None]] = {
    **dict.fromkeys(("cache", "cache-granite", "cache-cat"), _cache),
    **dict.fromkeys(("document", "document-granite", "document-cat"), _document),
    **dict.fromkeys(("too-far", "too-far-granite", "too-far-cat"), _too_far),
    "attention": _attention,
    "long": _long,
    "long-document": _document,
    "long-cache": _cache,
    "rare-words": _rare_words,
    "pronoun": _pronoun,
    "code": _code,
    "arithmetic": _arithmetic,
    "russian": _russian,
    "chinese": _chinese,
    "entropy-decoder": _entropy_decoder,
    "original-decoder": _original_decoder,
    **dict.fromkeys(("days", "pattern", "who", "copying"), _going_on),
}
