"""What a layer does between its products, each in one sweep. `rowwise.py` says what they mean."""

import numpy as np

from wordfold.model.compiled.arithmetic import Floats, compiled, exp

_ZERO, _ONE = np.float32(0), np.float32(1)


@compiled
def rms_norm(x: Floats, weight: Floats, eps: float) -> Floats:
    out = np.empty(x.shape, np.float32)
    for row in range(len(x)):
        squares = _ZERO
        for i in range(len(weight)):
            squares += x[row, i] * x[row, i]
        scale = np.float32(1 / np.sqrt(squares / len(weight) + eps))
        for i in range(len(weight)):
            out[row, i] = x[row, i] * scale * weight[i]
    return out


@compiled
def rotated(x: Floats, first_head: int, heads: int, cos: Floats, sin: Floats) -> Floats:
    out, half = np.empty((len(x), heads, x.shape[2]), np.float32), x.shape[2] // 2
    for row in range(len(x)):
        for head in range(heads):
            low, high = x[row, first_head + head, :half], x[row, first_head + head, half:]
            out_low, out_high = out[row, head, :half], out[row, head, half:]
            for i in range(half):
                out_low[i] = low[i] * cos[row, 0, i] + high[i] * sin[row, 0, i]
                out_high[i] = high[i] * cos[row, 0, i] - low[i] * sin[row, 0, i]
    return out


@compiled
def gated(both: Floats) -> Floats:
    width = both.shape[1] // 2
    out = np.empty((len(both), width), np.float32)
    for row in range(len(both)):
        gate, up = both[row, :width], both[row, width:]
        for i in range(width):
            small = exp(-abs(gate[i]))
            out[row, i] = gate[i] * up[i] * (small if gate[i] < 0 else _ONE) / (_ONE + small)
    return out
