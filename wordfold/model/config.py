"""Reads a model's config, and refuses by name whatever the forward pass doesn't implement."""

import json
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from wordfold.base.errors import Refusal, first_line, quote
from wordfold.model import helper
from wordfold.model.architecture import Architecture, MemorySizes
from wordfold.model.family import FAMILIES
from wordfold.model.transformers_calls import complete_config

_WITH_MEMORY, _MEMORY_CONFIG = "llama_mac", "mac_module_config"
_USUAL_MEMORY = {"num_persistent": 16, "memory_size": 1024}


def read_config(folder: Path, name: str) -> Architecture:
    stated = _read_json(folder / "config.json", name)
    memory = _memory_sizes(stated, name)
    if memory:
        stated["model_type"] = "llama"
    if stated.get("model_type") not in FAMILIES:
        raise Refusal(
            f"Unsupported model {name}: its model_type is {stated.get('model_type')!r}, "
            f"and Wordfold runs {', '.join(sorted([*FAMILIES, _WITH_MEMORY]))}."
        )
    try:
        config = SimpleNamespace(**helper.call(complete_config, stated))
    except Exception as error:
        raise Refusal(f"The config of {name} is not valid: {first_line(error)}") from error
    family = FAMILIES[config.model_type].run
    is_quantised = stated.get("quantization_config")
    feature = "quantization_config" if is_quantised else family.unsupported(config)
    if feature:
        raise Refusal(f"Unsupported model {name}: Wordfold doesn't implement {feature}.")
    generation = folder / "generation_config.json"
    listed = [stated, _read_json(generation, name) if generation.exists() else {}]
    end_ids = frozenset(id_ for source in listed for id_ in _end_ids(source))
    return replace(family.architecture(config), end_ids=end_ids, memory=memory)


def _read_json(path: Path, name: str) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except FileNotFoundError:
        raise Refusal(f"The model {name} has no {path.name}.") from None
    except (ValueError, TypeError):
        raise Refusal(f"{path} is damaged: delete it and download the model again.") from None


def _end_ids(config: dict[str, Any]) -> list[int]:
    listed = config.get("eos_token_id")
    return [listed] if isinstance(listed, int) else listed or []


def _memory_sizes(stated: dict[str, Any], name: str) -> MemorySizes | None:
    kind, given = stated.get("model_type"), stated.get(_MEMORY_CONFIG)
    if kind != _WITH_MEMORY and (kind != "llama" or given is None):
        return None
    if not isinstance(given, dict | None):
        raise Refusal(f"The config of {name} is not valid: {_MEMORY_CONFIG} must be an object.")
    sizes = _USUAL_MEMORY | (given or {})
    for key, least in (("num_persistent", 0), ("memory_size", 1)):
        if type(sizes[key]) is not int or sizes[key] < least:
            raise Refusal(
                f"The config of {name} is not valid: {_MEMORY_CONFIG}.{key} must be a whole "
                f"number from {least}, not {quote(sizes[key])}."
            )
    return MemorySizes(sizes["num_persistent"], sizes["memory_size"])
