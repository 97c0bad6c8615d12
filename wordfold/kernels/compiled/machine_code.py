"""Guards numba's cache of machine code, which numba itself loads without checking.

A crash or a full disk can leave a file there empty or partly zeroed, and loading that raises,
aborts or runs wrong code. So only files whose checksums were noted after compiling are kept.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numba

from wordfold.io.storage import write_atomically
from wordfold.schema.errors import Unwritable

_CHECKSUMS = "machine-code.sha256"


def _find_folder() -> Path | None:
    """numba's cache is beside the source, or else in the user's cache. Both may be read-only."""
    try:
        return Path(numba.njit(cache=True)(_find_folder).stats.cache_path)
    except RuntimeError:
        return None


FOLDER = _find_folder()


@contextmanager
def checked_cache() -> Iterator[None]:
    """Deletes the cache's damaged files before the block compiles, and notes its new ones after."""
    if FOLDER is None:
        yield
        return
    noted: set[bytes] = set()
    with suppress(OSError):
        noted = set((FOLDER / _CHECKSUMS).read_bytes().split())
    for path, checksum in _checksums(FOLDER).items():
        if checksum not in noted:
            with suppress(OSError):  # another process may have been first
                path.unlink()
    yield
    present = set(_checksums(FOLDER).values())
    if not present <= noted:
        with suppress(Unwritable):  # then the next start compiles again
            write_atomically(FOLDER / _CHECKSUMS, b"\n".join(present))


def _checksums(folder: Path) -> dict[Path, bytes]:
    checksums = {}
    for path in folder.glob("*.nb[ci]"):  # numba's code and its indexes
        with suppress(OSError):  # another process may have deleted it
            digest = hashlib.sha256(path.name.encode() + path.read_bytes())
            checksums[path] = digest.hexdigest().encode()
    return checksums
