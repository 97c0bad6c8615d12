"""A link's payload holds the whole request, so the server stores nothing."""

import base64
import json
import zlib
from typing import Any

from wordfold.base import limits
from wordfold.base.errors import Refusal
from wordfold.base.formats import LINK_FORMAT, check_format
from wordfold.base.untrusted import decode_text, parse_json
from wordfold.schema.conversation import Conversation
from wordfold.schema.settings import Settings, check_text


def make_link(prompt: object, settings: object, model: object = None) -> str:
    """Every setting is written out, so that a later change of defaults can't change a link."""
    stored = {"format": LINK_FORMAT, **_checked(prompt, settings, model)}
    text = json.dumps(stored, ensure_ascii=False)
    compressed = zlib.compress(text.encode(), zlib.Z_BEST_COMPRESSION)
    payload = base64.urlsafe_b64encode(compressed).decode().rstrip("=")
    if len(payload) > limits.LINK_CHARACTERS:
        raise Refusal("This prompt is too long for a link. Download the result instead.")
    return payload


def open_link(payload: object) -> dict[str, Any]:
    damaged = Refusal("The link is damaged or cut short. Ask for the whole link again.")
    if not isinstance(payload, str) or len(payload) > limits.LINK_CHARACTERS:
        raise damaged
    inflater = zlib.decompressobj()
    try:
        compressed = base64.urlsafe_b64decode(payload + "==")  # too much padding does no harm
        data = inflater.decompress(compressed, limits.REQUEST_BYTES)
    except (ValueError, zlib.error):
        raise damaged from None
    if not inflater.eof:
        raise damaged
    stored = parse_json(decode_text(data, "The link"), "The link")
    check_format(stored, LINK_FORMAT, "The link")
    return _checked(*map(stored.get, ("prompt", "settings", "model")))


def _checked(prompt: object, settings: object, model: object) -> dict[str, Any]:
    conversation = Conversation.parse(prompt)
    if isinstance(prompt, list):
        prompt = conversation.messages()  # the page knows neither parts nor other roles
    named = {} if model is None else {"model": check_text(model, "model's name")}
    return {"prompt": prompt, "settings": Settings.parse(settings).as_json(), **named}
