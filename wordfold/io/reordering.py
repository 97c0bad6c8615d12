"""Puts results back in order, without holding many of them in memory."""

import json
from collections.abc import Iterable, Iterator, Mapping
from os import SEEK_END
from tempfile import SpooledTemporaryFile
from typing import TypeVar

from wordfold.io.storage import as_line

T = TypeVar("T", bound=Mapping[str, object])
_MOST_IN_MEMORY = 200_000_000  # bytes, beyond which early results wait in a temporary file


def reordered(results: Iterable[T | None], places: Iterator[int]) -> Iterator[T | None]:
    """Yields results by their `places`, from 0 up. None, which means no news, passes at once.

    Each result must be made of JSON's types.
    """
    offsets: dict[int, int] = {}  # in the file, of those that came early
    due = 0
    with SpooledTemporaryFile(_MOST_IN_MEMORY) as file:
        for result in results:
            if result is None:
                yield None
            elif (place := next(places)) > due:
                offsets[place] = file.seek(0, SEEK_END)
                file.write(as_line(result))
            else:
                yield result
                due += 1
            while due in offsets:
                file.seek(offsets.pop(due))
                yield json.loads(file.readline())
                due += 1
