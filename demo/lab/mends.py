"""How often Mend repairs a broken answer, and with how many splits, beside random splits.

python -m wordfold.demo.lab.mends PROMPTS LOG [--compression 1.5 2] [--half report] [--answers 50]

An answer is broken if it is right from tokens and wrong from groups. The same command resumes.
"""

import argparse
import random
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

from wordfold.compare.evaluation import select
from wordfold.compare.service import Service, load_folding
from wordfold.compare.verdicts import is_right
from wordfold.io.console import ProgressLine, markdown_table
from wordfold.io.prompts.reader import read_good_prompts
from wordfold.io.prompts.rows import Row
from wordfold.io.storage import Journal
from wordfold.schema.options import DEFAULT_MODEL, ModelOptions
from wordfold.schema.result import ComparisonResult

Record = dict[str, Any]
_ANSWER_TOKENS = 64


def after_splitting(result: ComparisonResult, places: list[int]) -> list[int]:
    sizes = []
    for place, group in enumerate(result["groups"]):
        if result["tokens"][group["tokens"][0]]["role"] == "user":
            sizes += [1] * len(group["tokens"]) if place in places else [len(group["tokens"])]
    return sizes


def study(service: Service, row: Row, compression: float) -> Record:
    settings = {"compression": compression, "max_new_tokens": _ANSWER_TOKENS}
    row = row.joined()
    prompt = row.conversation.prompt

    def is_broken(result: ComparisonResult) -> bool:
        texts = result["standard"]["text"], result["grouped"]["text"]
        return [is_right(text, row.answers, prompt=prompt) for text in texts] == [True, False]

    if not is_broken(service.compare(row.conversation, settings).result()):
        return {}
    result = service.explain(row.conversation, settings).result()
    if not is_broken(result):  # rounding tipped a close step
        return {}

    def outcome(places: list[int]) -> Record:
        groups = {"groups": after_splitting(result, places)}
        answer = service.compare(row.conversation, settings | groups).result()["grouped"]
        is_same = answer["token_ids"] == result["standard"]["token_ids"]
        return {"same": is_same, "right": bool(is_right(answer["text"], row.answers, "", prompt))}

    explanation, draw = result["explanation"], random.Random(row.line)
    merged = [blame["group"] for blame in explanation["groups"]]
    return {
        "merged": len(merged),
        "splits": len(explanation["splits"]),
        "extra": explanation["extra_positions"],
        "saved": result["compression"]["tokens"] - result["compression"]["groups"],
        "mend": outcome(explanation["splits"]),
        "random": outcome(draw.sample(sorted(merged), len(explanation["splits"]))),
        "worst": outcome(merged[:1]),
        "any": outcome([draw.choice(merged)]),
    }


def table(records: list[Record]) -> str:
    def line(name: str, some: list[Record], key: str) -> list[str]:
        counts = (sum(record[key][what] for record in some) for what in ("same", "right"))
        return [name, *(f"{count} of {len(some)}" for count in counts)]

    few = [record for record in records if record["splits"] <= record["merged"] / 4]
    lines = [
        ["Split", "Standard answer back", "Right answer back"],
        line("Mend's groups", records, "mend"),
        line("As many random groups", records, "random"),
        line("Mend's, where that is a quarter of the groups or less", few, "mend"),
        line("As many random groups, on those", few, "random"),
        line("The most harmful group alone", records, "worst"),
        line("One random group", records, "any"),
    ]
    splits, merged = (median(record[key] for record in records) for key in ("splits", "merged"))
    given_up = median(record["extra"] / record["saved"] for record in records)
    every = sum(record["splits"] == record["merged"] for record in records)
    return (
        f"{markdown_table(lines)}\n\nMedians: {splits:g} splits of {merged:g} merged groups, which "
        f"give up {given_up:.0%} of the positions saved. {every} mends split every group."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", type=Path)
    parser.add_argument("log", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--compression", type=float, nargs="+", default=[1.5, 2])
    parser.add_argument("--half", choices=("tune", "report"), default="report")
    parser.add_argument("--answers", type=int, default=50, help="stop at this many broken ones")
    args, progress = parser.parse_args(), ProgressLine()
    rows = select(read_good_prompts(args.prompts), args.half, None)
    service = Service(load_folding(ModelOptions(args.model), progress), threaded=False)
    broken: list[Record] = []
    with Journal(args.log, "key") as journal:
        known = {record["key"]: record for record in journal.records()}
        for row, compression in product(rows, args.compression):
            key = f"{row.line} at {compression:g}"
            if key not in known:
                known[key] = {"key": key, **study(service, row, compression)}
                journal.append(known[key])
            broken += [known[key]] if "mend" in known[key] else []
            progress(f"{len(broken)} of {args.answers} broken answers")
            if len(broken) == args.answers:
                break
    print(table(broken) if broken else "No answer was broken.")


if __name__ == "__main__":
    main()
