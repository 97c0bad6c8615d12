"""Three machine instructions that numba has no word for. Only compiled code can call them."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_BYTES, _FLAG = ir.IntType(8).as_pointer(), ir.IntType(32)
_TO_READ, _KEEP_CLOSE, _IS_DATA = _FLAG(0), _FLAG(3), _FLAG(1)  # LLVM's flags for a prefetch


def _pointer_to(_: Any, address: Any) -> Any:
    """An address as `numba.carray` takes it."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], _BYTES)

    return types.voidptr(types.int64), emit


def _take_a_number(_: Any, address: Any) -> Any:
    """Adds one to the int64 there, and gives its old value. No two threads get the same."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        counter = builder.inttoptr(arguments[0], ir.IntType(64).as_pointer())
        return builder.atomic_rmw("add", counter, ir.IntType(64)(1), "monotonic")

    return types.int64(types.int64), emit


def _prefetch(_: Any, address: Any) -> Any:
    """Starts fetching a line of memory. Any address is harmless."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [_BYTES, _FLAG, _FLAG, _FLAG])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        line = builder.inttoptr(arguments[0], _BYTES)
        builder.call(function, [line, _TO_READ, _KEEP_CLOSE, _IS_DATA])

    return types.void(types.int64), emit


pointer_to, take_a_number, prefetch = map(intrinsic, (_pointer_to, _take_a_number, _prefetch))
