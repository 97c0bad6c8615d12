"""The reports of `wordfold eval` that ship with the adapters."""

import json
from functools import cache
from typing import Any

from wordfold.base.paths import ASSETS


@cache
def shipped_evaluations() -> list[dict[str, Any]]:
    return [json.loads(path.read_bytes()) for path in sorted(ASSETS.glob("evaluation/*.json"))]
