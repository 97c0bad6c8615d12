"""A comparison's times, and the most memory that the process held meanwhile."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from wordfold.decode.sequence import Answer
from wordfold.kernels.device import gpu_memory_mb, resident_mb
from wordfold.schema.result import Decoding, Timings

_PASSES_BETWEEN_MEMORY_READINGS = 8


class Timer:
    def __init__(self, device: str) -> None:
        self._device = device
        self._at = {"asked": time.perf_counter()}
        self._reused: list[str] = []
        self._grouping_s = 0.0
        self._document_s: float | None = None
        self._passes = 0
        self._peak_mb = 0.0
        self._peak_gpu_mb = 0.0

    def mark(self, moment: Literal["started", "prefilled", "decoded"]) -> None:
        self._at[moment] = time.perf_counter()
        self._read_memory()

    @contextmanager
    def folding(self) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._grouping_s = time.perf_counter() - start
        self._read_memory()

    def note_reused(self, *names: str) -> None:
        """Notes which of the reported times were not measured anew."""
        self._reused += names

    def note_document(self, seconds: float, was_kept: bool) -> None:
        """Notes how long it took to read what stands before the question."""
        self._document_s = seconds
        if was_kept:
            self.note_reused("document_prefill_s")

    def note_memory(self) -> None:
        self._passes += 1
        if self._passes % _PASSES_BETWEEN_MEMORY_READINGS == 0:
            self._read_memory()

    def timings(
        self, standard: Answer, grouped: Answer, written: int, prefix: int, counts: Decoding
    ) -> Timings:
        """`written` counts the tokens of the answers that were made anew."""
        at = self._at
        timings: Timings = {
            "queue_s": at["started"] - at["asked"],
            "grouping_s": self._grouping_s,
            "standard_prefill_s": standard.prefill_s,
            "grouped_prefill_s": grouped.prefill_s,
            "decode_s": at["decoded"] - at["prefilled"],
            "total_s": at["decoded"] - at["asked"],
            "tokens_per_s": written / (at["decoded"] - at["prefilled"]),
            "peak_memory_mb": self._peak_mb,
            "reused": self._reused,
            "shared_prefix_positions": prefix,
            "decoding": counts,
        }
        if self._document_s is not None:
            timings["document_prefill_s"] = self._document_s
        if self._device != "cpu":
            timings["peak_gpu_memory_mb"] = self._peak_gpu_mb
        return timings

    def _read_memory(self) -> None:
        self._peak_mb = max(self._peak_mb, resident_mb())
        self._peak_gpu_mb = max(self._peak_gpu_mb, gpu_memory_mb(self._device))
