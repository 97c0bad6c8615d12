"""Short digests that name stored work. Files on disk hold them, so they must never change."""

import hashlib

_DIGITS = 16


def short_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:_DIGITS]
