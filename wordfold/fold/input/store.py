"""An adapter on disk: a folder with adapter.safetensors and a versioned adapter.json."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import safetensors.torch
import torch
from torch import Tensor

from wordfold.fold.input.adapter import Adapter, Adapter2
from wordfold.fold.input.legacy import Adapter1
from wordfold.fold.input.scorer import Forecasts
from wordfold.hub.folders import PEFT_CONFIG, latest_run
from wordfold.hub.repository import Repository, is_meant_as_a_path
from wordfold.hub.updates import Contents, use_newest
from wordfold.io.console import Progress
from wordfold.io.parsing import check_format, decode_text, parse_json
from wordfold.io.storage import ASSETS, drafted, read_bytes, write_atomically, write_json
from wordfold.kernels import float16
from wordfold.model.loading import Model
from wordfold.schema import limits
from wordfold.schema.errors import Refusal, first_line
from wordfold.schema.result import ADAPTER_FORMAT

T = TypeVar("T")
CARD, WEIGHTS = "adapter.json", "adapter.safetensors"
SHIPPED = ASSETS / "adapters"
# Each format's class, and the sizes that its card must give.
_FORMATS: dict[int, tuple[Callable[..., Adapter], tuple[str, ...]]] = {
    1: (Adapter1, ("rank",)),
    2: (Adapter2, ("summary", "merged_rank", "reader_rank", "scorer")),
}
_LARGEST_SIZE = 1024
_DIGEST_DIGITS = 16
_FEWEST_AS_INT8 = 400_000  # numbers in a tensor; smaller ones are not worth the rounding


@dataclass(frozen=True)
class StoredAdapter:
    folder: Path
    digest: str
    module: Adapter


def save_adapter(folder: Path, adapter: Adapter2, model: Model, facts: dict[str, Any]) -> None:
    """The folder appears whole or not at all."""
    data = safetensors.torch.save(_shrunk(adapter))
    card = {
        "format": ADAPTER_FORMAT,
        "base_model": model.name,
        "base_revision": model.revision,
        "base_fingerprint": model.fingerprint,
        **adapter.sizes(),
        "forecasts": len(Forecasts._fields),
        "sha256": hashlib.sha256(data).hexdigest(),
    }
    with drafted(folder) as draft:
        write_atomically(draft / WEIGHTS, data)
        write_json(draft / CARD, card | facts)


def find_adapter(
    choice: str | None, model: Model, progress: Progress = lambda _: None
) -> StoredAdapter | None:
    """`choice` is a folder, a Hub name, "none", or None for the model's shipped adapter, if any."""
    if choice == "none":
        return None
    if choice is not None:
        return _use_adapter(choice, lambda folder: _load(folder, model), progress)
    for card in sorted(SHIPPED.glob(f"*/{CARD}")):
        if read_card(card.parent)["base_fingerprint"] == model.fingerprint:
            return _load(card.parent, model)
    return None


def adapter_folder(choice: str, progress: Progress) -> Path:
    """Returns the adapter's folder, which is fetched if need be, and checked."""

    def checked(folder: Path) -> Path:
        _read_weights(folder, read_card(folder))
        return folder

    return _use_adapter(choice, checked, progress)


def read_card(folder: Path) -> dict[str, Any]:
    what = f"The adapter {folder}"
    card = parse_json(decode_text(read_bytes(folder / CARD, limits.RESULT_BYTES), what), what)
    check_format(card, ADAPTER_FORMAT, what)
    kinds: dict[str, type] = {"base_model": str, "base_fingerprint": str, "sha256": str}
    kinds |= dict.fromkeys(_FORMATS[card["format"]][1], int)
    for key, kind in kinds.items():
        if type(card.get(key)) is not kind or (kind is int and not 0 < card[key] <= _LARGEST_SIZE):
            raise Refusal(f"{what} is damaged: {CARD} has no valid {key}.")
    if card["format"] == 2 and card.get("forecasts") != len(Forecasts._fields):
        raise Refusal(f"{what} has a scorer that no release writes. Train it again.")
    return dict(card)


def _is_a_hub_name(choice: str) -> bool:
    """As in owner/name. Where the first part is a folder here, a path was meant."""
    parts = Path(choice).parts
    return len(parts) == 2 and not is_meant_as_a_path(choice) and not Path(parts[0]).is_dir()


def _use_adapter(choice: str, use: Callable[[Path], T], progress: Progress) -> T:
    if not _is_a_hub_name(choice):
        return use(latest_run(Path(choice).expanduser(), _is_complete, CARD, "adapter"))

    def fetch(repository: Repository, files: list[str]) -> Path:
        if missing := [name for name in (CARD, WEIGHTS) if name not in files]:
            why = "it is a PEFT adapter" if PEFT_CONFIG in files else f"it has no {missing[0]}"
            raise Refusal(f"{choice} is not an adapter that `wordfold train` made: {why}.")
        return repository.download([CARD, WEIGHTS], progress)

    contents = Contents(essential=[CARD, WEIGHTS], helpful=[], is_whole=_is_complete)
    return use_newest(Repository("adapter", choice), contents, fetch, use, progress)


def _shrunk(adapter: Adapter2) -> dict[str, Tensor]:
    """Rounds to float16 where that holds a tensor, and the merge's large ones to int8 by row."""
    tensors: dict[str, Tensor] = {}
    for name, value in adapter.state_dict().items():
        if value.numel() >= _FEWEST_AS_INT8 and "scorer" not in name:
            scale = value.abs().amax(-1, keepdim=True).clamp_min(1e-12) / 127
            tensors |= {name: (value / scale).round().to(torch.int8), f"{name}.scale": scale}
        else:
            tensors[name] = value.half() if float16.is_in_range(value) else value
    return {name: value.cpu() for name, value in tensors.items()}


def _restore(adapter: Adapter, tensors: dict[str, Tensor]) -> None:
    """Scales the weights in place, since a second copy of them would be the peak of memory."""
    weights = {name: value for name, value in tensors.items() if not name.endswith(".scale")}
    adapter.load_state_dict(weights)
    for name, value in adapter.state_dict().items():
        value.mul_(tensors.get(f"{name}.scale", 1))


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
    build, sizes = _FORMATS[card["format"]]
    adapter = build(model.network.arch, **{name: card[name] for name in sizes})
    try:
        _restore(adapter, safetensors.torch.load(data))
    except Exception as error:
        raise Refusal(f"The adapter {folder} is damaged: {first_line(error)}") from error
    adapter.serve_on(model.network.kernel)
    return StoredAdapter(folder, card["sha256"][:_DIGEST_DIGITS], adapter)
