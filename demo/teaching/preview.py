"""What a link to Wordfold shows in a chat or a feed: its name, a sentence and a picture."""

import html
import re

from wordfold.io.storage import ASSETS
from wordfold.schema.errors import Refusal, quote

TITLE = "Wordfold"
DESCRIPTION = (
    "Fold a language model's memory of a text to a fraction of its size, "
    "and see what it still knows."
)
PICTURE = ASSETS / "preview.png"
PICTURE_ALT = "Wordfold's page: a text, and a model's answers before and after folding"
_PICTURE_SIZE = (1200, 630)
_WEB_ADDRESS = re.compile(r"https?://[^\s/?#]+[^\s?#]*")
_SPACE_PAGE = re.compile(r"https://huggingface\.co/spaces/[\w.-]+/[\w.-]+/?")


def preview_tags(picture_url: str) -> str:
    """Returns the Open Graph tags for a page's head. X reads them too, once it is told the card."""
    width, height = _PICTURE_SIZE
    properties = {
        "og:type": "website",
        "og:title": TITLE,
        "og:description": DESCRIPTION,
        "og:image": picture_url,
        "og:image:width": str(width),
        "og:image:height": str(height),
        "og:image:alt": PICTURE_ALT,
    }
    names = {"description": DESCRIPTION, "twitter:card": "summary_large_image"}
    return _meta_tags("property", properties) + _meta_tags("name", names)


def _meta_tags(attribute: str, contents: dict[str, str]) -> str:
    return "".join(
        f'<meta {attribute}="{key}" content="{html.escape(content)}">'
        for key, content in contents.items()
    )


def is_space(url: str) -> bool:
    """Says whether the address is that of a Space's page on the Hub."""
    return _SPACE_PAGE.fullmatch(url) is not None


def published_file(url: str, path: str) -> str:
    """Returns the address of a file, once its folder is published as the Space or site at `url`."""
    if not _WEB_ADDRESS.fullmatch(url):
        raise Refusal(f"--url must be an address such as https://example.org/, not {quote(url)}.")
    folder = url.removesuffix("index.html").rstrip("/")
    return f"{folder}/resolve/main/{path}" if is_space(url) else f"{folder}/{path}"


def space_card(fields: str, picture: str, url: str | None) -> str:
    """Returns a Space's README, given its own lines of front matter and its picture's path.

    The Hub takes a thumbnail only as a whole address, so there is none without `url`.
    """
    thumbnail = f"thumbnail: {published_file(url, picture)}\n" if url else ""
    return (
        f"---\ntitle: {TITLE}\n{fields}{thumbnail}---\n\n"
        f"# {TITLE}\n\n{DESCRIPTION}\n\n![{PICTURE_ALT}]({picture})\n"
    )
