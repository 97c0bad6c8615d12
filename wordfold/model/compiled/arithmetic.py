"""How the loops are compiled, and an exponential that vectorises.

numba keeps a file's machine code until that file changes, so after a change here, touch the others.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]
F = TypeVar("F", bound=Callable[..., Any])

_LOG2_E = np.float32(1 / math.log(2))
_LOWEST_POWER = np.float32(-126)  # of two, in float32
_EXPONENT_BIAS, _MANTISSA_BITS = np.int32(127), np.int32(23)
# Taylor's series of 2^x, highest term first. From -1/2 to 1/2 it is as exact as float32.
_SERIES = tuple(np.float32(math.log(2) ** n / math.factorial(n)) for n in range(7, -1, -1))


def _can_keep_machine_code() -> bool:
    """numba keeps it beside the source, or else in the user's cache. Both may be read-only."""
    try:
        numba.njit(cache=True)(_can_keep_machine_code)
    except RuntimeError:
        return False
    return True


# With fastmath, sums may be taken in any order, which lets them vectorise.
OPTIONS = {"cache": _can_keep_machine_code(), "fastmath": True, "error_model": "numpy"}


def compiled(function: F) -> F:
    """For other compiled code to call."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(F, numba.njit(**options, **OPTIONS)(function))


def compiled_for(arguments: str) -> Callable[[F], F]:
    """For Python to call, with these types only. It is compiled as its file is imported."""
    return numba.njit(f"({arguments},)", nogil=True, no_cfunc_wrapper=True, **OPTIONS)


@compiled
def exp(x: np.float32) -> np.float32:
    """For x ≤ 0. The C library's would be called once for each number."""
    power = max(x * _LOG2_E, _LOWEST_POWER)
    whole = np.rint(power)
    series = np.float32(0)
    for term in _SERIES:
        series = series * (power - whole) + term
    return series * np.int32((np.int32(whole) + _EXPONENT_BIAS) << _MANTISSA_BITS).view(np.float32)
