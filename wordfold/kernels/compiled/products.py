"""Matrix products of float32 rows with float16 weights, summed in float32.

The weights lie in panels of two vectors' width, [panels, inputs, PANEL], so a thread reads one
unbroken stream and can ask for it well ahead. A row's sums never depend on the other rows.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from wordfold.kernels.compiled.intrinsics import (
    c_function,
    emit_prefetch,
    fetch_and_add,
    pointer_to,
)

# Of the CPU that numba compiles for, which its settings can make a plainer one than this.
_FEATURES = cpu_target.target_context.codegen().magic_tuple()[-1].split(",")
_HAS_WIDE_VECTORS = "+avx512f" in _FEATURES
_READS_FLOAT16 = "+f16c" in _FEATURES and "-avx" not in _FEATURES
# A vector's floats, and the rows whose sums fit in the registers.
_LANES, _MOST_ROWS = (16, 12) if _HAS_WIDE_VECTORS else (8, 6)
PANEL = 2 * _LANES
_BYTES_AHEAD = 4096

# In this order. Tensors are given by their addresses, and are contiguous.
_FIELDS = "tasks_taken", "tasks", "x", "weights", "out", "rows", "inputs", "panels"
CALL = np.dtype([(name, np.int64) for name in _FIELDS])
_FLOAT, _INT = ir.FloatType(), ir.IntType(64)
_FLOATS, _HALVES = ir.VectorType(_FLOAT, _LANES), ir.VectorType(ir.HalfType(), _LANES)
_SHORTS, _WORDS = ir.VectorType(ir.IntType(16), _LANES), ir.VectorType(ir.IntType(32), _LANES)


def _emit_widening(builder: Any, halves: Any) -> Any:
    """Turns finite float16 numbers into float32.

    Without the instruction, LLVM would call a library that numba doesn't link, and abort.
    """
    if _READS_FLOAT16:
        return builder.fpext(halves, _FLOATS)
    bits = builder.zext(builder.bitcast(halves, _SHORTS), _WORDS)
    sign = builder.shl(builder.and_(bits, _WORDS(0x8000)), _WORDS(16))
    size = builder.and_(bits, _WORDS(0x7FFF))
    # float32 has 13 more bits of mantissa, and its exponent's bias is 112 higher.
    normal = builder.add(builder.shl(size, _WORDS(13)), _WORDS(112 << 23))
    subnormal = builder.fmul(builder.sitofp(size, _FLOATS), _FLOATS(2.0**-24))
    is_normal = builder.icmp_signed(">=", size, _WORDS(0x400))
    unsigned = builder.select(is_normal, normal, builder.bitcast(subnormal, _WORDS))
    return builder.bitcast(builder.or_(sign, unsigned), _FLOATS)


def _emit_tile(builder: Any, rows: int, arguments: Any) -> None:
    x, panel, out, inputs, outputs, ahead = arguments

    def at(address: Any, offset: Any, kind: Any) -> Any:
        return builder.inttoptr(builder.add(address, offset), kind.as_pointer())

    def row_of(address: Any, row: int, width: Any) -> Any:
        return builder.add(address, builder.mul(width, _INT(4 * row)))

    signature = ir.FunctionType(_FLOATS, [_FLOATS] * 3)
    fma = cgutils.get_or_insert_function(builder.module, signature, f"llvm.fmuladd.v{_LANES}f32")
    sums = [[cgutils.alloca_once_value(builder, _FLOATS(None)) for _ in "lr"] for _ in range(rows)]
    starts, first_lane = [row_of(x, row, inputs) for row in range(rows)], ir.IntType(32)(0)
    with cgutils.for_range(builder, inputs) as loop:
        line = builder.add(panel, builder.mul(loop.index, _INT(2 * PANEL)))
        emit_prefetch(builder, builder.add(line, ahead))
        halves = (builder.load(at(line, _INT(PANEL * side), _HALVES), align=2) for side in (0, 1))
        weights = [_emit_widening(builder, half) for half in halves]
        for start, own in zip(starts, sums, strict=True):
            value = builder.load(at(start, builder.mul(loop.index, _INT(4)), _FLOAT))
            value = builder.insert_element(_FLOATS(None), value, first_lane)
            value = builder.shuffle_vector(value, value, _WORDS(None))
            for weight, total in zip(weights, own, strict=True):
                builder.store(builder.call(fma, [value, weight, builder.load(total)]), total)
    for row, own in enumerate(sums):
        for side, total in enumerate(own):
            target = at(row_of(out, row, outputs), _INT(4 * _LANES * side), _FLOATS)
            builder.store(builder.load(total), target, align=4)


def _tile_of(
    _: Any, rows: Any, x: Any, panel: Any, out: Any, inputs: Any, outputs: Any, ahead: Any
) -> Any:
    """Up to _MOST_ROWS rows by one panel. Each number of rows gets its own loop."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        for count in range(1, _MOST_ROWS + 1):
            with builder.if_then(builder.icmp_signed("==", arguments[0], _INT(count))):
                _emit_tile(builder, count, arguments[1:])

    return types.void(*[types.int64] * 7), emit


_tile = intrinsic(_tile_of)


def _multiply(address: int) -> None:
    """Each thread that calls it takes tasks, a run of panels each, until none is left."""
    call = numba.carray(pointer_to(address), 1, CALL)[0]
    rows, inputs, panels, outputs = call.rows, call.inputs, call.panels, call.panels * PANEL
    tiles, panel_bytes = -(-rows // _MOST_ROWS), 2 * PANEL * inputs
    task = fetch_and_add(address)
    while task < call.tasks:
        for panel in range(task * panels // call.tasks, (task + 1) * panels // call.tasks):
            weights = call.weights + panel * panel_bytes
            for tile in range(tiles):
                first, end = tile * rows // tiles, (tile + 1) * rows // tiles
                x, out = (
                    call.x + 4 * first * inputs,
                    call.out + 4 * (first * outputs + panel * PANEL),
                )
                ahead = panel_bytes if tile else _BYTES_AHEAD  # later tiles fetch the next panel
                _tile(end - first, x, weights, out, inputs, outputs, ahead)
        task = fetch_and_add(address)


multiply = c_function(_multiply)
