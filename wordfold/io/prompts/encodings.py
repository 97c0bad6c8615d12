"""Turns a file of prompts into text, in whatever encoding it was saved."""

import codecs
import re

import chardet

from wordfold.schema.errors import Refusal, quote

# What spreadsheets and editors save, and so what the page offers.
ENCODINGS = {
    "utf-8": "Unicode",
    "utf-16": "Unicode Text",
    "cp1252": "Western European",
    "cp1250": "Central European",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp1257": "Baltic",
    "cp1258": "Vietnamese",
    "cp874": "Thai",
    "cp932": "Japanese",
    "cp949": "Korean",
    "gb18030": "Simplified Chinese",
    "big5hkscs": "Traditional Chinese",
    "mac-roman": "Western, older Macs",
    "cp850": "Western, MS-DOS",
    "cp866": "Cyrillic, MS-DOS",
    "koi8-r": "Cyrillic, Unix",
}
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32")
_UNMARKED_UNICODE = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
# Given any other candidate, chardet misreads some Western files that have few words or accents.
_CANDIDATES = (*_UNICODE, *_UNMARKED_UNICODE, "cp1252")
_WORD_BEYOND_ASCII = re.compile(r"\w{0,20}[^\x00-\x7f]\w{0,20}")
_DOS_END_OF_FILE = "\x1a"


def detect_encoding(data: bytes) -> str:
    """Returns the name of the file's encoding, as chardet detects it."""
    result = chardet.detect(
        data, max_bytes=len(data), include_encodings=_CANDIDATES, compat_names=False
    )
    return result["encoding"] or "utf-8"  # chardet names none if control characters abound


def decode(data: bytes, name: str, encoding: str) -> str:
    """Returns the file's text, without a byte-order mark and with "\\n" between its lines."""
    try:
        text = data.decode(encoding)
    except LookupError:
        raise Refusal(
            f"There is no encoding {quote(encoding)}. Some are: {', '.join(ENCODINGS)}."
        ) from None
    except ValueError:
        raise Refusal(
            f"{name} is not text in {encoding}. Choose another encoding, or save it as UTF-8."
        ) from None
    if "\0" in text:
        raise Refusal(f"{name} holds NUL bytes, so it is not text in {encoding}.")
    text = text.lstrip("\ufeff").removesuffix(_DOS_END_OF_FILE)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def encoding_note(text: str, encoding: str) -> str | None:
    """Shows a word of a file that isn't Unicode, so that its user can check the encoding."""
    if text.isascii() or codecs.lookup(encoding).name.startswith("utf"):
        return None
    word = next(_WORD_BEYOND_ASCII.finditer(text)).group()
    return (
        f"The file was read as {encoding}, which gives {quote(word)}. "
        "If that looks wrong, choose another encoding or save the file as UTF-8."
    )
