"""Chooses the device and the kernel, and reads the memory in use."""

import ctypes
import math
import sys
import time
from contextlib import suppress
from functools import cache
from typing import Any

import psutil
import torch
from numpy.typing import NDArray

from wordfold.base.errors import Refusal, quote
from wordfold.model import cores, helper, kernels
from wordfold.model.kernels import Kernel

# A later kernel must win clearly, so that timing noise doesn't change the choice between starts.
_CLEAR_WIN = 0.85
_PROBE_OUTPUTS, _PROBE_INPUTS = 4096, 1024
_PROBE_PASSES = ((6, 48), (128, 3))  # rows, and how often a comparison has them: steps and chunks
_PROBE_TOLERANCE = 0.05  # of outputs whose size is about 1
_PROBE_REPEATS = 5


def choose_kernel(device: str, precision: str) -> Kernel:
    if precision not in ("auto", "float32"):
        raise Refusal(f"precision must be auto or float32, not {quote(precision)}.")
    device = _choose_device(device)
    cores.limit_threads()
    if precision == "float32":
        return kernels.plain(device)
    if device == "cpu":
        return _fastest_cpu_kernel()
    return kernels.plain(device, torch.float16 if device == "mps" else torch.bfloat16)


def send(array: NDArray[Any], device: str) -> torch.Tensor:
    """To a device, without waiting for the work that a GPU has queued."""
    return send_tensor(torch.from_numpy(array), device)


def send_tensor(tensor: torch.Tensor, device: str) -> torch.Tensor:
    if device.startswith("cuda"):
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def resident_mb() -> float:
    return psutil.Process().memory_info().rss / 1e6


def gpu_memory_mb(device: str) -> float:
    """On CUDA, the peak so far."""
    if device.startswith("cuda"):
        return torch.cuda.max_memory_allocated(device) / 1e6
    return torch.mps.driver_allocated_memory() / 1e6 if device == "mps" else 0.0


def release_free_memory() -> None:
    """glibc keeps freed caches for itself unless it is asked to hand them back."""
    if sys.platform == "linux":
        with suppress(AttributeError):
            ctypes.CDLL(None).malloc_trim(0)


def _choose_device(device: str) -> str:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    usable = [name for name, there in present.items() if there] + ["cpu"]
    if device == "auto":
        return usable[0]
    numbered = [f"cuda:{n}" for n in range(torch.cuda.device_count())]
    if device not in usable + numbered:
        raise Refusal(f"There is no device {quote(device)} here; use {' or '.join(usable)}.")
    return device


@cache
def _fastest_cpu_kernel() -> Kernel:
    """Packed weights halve the memory, so plain float32 is only for CPUs that can't run them."""
    helper.wait_until_idle()  # it would take a core from the timing
    best, best_seconds = kernels.plain(), math.inf
    for kernel in (kernels.FBGEMM, kernels.ONEDNN):
        seconds = probe(kernel)
        if seconds < _CLEAR_WIN * best_seconds:
            best, best_seconds = kernel, seconds
    return best


def probe(kernel: Kernel) -> float:
    """One matrix's time in a typical comparison; infinite if the kernel fails here or is wrong."""
    generator = torch.Generator().manual_seed(0)
    weight = torch.randn(_PROBE_OUTPUTS, _PROBE_INPUTS, generator=generator) / _PROBE_INPUTS**0.5
    seconds = 0.0
    try:
        linear = kernel.pack(weight, None)
        for rows, uses in _PROBE_PASSES:
            x = torch.randn(rows, _PROBE_INPUTS, generator=generator)
            if not torch.allclose(linear(x), x @ weight.T, atol=_PROBE_TOLERANCE):
                return math.inf
            seconds += uses * min(_seconds(linear, x) for _ in range(_PROBE_REPEATS))
    except (RuntimeError, AttributeError):
        return math.inf
    return seconds


def _seconds(linear: kernels.Linear, x: torch.Tensor) -> float:
    start = time.perf_counter()
    linear(x)
    return time.perf_counter() - start
