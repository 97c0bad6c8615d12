"""What a difference amounts to: right or wrong, a coin toss or not, and usual or not."""

import math
import re
from collections.abc import Sequence

from wordfold.files.evaluations import shipped_evaluations
from wordfold.schema.result import ModelFacts, Parting, Rival, Scale

# In a choice between the two tokens alone, this is 62:38 turning into 38:62.
_LARGEST_TOSS_SHIFT = 0.25
_SCALE_FILE = "xquad_en.jsonl"
_FARTHEST_COMPRESSION = 1.23  # as a factor: halfway from 2× to 3×, the widest gap evaluated


def is_right(text: str, answers: Sequence[str]) -> bool:
    """Whether the text contains a reference, whatever its case and spacing; 18 is not in 180."""

    def plain(words: str) -> str:
        return " ".join(re.sub(r"(?<=\d),(?=\d{3})", "", words).casefold().split())

    for answer in map(plain, answers):
        before = r"(?<!\d)(?<!\d\.)" if answer[0].isdigit() else ""
        after = r"(?!\d|\.\d*[1-9])" if answer[-1].isdigit() else ""
        if re.search(before + re.escape(answer) + after, plain(text)):
            return True
    return False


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
        if row.get("kl_each")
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
