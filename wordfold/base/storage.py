"""Bounded reads and atomic writes."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from wordfold.base.errors import Refusal


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            too_large = os.fstat(file.fileno()).st_size > limit
            data = b"" if too_large else file.read(limit + 1)  # a pipe states no size
    except OSError as error:
        raise Refusal(f"Can't read {path}: {error.strerror}.") from None
    if too_large or len(data) > limit:
        raise Refusal(f"{path.name} is larger than the limit of {limit // 10**6} MB.")
    return data


def write_atomically(path: Path, data: bytes | str | Iterator[bytes]) -> None:
    """A reader, or a run after a kill, sees the old file or the new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.partial")
    with draft.open("wb") as file:
        data = data.encode() if isinstance(data, str) else data
        file.writelines([data] if isinstance(data, bytes) else data)
        file.flush()
        os.fsync(file.fileno())
    try:
        draft.replace(path)
    except PermissionError:
        draft.unlink()
        raise unwritable(path) from None


def unwritable(path: Path) -> Refusal:
    """Windows refuses a file that is open elsewhere, as a summary in Excel is."""
    return Refusal(
        f"Can't write {path}: it is open in another program, or protected. "
        "Close it, and run the same command again."
    )


def write_json(path: Path, value: Any, indent: int | None = 1) -> None:
    write_atomically(path, json.dumps(value, indent=indent, ensure_ascii=False) + "\n")
