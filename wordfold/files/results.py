"""Reopens a saved result. It is untrusted, so all that a view relies on is checked."""

import json
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from wordfold.base import limits
from wordfold.base.errors import Refusal, quote
from wordfold.base.formats import RESULT_FORMAT, check_format
from wordfold.base.untrusted import decode_text, parse_json
from wordfold.schema.conversation import Conversation
from wordfold.schema.settings import Settings

Count = Annotated[int, Field(ge=0, lt=2**53)]


class _Part(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)


def _few(most: int) -> Any:
    return Field(max_length=most, fail_fast=True)


class _Model(_Part):
    name: str
    merge: Literal["trained", "untrained", "checkpoint"]
    parameters: Count


class _Token(_Part):
    id: Count
    text: str
    role: Literal["user", "template"]


class _Group(_Part):
    tokens: list[Count] = Field(min_length=1, fail_fast=True)
    text: str
    reason: str


class _Relation(_Part):
    source: Count
    target: Count
    weight: float


class _Attention(_Part):
    masked: bool
    block: int = Field(ge=1, le=limits.PROMPT_TOKENS)
    weights: list[Annotated[list[float | None], _few(1024)]] = _few(1024)


class _Compression(_Part):
    tokens: Count
    groups: Count
    ratio: float


class _Option(_Part):
    id: Count
    text: str
    probability: float


class _Candidate(_Option):
    value: float
    eligible: bool
    chosen: bool


class _Step(_Part):
    id: Count
    text: str
    label: str = ""
    entropy: float
    attention_entropy_diff: float
    top: list[_Option] = _few(5)
    candidates: list[_Candidate] = Field(default=[], max_length=10, fail_fast=True)


class _Steps(_Part):
    steps: list[_Step] = _few(limits.NEW_TOKENS)


class _Answer(_Steps):
    text: str
    token_ids: list[Count] = _few(limits.NEW_TOKENS)
    stop: Literal["end", "length"]
    prefill_positions: Count
    cache_bytes: Count
    score: float = 0


class _Agreement(_Part):
    entropy_diff: list[float] = _few(limits.NEW_TOKENS)
    kl_steps: list[float] = _few(limits.NEW_TOKENS)
    kl: float
    top1: float
    first_divergence: Count | None


class _Timings(_Part):
    grouping_s: float
    standard_prefill_s: float
    grouped_prefill_s: float
    decode_s: float
    total_s: float
    tokens_per_s: float
    peak_memory_mb: float
    reused: list[str] = Field(default=[], fail_fast=True)


class _SweepPoint(_Part):
    rule: str
    ratio: float
    kl: float


class _Grouped(_Part):
    prompt: str
    settings: dict[str, Any]
    model: _Model
    notes: list[str] = Field(default=[], fail_fast=True)
    tokens: list[_Token] = _few(limits.PROMPT_TOKENS)
    groups: list[_Group] = _few(limits.PROMPT_TOKENS)
    relations: list[_Relation] = Field(fail_fast=True)
    attention: _Attention
    compression: _Compression


class _Compared(_Grouped):
    standard: _Answer
    grouped: _Answer
    following: _Steps
    agreement: _Agreement
    timings: _Timings
    sweep: list[_SweepPoint] = Field(default=[], max_length=100, fail_fast=True)


def open_result(data: bytes, name: str) -> dict[str, Any]:
    """The result exactly as it was saved, with any fields that this version doesn't know."""
    result = parse_json(decode_text(data, name), name)
    check_format(result, RESULT_FORMAT, name)
    compared = any(key in result for key in _Compared.model_fields.keys() - _Grouped.model_fields)
    try:
        checked = (_Compared if compared else _Grouped).model_validate(result)
        json.dumps(result, allow_nan=False, ensure_ascii=False).encode()
        Settings.parse(checked.settings)
        if Conversation.parse(result.get("messages", checked.prompt)).prompt != checked.prompt:
            raise Refusal("its messages don't end with its prompt.")
        _check_consistent(checked)
    except ValidationError as error:
        first = error.errors()[0]
        place = quote(".".join(map(str, first["loc"])))
        raise Refusal(f"{name} is not a whole result: at {place}, {first['msg']}.") from None
    except ValueError:
        raise Refusal(f"{name} is damaged: it holds NaN or broken Unicode.") from None
    except Refusal as refusal:
        raise Refusal(f"{name} is damaged: {refusal}") from None
    return dict(result)


def _check_consistent(result: _Grouped) -> None:
    count, attention = len(result.tokens), result.attention
    side = -(-count // attention.block)
    if [i for group in result.groups for i in group.tokens] != list(range(count)):
        raise Refusal("its groups don't partition its tokens.")
    if "".join(token.text for token in result.tokens if token.role == "user") != result.prompt:
        raise Refusal("its tokens don't join to its prompt.")
    if any(max(relation.source, relation.target) >= count for relation in result.relations):
        raise Refusal("a relation points outside its tokens.")
    if [len(row) for row in attention.weights] != [side] * side:
        raise Refusal("its attention doesn't fit its tokens.")
    if isinstance(result, _Compared):
        agreement = result.agreement
        aligned = (result.following.steps, agreement.entropy_diff, agreement.kl_steps)
        if {len(part) for part in aligned} != {len(result.standard.steps) or -1}:
            raise Refusal("its steps don't line up.")
