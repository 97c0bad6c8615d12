"""An adapter on disk: a folder with adapter.safetensors and a versioned adapter.json."""

import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch

from wordfold.base import limits
from wordfold.base.errors import Refusal, first_line
from wordfold.base.formats import ADAPTER_FORMAT, check_format
from wordfold.base.paths import ASSETS
from wordfold.base.runs import latest_run
from wordfold.base.storage import read_bytes, write_atomically, write_json
from wordfold.base.untrusted import decode_text, parse_json
from wordfold.merging.adapter1 import Adapter
from wordfold.model.model import Model

CARD, WEIGHTS = "adapter.json", "adapter.safetensors"
SHIPPED = ASSETS / "adapters"


@dataclass(frozen=True)
class StoredAdapter:
    folder: Path
    digest: str
    module: Adapter


def save_adapter(folder: Path, adapter: Adapter, model: Model, facts: dict[str, Any]) -> None:
    """The folder appears whole or not at all."""
    tensors = {name: value.half().cpu() for name, value in adapter.state_dict().items()}
    data = safetensors.torch.save(tensors)
    card = {
        "format": ADAPTER_FORMAT,
        "base_model": model.name,
        "base_revision": model.revision,
        "base_fingerprint": model.fingerprint,
        "rank": adapter.rank,
        "sha256": hashlib.sha256(data).hexdigest(),
    }
    draft = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(draft, ignore_errors=True)
    write_atomically(draft / WEIGHTS, data)
    write_json(draft / CARD, card | facts)
    draft.rename(folder)


def find_adapter(choice: str | None, model: Model) -> StoredAdapter | None:
    """`choice` is a folder, "none", or None for the shipped adapter if the model has one."""
    if choice == "none":
        return None
    if choice is not None:
        folder = latest_run(Path(choice).expanduser(), _is_complete, CARD, "adapter")
        return _load(folder, model)
    for card in sorted(SHIPPED.glob(f"*/{CARD}")):
        if read_card(card.parent)["base_fingerprint"] == model.fingerprint:
            return _load(card.parent, model)
    return None


def read_card(folder: Path) -> dict[str, Any]:
    what = f"The adapter {folder}"
    card = parse_json(decode_text(read_bytes(folder / CARD, limits.RESULT_BYTES), what), what)
    check_format(card, ADAPTER_FORMAT, what)
    kinds = {"base_model": str, "base_fingerprint": str, "sha256": str, "rank": int}
    for key, kind in kinds.items():
        if not isinstance(card.get(key), kind) or (kind is int and not 0 < card[key] <= 1024):
            raise Refusal(f"{what} is damaged: {CARD} has no valid {key}.")
    return dict(card)


def _read_weights(folder: Path, card: dict[str, Any]) -> bytes:
    data = read_bytes(folder / WEIGHTS, 20 * limits.FILE_BYTES)
    if hashlib.sha256(data).hexdigest() != card["sha256"]:
        raise Refusal(f"The adapter {folder} is damaged: {WEIGHTS} doesn't match its checksum.")
    return data


def _is_complete(folder: Path) -> bool:
    try:
        _read_weights(folder, read_card(folder))
    except Refusal:
        return False
    return True


def _load(folder: Path, model: Model) -> StoredAdapter:
    card = read_card(folder)
    if card["base_fingerprint"] != model.fingerprint:
        raise Refusal(
            f"The adapter {folder} was made for {card['base_model']}, "
            f"whose weights are not those of {model.name}."
        )
    data = _read_weights(folder, card)
    adapter = Adapter(model.network.arch, card["rank"])
    try:
        adapter.load_state_dict(safetensors.torch.load(data))
    except Exception as error:
        raise Refusal(f"The adapter {folder} is damaged: {first_line(error)}") from error
    adapter.requires_grad_(False).place(model.network.device)
    return StoredAdapter(folder, card["sha256"][:16], adapter)
