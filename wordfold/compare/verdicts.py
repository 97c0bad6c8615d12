"""What a difference amounts to: right or wrong, a coin toss or not, and usual or not."""

import math
from collections.abc import Sequence
from itertools import takewhile
from typing import cast

from wordfold.compare.judge.kinds import judge
from wordfold.io.results import shipped_evaluations
from wordfold.schema.conversation import last_turn
from wordfold.schema.folds import spec_of
from wordfold.schema.result import (
    ComparisonResult,
    GroupsResult,
    ModelFacts,
    Parting,
    PinnedRun,
    Rival,
    Scale,
)
from wordfold.schema.settings import Settings
from wordfold.text.chat import without_thinking

# In a choice between the two tokens alone, this is 55:45 turning into 45:55.
_LARGEST_TOSS_SHIFT = 0.1
_SCALE_FILE = "xquad_en.jsonl"
_FARTHEST_COMPRESSION = 1.23  # as a factor: halfway from 2× to 3×, the widest gap evaluated


def is_right(
    answer: str, references: Sequence[str], generation_prompt: str = "", prompt: str = ""
) -> bool | None:
    """Returns whether the answer to `prompt` gives any reference, or None if that can't be told.

    The template's ending, `generation_prompt`, may have begun the model's thinking.
    """
    return judge(without_thinking(answer, generation_prompt), references, prompt)


def marked(result: ComparisonResult, expected: object) -> ComparisonResult:
    """Returns the result with both answers judged by that setting, in place of earlier marks."""
    settings = Settings.parse({"expected": expected})
    ending = takewhile(lambda token: token["role"] != "user", reversed(result["tokens"]))
    generation_prompt = "".join(token["text"] for token in reversed(list(ending)))
    judged = result.copy()
    judged["settings"] = result["settings"] | {"expected": settings.as_json()["expected"]}
    for lane in ("standard", "grouped"):
        answer = judged[lane] = result[lane].copy()
        answer.pop("right", None)
        if references := settings.references:
            text = answer["text"]
            answer["right"] = is_right(text, references, generation_prompt, last_turn(result))
    return judged


def judged_afresh(stored: GroupsResult) -> GroupsResult:
    """Returns a stored result and its pinned runs with today's marks in place of older ones."""
    result = stored.copy()
    if "agreement" in stored and (expected := stored["settings"].get("expected")):
        result = marked(cast(ComparisonResult, stored), expected)
    if "pinned" in stored:
        runs = [judged_afresh(cast(GroupsResult, run)) for run in stored["pinned"]]
        result["pinned"] = cast(list[PinnedRun], runs)
    return result


def parting(standard: Rival, grouped: Rival) -> Parting:
    def share(own: float, other: float) -> float:
        return own / (own + other) if own else 0.0

    before = share(standard["from_tokens"], grouped["from_tokens"])
    after = share(standard["from_groups"], grouped["from_groups"])
    is_toss = abs(before - after) < _LARGEST_TOSS_SHIFT
    return {"standard": standard, "grouped": grouped, "coin_toss": is_toss}


def scale(model: ModelFacts, ratio: float, kl: float) -> Scale | None:
    """Among passages under the default rule and merge, if this very adapter has been evaluated."""
    rows = [
        row
        for report in shipped_evaluations()
        if report["file"] == _SCALE_FILE
        and all(report["model"][key] == model.get(key) for key in ("name", "adapter"))
        for row in report["rows"]
        if row.get("kl_each") and not spec_of(row).has_groups_per_head
    ]

    def distance(compression: float) -> float:
        return abs(math.log(compression / ratio))

    nearest = min(rows, key=lambda row: distance(row["compression"]), default=None)
    if not nearest or ratio == 1:
        return None
    if distance(nearest["compression"]) > math.log(_FARTHEST_COMPRESSION):
        return None
    lower = sum(other < kl for other in nearest["kl_each"])
    return {
        "lower": lower,
        "prompts": len(nearest["kl_each"]),
        "compression": nearest["compression"],
    }
