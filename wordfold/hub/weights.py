"""Reads named tensors from a model's folder, one at a time, checking each against the config."""

import copy
import hashlib
import json
import math
from collections.abc import Iterable, Iterator
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open

from wordfold.schema.errors import Refusal

# Forecasters store the signature, so these can never change.
_SAMPLED_NUMBERS, _SIGNATURE_DIGITS = 1024, 16


def sample_of(tensor: torch.Tensor) -> bytes:
    """Some of its numbers, rounded to bfloat16 so that a model may be loaded in that too."""
    numbers = tensor.detach().flatten()
    some = numbers[:: len(numbers) // _SAMPLED_NUMBERS | 1].to("cpu", torch.bfloat16)
    return some.float().numpy().tobytes()


def signature(samples: Iterable[bytes]) -> str:
    """Of every tensor, whatever their names and order, and however often a tied one is stored."""
    return hashlib.sha256(b"".join(sorted(set(samples)))).hexdigest()[:_SIGNATURE_DIGITS]


class Weights:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._shapes: dict[str, tuple[int, ...]] = {}
        self.samples: dict[str, bytes] = {}  # of the tensors that have been read
        self._prefix = ""
        self._file_of: dict[str, Path] = {}
        self._unpickled: dict[str, torch.Tensor] = {}
        files = self.files_in(folder)
        if not files:
            raise Refusal(f"{folder} holds neither model.safetensors nor pytorch_model.bin.")
        for path in files:
            shapes = self._shapes_in(path)
            self._shapes |= shapes
            self._file_of |= dict.fromkeys(shapes, path)

    @staticmethod
    def files_in(folder: Path) -> list[Path]:
        for single in ("model.safetensors", "pytorch_model.bin"):
            index = folder / f"{single}.index.json"
            if (folder / single).exists():
                return [folder / single]
            if index.exists():
                try:
                    shards = set(json.loads(index.read_bytes())["weight_map"].values())
                except (ValueError, KeyError, TypeError, AttributeError):
                    raise _damaged(index) from None
                return [folder / shard for shard in sorted(shards)]
        return []

    def within(self, prefix: str) -> "Weights":
        """The same tensors, named without `prefix`. What is read there counts as read here."""
        part = copy.copy(self)
        part._prefix += prefix
        return part

    def __contains__(self, name: str) -> bool:
        return self._prefix + name in self._file_of

    def names(self) -> list[str]:
        return list(self._file_of)

    def read(self, name: str, *shape: int) -> torch.Tensor:
        name = self._prefix + name
        if name not in self._file_of:
            raise Refusal(f"The tensor {name} is missing from {self.folder}.")
        tensor = self._stored(name)
        if name not in self._unpickled:
            tensor = tensor.clone()  # which lets go of the file
        if tensor.shape != shape:
            raise Refusal(
                f"The tensor {name} in {self.folder} has shape {list(tensor.shape)}; "
                f"the config implies {list(shape)}."
            )
        self.samples[name] = sample_of(tensor)
        return tensor

    def read_unchecked(self, name: str) -> torch.Tensor:
        return self.read(name, *self._shapes.get(self._prefix + name, ()))

    def matrices(self) -> Iterator[torch.Tensor]:
        """Yields every matrix for a look, without copying it or counting it as read."""
        for name, shape in self._shapes.items():
            if name.startswith(self._prefix) and len(shape) == 2:
                yield self._stored(name)

    def refuse_unread(self, needless: tuple[str, ...]) -> None:
        """`needless` are the endings of names that may stay unread."""
        for name in self._file_of:
            if name not in self.samples and not name.endswith(needless):
                raise Refusal(f"Unexpected tensor {name} in {self.folder}.")

    def parameters(self, tied_head: bool, needless: tuple[str, ...]) -> int:
        tied = f"{self._prefix}lm_head.weight" if tied_head else None
        return sum(
            math.prod(shape)
            for name, shape in self._shapes.items()
            if name.startswith(self._prefix) and name != tied and not name.endswith(needless)
        )

    def _stored(self, name: str) -> torch.Tensor:
        if name in self._unpickled:
            return self._unpickled[name].detach()
        # Opened for each tensor: a file that stays mapped doubles the peak memory.
        with safe_open(self._file_of[name], "pt") as file:
            return torch.as_tensor(file.get_tensor(name))

    def _shapes_in(self, path: Path) -> dict[str, tuple[int, ...]]:
        if path.suffix != ".bin":
            try:
                with safe_open(path, "pt") as file:
                    names = file.keys()
                    return {name: tuple(file.get_slice(name).get_shape()) for name in names}
            except (SafetensorError, OSError):
                raise _damaged(path) from None
        try:
            tensors = dict(torch.load(path, map_location="cpu", weights_only=True))
        except Exception as error:
            raise Refusal(
                f"{path} can't be loaded as weights only: it is damaged or holds code. "
                "Save the model's state dict again, best as safetensors."
            ) from error
        for name, value in tensors.items():
            if not isinstance(value, torch.Tensor):
                raise Refusal(f"Unexpected entry {name} in {path}: it is not a tensor.")
        self._unpickled |= tensors
        return {name: tuple(tensor.shape) for name, tensor in tensors.items()}


def _damaged(path: Path) -> Refusal:
    real = path.resolve()
    return Refusal(
        f"{path.name} is missing, damaged or half downloaded: delete {real} and "
        "download the model again."
    )
