"""The arithmetic that a model runs on: its matrix products, and the row-wise work between them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from importlib import import_module
from types import ModuleType

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from wordfold.kernels import float16
from wordfold.kernels.threads import can_use_torchs_threads, on_torchs_threads

Rotation = tuple[Tensor, Tensor]  # cosines and signed sines, each [positions, 1, head_dim]

Linear = Callable[[Tensor], Tensor]  # [rows, inputs] -> [rows, outputs]
_GPU_ROWS_PER_PASS = 64
_CHECKED_WIDTH = 64
_CHECK_TOLERANCE = 0.05  # of outputs whose size is about 1
_TASKS_PER_THREAD = 4  # so that one that is held up keeps no other waiting
_INSTRUCTIONS = torch.backends.cpu.get_cpu_capability()
_USUAL_ROWS = 32  # a hint, by which oneDNN lays the weights out


class Rowwise:
    """For any device, and with gradients."""

    def rms_norm(self, x: Tensor, weight: Tensor, eps: float) -> Tensor:
        if not x.is_cpu:
            return F.rms_norm(x, x.shape[-1:], weight, eps)
        # torch has no fused form for the CPU, and this takes half the operations of its own.
        width, length = x.shape[-1], torch.linalg.vector_norm(x, dim=-1, keepdim=True)
        mean_square = torch.addcmul(torch.tensor(eps), length, length, value=1 / width)  # plus eps
        return x * mean_square.rsqrt_() * weight

    def rotated(self, qk: Tensor, heads: int, rotation: Rotation) -> tuple[Tensor, Tensor]:
        """The queries, which are the first `heads` of [positions, heads, head_dim], and keys."""
        (cos, sin), swapped_halves = rotation, qk.roll(qk.shape[-1] // 2, -1)
        qk = torch.addcmul(qk * cos, swapped_halves, sin)
        return qk[:, :heads], qk[:, heads:]

    def gated(self, both: Tensor) -> Tensor:
        gate, up = both.chunk(2, -1)
        return F.silu(gate) * up


class CompiledRowwise(Rowwise):
    """Each product pushes torch's code out of the CPU's caches, so one small call beats several."""

    @cached_property
    def _loops(self) -> ModuleType:
        return import_module("wordfold.kernels.compiled.rows")

    def rms_norm(self, x: Tensor, weight: Tensor, eps: float) -> Tensor:
        return torch.from_numpy(self._loops.rms_norm(x.contiguous().numpy(), weight.numpy(), eps))

    def rotated(self, qk: Tensor, heads: int, rotation: Rotation) -> tuple[Tensor, Tensor]:
        cos, sin = rotation
        q, k = self._loops.rotated(qk.numpy().copy(), heads, cos.numpy(), sin.numpy())
        return torch.from_numpy(q), torch.from_numpy(k)

    def gated(self, both: Tensor) -> Tensor:
        return torch.from_numpy(self._loops.gated(both.numpy()))


@dataclass(frozen=True)
class Kernel:
    name: str
    pack: Callable[[Tensor, Tensor | None], Linear]  # a weight [outputs, inputs], and a bias
    weight_bytes: int
    device: str = "cpu"
    product_dtype: torch.dtype = torch.float32  # that an adapter should compute in too
    cache_dtype: torch.dtype = torch.float32
    rows_per_pass: int = 7  # an estimate: so many more rows double the time of a one-row pass
    rowwise: Rowwise = Rowwise()


def plain(device: str = "cpu", dtype: torch.dtype = torch.float32) -> Kernel:
    def pack(weight: Tensor, bias: Tensor | None) -> Linear:
        weight = weight.to(dtype).to(device)
        bias = None if bias is None else bias.to(dtype).to(device)
        return lambda x: F.linear(x.to(dtype), weight, bias).float()

    kernel = Kernel(str(dtype).removeprefix("torch."), pack, dtype.itemsize, device, dtype)
    if device == "cpu":
        return kernel
    return replace(kernel, cache_dtype=dtype, rows_per_pass=_GPU_ROWS_PER_PASS)


@cache
def works(kernel: Kernel) -> bool:
    """Whether this CPU runs the kernel, and gets the right product."""
    generator = torch.Generator().manual_seed(0)
    weight, x = torch.randn(2, _CHECKED_WIDTH, _CHECKED_WIDTH, generator=generator)
    weight /= _CHECKED_WIDTH**0.5
    try:
        return torch.allclose(kernel.pack(weight, None)(x), x @ weight.T, atol=_CHECK_TOLERANCE)
    except (RuntimeError, AttributeError):
        return False


def half_weights(device: str) -> Kernel:
    """float32 arithmetic in half the memory: a matrix is widened only while it is used."""

    def pack(weight: Tensor, bias: Tensor | None) -> Linear:
        is_held = float16.is_in_range(weight) and not float16.loses_a_channel(weight)
        weight = weight.to(torch.float16 if is_held else torch.float32).to(device)
        bias = None if bias is None else bias.float().to(device)
        return lambda x: F.linear(x, weight.float(), bias)

    return replace(plain(device), name="float32, from float16 weights", pack=pack, weight_bytes=2)


def _pack_panels(weight: Tensor, bias: Tensor | None) -> Linear:
    from wordfold.kernels.compiled.products import PANEL, multiply

    if float16.loses_a_channel(weight):
        return plain().pack(weight, bias)
    outputs, inputs = weight.shape
    whole = F.pad(weight.half(), (0, 0, 0, -outputs % PANEL))
    panels = whole.view(-1, PANEL, inputs).transpose(1, 2).contiguous()
    count, bias = len(panels), None if bias is None else bias.float()

    def product(x: Tensor) -> Tensor:
        rows, width = x.shape
        if width != inputs or x.dtype != torch.float32:  # compiled code checks nothing
            raise TypeError(f"The product takes {inputs} float32 numbers a row.")
        x, out = x.contiguous(), x.new_empty(rows, count * PANEL)
        tasks = _TASKS_PER_THREAD * torch.get_num_threads()
        addresses = x.data_ptr(), panels.data_ptr(), out.data_ptr()
        call = np.array([0, tasks, *addresses, rows, inputs, count], np.int64)
        on_torchs_threads(multiply, call.ctypes.data)
        if outputs % PANEL:
            out = out[:, :outputs].contiguous()
        return out if bias is None else out.add_(bias)

    return product


def has_panels() -> bool:
    return _INSTRUCTIONS in ("AVX2", "AVX512") and can_use_torchs_threads()


def _pack_fbgemm(weight: Tensor, bias: Tensor | None) -> Linear:
    if float16.loses_a_channel(weight):
        return plain().pack(weight, bias)
    ops = torch.ops.quantized
    bias = None if bias is None else bias.float()
    packed = ops.linear_prepack_fp16(weight.float().contiguous(), bias)
    multiply = ops.linear_dynamic_fp16.default
    return lambda x: multiply(x, packed)


def pack_onednn(weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> Linear:
    ops = torch.ops.mkldnn
    packed = ops._reorder_linear_weight(weight.to(dtype).contiguous(), _USUAL_ROWS)
    bias = None if bias is None else bias.to(dtype)
    return lambda x: ops._linear_pointwise(x.to(dtype), packed, bias, "none", [], "").float()


# These two store float16 and compute in float32, so rows never disturb each other.
PANELS = Kernel(
    "float16, packed in panels",
    _pack_panels,
    2,
    rows_per_pass=16 if _INSTRUCTIONS == "AVX512" else 7,
    rowwise=CompiledRowwise(),
)
FBGEMM = Kernel("float16, packed for FBGEMM", _pack_fbgemm, 2, rowwise=CompiledRowwise())
ONEDNN = Kernel(
    "bfloat16, packed for oneDNN",
    partial(pack_onednn, dtype=torch.bfloat16),
    2,
    rows_per_pass=14,
    rowwise=CompiledRowwise(),
)


def suited_to(matrices: Iterable[Tensor], kernel: Kernel) -> Kernel:
    """Gives float32 in place of a packed float16 kernel if a matrix is beyond float16's range.

    That goes for the whole model, since weights of such sizes magnify the others' rounding.
    """
    if kernel in (PANELS, FBGEMM) and not all(map(float16.is_in_range, matrices)):
        return plain()
    return kernel
