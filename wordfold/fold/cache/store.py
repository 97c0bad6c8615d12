"""A forecaster on disk: one safetensors file, whose metadata has its model and a checksum."""

import hashlib
import json
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from wordfold.fold.cache.forecaster import Forecaster, Forecaster1, Forecaster2
from wordfold.io.parsing import check_format, parse_json
from wordfold.io.storage import ASSETS, read_bytes
from wordfold.schema import limits
from wordfold.schema.errors import Refusal
from wordfold.schema.result import FORECASTER_FORMAT

SHIPPED = ASSETS / "forecasters"
_CARD = "wordfold forecaster"  # the metadata's one key
_DIGEST_DIGITS = 16

Tensors = dict[str, Tensor]


def own_path(signature: str) -> Path:
    """Beside the Hub's own cache, so that HF_HOME moves it too."""
    from huggingface_hub import constants  # slow, and the input fold needs none of it

    return Path(constants.HF_ASSETS_CACHE, "wordfold", "forecasters", f"{signature}.safetensors")


def spare_path(signature: str) -> Path:
    """A first fit goes here if `own_path` holds a forecaster that lacks the document's forecast."""
    return own_path(f"{signature}-documents")


def serialize(forecaster: Forecaster2, model: str, signature: str, **facts: object) -> bytes:
    """Returns the bytes of a forecaster's file, and gives the forecaster its digest."""
    card = {"format": FORECASTER_FORMAT, "base_model": model, "base_signature": signature, **facts}
    tensors = {name: tensor.cpu() for name, tensor in forecaster.state_dict().items()}
    forecaster.digest = _digest(tensors, card)
    return _file(tensors, card | {"checksum": _checksum(tensors)})


def find(model: str, signature: str, fold: str) -> Forecaster | None:
    """Returns the one that was fitted here, or else the shipped one, if it serves this fold."""
    own = [path for path in (own_path(signature), spare_path(signature)) if path.exists()]
    shipped = sorted(SHIPPED.glob("*.safetensors"))
    for path in own + [each for each in shipped if read_card(each)["base_signature"] == signature]:
        if (forecaster := load(path, model, signature)).serves(fold):
            return forecaster
    return None


def read_card(path: Path) -> dict[str, Any]:
    what = f"The forecaster {path}"
    if not path.is_file():
        raise Refusal(f"{what} is not a file. `wordfold calibrate --out FILE` makes one.")
    try:
        with safe_open(path, "pt") as file:
            card = parse_json((file.metadata() or {}).get(_CARD, "{}"), what)
    except SafetensorError:
        raise _damaged(path) from None
    check_format(card, FORECASTER_FORMAT, what)
    if not all(isinstance(card.get(key), str) for key in ("base_model", "base_signature")):
        raise _damaged(path)
    return dict(card)


def load(path: Path, model: str, signature: str) -> Forecaster:
    card = read_card(path)
    if card["base_signature"] != signature:
        raise Refusal(
            f"The forecaster {path} was made for {card['base_model']}, "
            f"whose weights are not those of {model}."
        )
    data = read_bytes(path, limits.FILE_BYTES)
    try:
        tensors = safetensors.torch.load(data)
        forecaster = Forecaster1(tensors) if card["format"] == 1 else Forecaster2.holding(tensors)
    except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError):
        raise _damaged(path) from None
    checksum = card.pop("checksum", None)  # the first files of format 1 have none
    if checksum not in (None, _checksum(tensors)) or not forecaster.is_sound():
        raise _damaged(path)
    forecaster.digest = _digest(tensors, card)
    return forecaster.eval().requires_grad_(False)


def _file(tensors: Tensors, card: dict[str, Any]) -> bytes:
    return safetensors.torch.save(tensors, {_CARD: json.dumps(card)})


def _checksum(tensors: Tensors) -> str:
    numbers = (tensors[name].float().numpy().tobytes() for name in sorted(tensors))
    return hashlib.sha256(b"".join(numbers)).hexdigest()


def _digest(tensors: Tensors, card: dict[str, Any]) -> str:
    """Names a forecaster in results and logs. The card is given without its checksum."""
    return hashlib.sha256(_file(tensors, card)).hexdigest()[:_DIGEST_DIGITS]


def _damaged(path: Path) -> Refusal:
    return Refusal(f"The forecaster {path} is damaged. Delete it, and calibrate again.")
