"""Turns a file of prompts into text, in whatever encoding it was saved."""

import chardet

from wordfold.base.errors import Refusal, quote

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
    "big5": "Traditional Chinese",
    "mac-roman": "Western, older Macs",
    "cp850": "Western, MS-DOS",
    "cp866": "Cyrillic, MS-DOS",
    "koi8-r": "Cyrillic, Unix",
}
_DOS_END_OF_FILE = "\x1a"


def guess_encoding(data: bytes) -> str:
    # With rarer encodings among the candidates, a short file is often taken for one of those.
    guess = chardet.detect(data, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(data))
    return guess["encoding"] or "utf-8"


def decode(data: bytes, name: str, encoding: str) -> str:
    """Every line ends with a line feed alone."""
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
