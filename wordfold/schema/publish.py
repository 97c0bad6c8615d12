"""Writes the result's JSON Schema from its type: `make schema`."""

from dataclasses import Field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from wordfold.base.formats import RESULT_FORMAT
from wordfold.base.registry import NAME
from wordfold.base.storage import write_json
from wordfold.schema.result import COMPARISON_FIELDS, ComparisonResult, GroupsResult
from wordfold.schema.settings import FIELDS

PUBLISHED = Path(__file__).with_name("result.schema.json")


def result_schema() -> dict[str, Any]:
    types = TypeAdapter(GroupsResult | ComparisonResult).json_schema()["$defs"]
    settings = {name: _setting_schema(spec) for name, spec in FIELDS.items()}
    types["Settings"] = {"title": "Settings", "type": "object", "properties": settings}
    for result in ("GroupsResult", "ComparisonResult", "PinnedRun"):
        types[result]["properties"]["settings"] = {"$ref": "#/$defs/Settings"}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"A Wordfold result, format {RESULT_FORMAT}",
        "$ref": "#/$defs/GroupsResult",
        "dependentSchemas": dict.fromkeys(COMPARISON_FIELDS, {"$ref": "#/$defs/ComparisonResult"}),
        "$defs": types,
    }


def _setting_schema(spec: Field[Any]) -> dict[str, Any]:
    kind: Any = spec.type
    schema = TypeAdapter(kind).json_schema() | {"description": spec.metadata["help"]}
    if "range" in spec.metadata:
        schema["minimum"], schema["maximum"] = spec.metadata["range"]
    if "choices" in spec.metadata:
        schema["pattern"] = f"^{NAME.pattern}$"  # not a list: users add their own
    if "options" in spec.metadata:
        schema["enum"] = list(spec.metadata["options"])
    return schema


if __name__ == "__main__":
    write_json(PUBLISHED, result_schema())
