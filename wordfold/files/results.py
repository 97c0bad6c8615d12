"""Reopens a saved result. It is untrusted, so all that a view relies on is checked."""

import json
import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeGuard, cast

from pydantic import TypeAdapter, ValidationError

from wordfold.base import limits
from wordfold.base.errors import Refusal, quote
from wordfold.base.formats import RESULT_FORMAT, check_format
from wordfold.base.storage import read_bytes
from wordfold.base.untrusted import decode_text, parse_json
from wordfold.schema.conversation import Conversation
from wordfold.schema.result import COMPARISON_FIELDS, ComparisonResult, GroupsResult, PinnedRun
from wordfold.schema.settings import Settings


def read_result(path: Path) -> GroupsResult:
    return open_result(read_bytes(path, limits.RESULT_BYTES), path.name)


def open_result(data: bytes, name: str) -> GroupsResult:
    """The result exactly as it was saved, with any fields that this version doesn't know."""
    stored = parse_json(decode_text(data, name), name)
    check_format(stored, RESULT_FORMAT, name)
    result = cast(GroupsResult, stored)
    try:
        _validator(_is_comparison(result)).validate_python(result, strict=True)
        json.dumps(result, allow_nan=False, ensure_ascii=False).encode()
        for run in (result, *result.get("pinned", ())):
            _check_run(cast(GroupsResult, run))
    except ValidationError as error:
        first = error.errors()[0]
        place = quote(".".join(map(str, first["loc"])))
        raise Refusal(f"{name} is not a whole result: at {place}, {first['msg']}.") from None
    except ValueError:
        raise Refusal(f"{name} is damaged: it holds NaN or broken Unicode.") from None
    except Refusal as refusal:
        raise Refusal(f"{name} is damaged: {refusal}") from None
    return result


def with_pinned(result: GroupsResult, others: Sequence[GroupsResult]) -> GroupsResult:
    if len(others) > limits.PINNED_RUNS:
        raise Refusal(f"At most {limits.PINNED_RUNS} runs can be pinned, not {len(others)}.")
    if not all(map(_is_comparison, others)):
        raise Refusal("Only a comparison can be pinned, not groups alone.")
    alone = [{key: value for key, value in run.items() if key != "pinned"} for run in others]
    return {**result, "pinned": cast(list[PinnedRun], alone)}


def _is_comparison(result: GroupsResult) -> TypeGuard[ComparisonResult]:
    return any(field in result for field in COMPARISON_FIELDS)


@cache
def _validator(comparison: bool) -> TypeAdapter[Any]:
    return TypeAdapter(ComparisonResult if comparison else GroupsResult)


def _check_run(result: GroupsResult) -> None:
    _check_request(result)
    _check_groups(result)
    if _is_comparison(result):
        _check_steps(result)
        _check_explanation(result)
        _check_insides(result)
    elif "explanation" in result or "insides" in result:
        raise Refusal("it explains answers that it doesn't hold.")


def _check_request(result: GroupsResult) -> None:
    Settings.parse(result["settings"], any_method=True)  # it may come from someone's own rule
    if Conversation.parse(result.get("messages", result["prompt"])).prompt != result["prompt"]:
        raise Refusal("its messages don't end with its prompt.")


def _check_groups(result: GroupsResult) -> None:
    tokens, attention = result["tokens"], result["attention"]
    if [i for group in result["groups"] for i in group["tokens"]] != list(range(len(tokens))):
        raise Refusal("its groups don't partition its tokens.")
    typed = "".join(token["text"] for token in tokens if token["role"] == "user")
    if typed != result.get("prompt_as_read", result["prompt"]):
        raise Refusal("its tokens don't join to its prompt.")
    if any(max(each["source"], each["target"]) >= len(tokens) for each in result["relations"]):
        raise Refusal("a relation points outside its tokens.")
    side = math.ceil(len(tokens) / attention["block"])
    if [len(row) for row in attention["weights"]] != [side] * side:
        raise Refusal("its attention doesn't fit its tokens.")


def _check_steps(result: ComparisonResult) -> None:
    steps, agreement = len(result["standard"]["steps"]), result["agreement"]
    aligned = (result["following"]["steps"], agreement["entropy_diff"], agreement["kl_steps"])
    if steps == 0 or any(len(part) != steps for part in aligned):
        raise Refusal("its steps don't line up.")


def _check_explanation(result: ComparisonResult) -> None:
    if not (explanation := result.get("explanation")):
        return
    places = [*explanation["splits"], *(blame["group"] for blame in explanation["groups"])]
    if any(place >= len(result["groups"]) for place in places):
        raise Refusal("its explanation points outside its groups.")
    if explanation["mend"] and sum(explanation["mend"]) != result["compression"]["tokens"]:
        raise Refusal("its mend doesn't fit its tokens.")


def _check_insides(result: ComparisonResult) -> None:
    steps = len(result["standard"]["steps"])
    for inside in result.get("insides", ()):
        if inside["group"] >= len(result["groups"]):
            raise Refusal("its insides point outside its groups.")
        size = len(result["groups"][inside["group"]]["tokens"])
        lengths = {len(inside["attention"]), len(inside["attention_apart"])}
        if lengths != {steps} or any(len(lens["tokens"]) != size for lens in inside["lens"]):
            raise Refusal("its insides don't line up with its tokens and steps.")
