"""How the loops are compiled, an exponential that vectorises, and three machine instructions.

numba keeps a file's machine code until that file changes, so after a change here, touch the others.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from wordfold.kernels.compiled.machine_code import FOLDER, checked_cache

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]
F = TypeVar("F", bound=Callable[..., Any])

_LOG2_E = np.float32(1 / math.log(2))
_LOWEST_POWER = np.float32(-126)  # of two, in float32
_EXPONENT_BIAS, _MANTISSA_BITS = np.int32(127), np.int32(23)
# Taylor's series of 2^x, highest term first. From -1/2 to 1/2 it is as exact as float32.
_SERIES = tuple(np.float32(math.log(2) ** n / math.factorial(n)) for n in range(7, -1, -1))

_BYTES, _FLAG = ir.IntType(8).as_pointer(), ir.IntType(32)
_TO_READ, _KEEP_CLOSE, _IS_DATA = _FLAG(0), _FLAG(3), _FLAG(1)  # LLVM's flags for a prefetch

# With fastmath, sums may be taken in any order, which lets them vectorise.
OPTIONS = {"cache": FOLDER is not None, "fastmath": True, "error_model": "numpy"}


def compiled(function: F) -> F:
    """For other compiled code to call."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(F, numba.njit(**options, **OPTIONS)(function))


def compiled_for(arguments: str) -> Callable[[F], F]:
    """For Python to call, with these types only. It is compiled as its file is imported."""
    decorator = numba.njit(f"({arguments},)", nogil=True, no_cfunc_wrapper=True, **OPTIONS)
    return checked_cache()(decorator)


@checked_cache()
def c_function(function: Callable[[int], None]) -> Callable[[int], None]:
    """Compiles a function of one address, for torch's threads to call without Python."""
    return cast(Callable[[int], None], numba.cfunc("void(int64)", **OPTIONS)(function).ctypes)


@compiled
def exp(x: np.float32) -> np.float32:
    """For x ≤ 0. The C library's would be called once for each number."""
    power = max(x * _LOG2_E, _LOWEST_POWER)
    whole = np.rint(power)
    series = np.float32(0)
    for term in _SERIES:
        series = series * (power - whole) + term
    return series * np.int32((np.int32(whole) + _EXPONENT_BIAS) << _MANTISSA_BITS).view(np.float32)


def _pointer_to(_: Any, address: Any) -> Any:
    """An address as `numba.carray` takes it."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], _BYTES)

    return types.voidptr(types.int64), emit


def _fetch_and_add(_: Any, address: Any) -> Any:
    """Adds one to the int64 there, and gives its old value. No two threads get the same."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        counter = builder.inttoptr(arguments[0], ir.IntType(64).as_pointer())
        return builder.atomic_rmw("add", counter, ir.IntType(64)(1), "monotonic")

    return types.int64(types.int64), emit


def emit_prefetch(builder: Any, address: Any) -> None:
    """Starts fetching a line of memory. Any address is harmless."""
    kind = ir.FunctionType(ir.VoidType(), [_BYTES, _FLAG, _FLAG, _FLAG])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [builder.inttoptr(address, _BYTES), _TO_READ, _KEEP_CLOSE, _IS_DATA])


def _prefetch(_: Any, address: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        emit_prefetch(builder, arguments[0])

    return types.void(types.int64), emit


pointer_to, fetch_and_add, prefetch = map(intrinsic, (_pointer_to, _fetch_and_add, _prefetch))
