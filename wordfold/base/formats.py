"""The versions of what users store. Every older one must keep opening."""

from typing import Any

from wordfold.base.errors import Refusal, quote

RESULT_FORMAT = 1
LINK_FORMAT = 1
ADAPTER_FORMAT = 2


def check_format(stored: Any, supported: int, what: str) -> None:
    version = stored.get("format") if isinstance(stored, dict) else None
    if type(version) is not int or version < 1:
        raise Refusal(f"{what} is not one of Wordfold's: it has no format number.")
    if version > supported:
        raise Refusal(
            f"{what} is in a newer format ({quote(version)}) than this Wordfold reads "
            f"({supported}). Update Wordfold."
        )
