"""Wordfold from Python. torch and Plotly are imported only when they are needed."""

import os
from pathlib import Path
from typing import Any

from wordfold.base import limits
from wordfold.base.console import ProgressLine
from wordfold.base.storage import read_bytes, write_json
from wordfold.files.results import open_result
from wordfold.schema.options import DEFAULT_MODEL, ModelOptions

Prompt = str | list[dict[str, str]]


class Result(dict[str, Any]):
    """A result as a plain dictionary, which also draws itself in a notebook."""

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Result":
        return cls(open_result(read_bytes(Path(path), limits.RESULT_BYTES), Path(path).name))

    def save(self, path: str | os.PathLike[str]) -> None:
        write_json(Path(path), self, indent=None)

    def _repr_html_(self) -> str:
        from wordfold.report.export import notebook_html

        return notebook_html(self)


class Wordfold:
    """A loaded model. Several threads may call it at once, and then share its batches."""

    def __init__(self, model: str = DEFAULT_MODEL, **options: str) -> None:
        """`options` are adapter, checkpoint, device and precision, as on the command line."""
        from wordfold.compare.service import Service, load_folding

        self._service = Service(load_folding(ModelOptions(model, **options), ProgressLine()))

    def compare(self, prompt: Prompt, **settings: Any) -> Result:
        return Result(self._service.compare(prompt, settings).result())

    def groups(self, prompt: Prompt, **settings: Any) -> Result:
        return Result(self._service.groups(prompt, settings).result())
