"""What users store and reopen: results and links. Both are untrusted, so all is checked."""

import base64
import json
import math
import zlib
from collections.abc import Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, TypeGuard, cast

from pydantic import TypeAdapter, ValidationError

from wordfold.io.parsing import check_format, decode_text, parse_json
from wordfold.io.storage import ASSETS, read_bytes
from wordfold.schema import limits
from wordfold.schema.conversation import Conversation
from wordfold.schema.errors import Refusal, quote
from wordfold.schema.folds import spec_of
from wordfold.schema.result import (
    COMPARISON_FIELDS,
    LINK_FORMAT,
    RESULT_FORMAT,
    ComparisonResult,
    GroupsResult,
    PinnedRun,
)
from wordfold.schema.settings import Settings, check_text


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
    _check_heads(result)
    if _is_comparison(result):
        _check_steps(result)
        _check_explanation(result)
        _check_insides(result)
        _check_answer_attention(result)
    elif result.keys() & {"explanation", "insides", "answer_attention"}:
        raise Refusal("it explains answers that it doesn't hold.")


def _check_request(result: GroupsResult) -> None:
    Settings.parse(result["settings"], any_method=True)  # it may come from someone's own rule
    if Conversation.parse(result.get("messages", result["prompt"])).prompt != result["prompt"]:
        raise Refusal("its messages don't end with its prompt.")


def _check_groups(result: GroupsResult) -> None:
    tokens, attention = result["tokens"], result["attention"]
    if [i for group in result["groups"] for i in group["tokens"]] != list(range(len(tokens))):
        raise Refusal("its groups don't partition its tokens.")
    if ("cache" in result) != spec_of(result["settings"]).has_groups_per_head:
        raise Refusal("its fold doesn't fit its settings.")
    typed = "".join(token["text"] for token in tokens if token["role"] == "user")
    if typed != result.get("prompt_as_read", result["prompt"]):
        raise Refusal("its tokens don't join to its prompt.")
    if any(max(each["source"], each["target"]) >= len(tokens) for each in result["relations"]):
        raise Refusal("a relation points outside its tokens.")
    side = math.ceil(len(tokens) / attention["block"])
    if [len(row) for row in attention["weights"]] != [side] * side:
        raise Refusal("its attention doesn't fit its tokens.")


def _check_heads(result: GroupsResult) -> None:
    tokens = len(result["tokens"])
    if cache := result.get("cache"):
        layers, (layer, head) = cache["groups"], cache["shown"]
        covered = cache.get("covered", tokens)
        if covered > tokens or any(sum(sizes) != covered for heads in layers for sizes in heads):
            raise Refusal("a head's groups don't partition its tokens.")
        if layer >= len(layers) or head >= len(layers[0]) or len(set(map(len, layers))) > 1:
            raise Refusal("its heads don't form a grid that holds the one on show.")
    if overview := result.get("overview"):
        side = math.ceil(tokens / overview["block"])
        cells = {len(base64.b64decode(each)) for heads in overview["maps"] for each in heads}
        if cells != {side * (side + 1) // 2}:
            raise Refusal("its overview doesn't fit its tokens.")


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
    if not (mend := explanation["mend"]):
        return
    if "cache" in result:
        Settings.parse({"fold": result["settings"]["fold"], "unfold": mend})
    elif sum(size for size in mend if isinstance(size, int)) != result["compression"]["tokens"]:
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


def _check_answer_attention(result: ComparisonResult) -> None:
    if not (attention := result.get("answer_attention")):
        return
    if len(attention["unfolded_entropies"]) != len(result["grouped"]["steps"]):
        raise Refusal("its answers' attention doesn't line up with their steps.")
    tokens = len(result["tokens"])
    for answer, own in (
        (result["standard"], attention["standard"]),
        (result["grouped"], attention["grouped"]),
    ):
        if {len(own["whole"]), len(own["folded"])} != {len(answer["steps"])}:
            raise Refusal("its answers' attention doesn't line up with their steps.")
        spans = chain(*own["whole"], *own["folded"])
        if not all(span["start"] < span["stop"] <= tokens for span in spans):
            raise Refusal("its answers' attention points outside its tokens.")


def make_link(prompt: object, settings: object, model: object = None) -> str:
    """Every setting is written out, so that a later change of defaults can't change a link."""
    stored = {"format": LINK_FORMAT, **_checked(prompt, settings, model)}
    text = json.dumps(stored, ensure_ascii=False)
    compressed = zlib.compress(text.encode(), zlib.Z_BEST_COMPRESSION)
    payload = base64.urlsafe_b64encode(compressed).decode().rstrip("=")
    if len(payload) > limits.LINK_CHARACTERS:
        raise Refusal("This prompt is too long for a link. Download the result instead.")
    return payload


def open_link(payload: object) -> dict[str, Any]:
    damaged = Refusal("The link is damaged or cut short. Ask for the whole link again.")
    if not isinstance(payload, str) or len(payload) > limits.LINK_CHARACTERS:
        raise damaged
    inflater = zlib.decompressobj()
    try:
        compressed = base64.urlsafe_b64decode(payload + "==")  # too much padding does no harm
        data = inflater.decompress(compressed, limits.REQUEST_BYTES)
    except (ValueError, zlib.error):
        raise damaged from None
    if not inflater.eof:
        raise damaged
    stored = parse_json(decode_text(data, "The link"), "The link")
    check_format(stored, LINK_FORMAT, "The link")
    return _checked(*map(stored.get, ("prompt", "settings", "model")))


def _checked(prompt: object, settings: object, model: object) -> dict[str, Any]:
    conversation = Conversation.parse(prompt)
    if isinstance(prompt, list):
        prompt = conversation.messages()  # the page knows neither parts nor other roles
    named = {} if model is None else {"model": check_text(model, "model's name")}
    return {"prompt": prompt, "settings": Settings.parse(settings).as_json(), **named}


@cache
def shipped_evaluations() -> list[dict[str, Any]]:
    return [json.loads(path.read_bytes()) for path in sorted(ASSETS.glob("evaluation/*.json"))]
