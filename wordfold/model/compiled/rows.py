"""What a layer does between its products, each in one sweep. `rowwise.py` says what they mean."""

import numpy as np

from wordfold.model.compiled.arithmetic import Floats, compiled_for, exp

_ZERO, _ONE = np.float32(0), np.float32(1)


@compiled_for("float32[:, ::1], float32[::1], float64")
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


@compiled_for("float32[:, :, ::1], int64, float32[:, :, ::1], float32[:, :, ::1]")
def rotated(qk: Floats, heads: int, cos: Floats, sin: Floats) -> tuple[Floats, Floats]:
    rows, all_heads, head_dim = qk.shape
    q = np.empty((rows, heads, head_dim), np.float32)
    k = np.empty((rows, all_heads - heads, head_dim), np.float32)
    half = head_dim // 2
    for row in range(rows):
        for head in range(all_heads):
            out = q[row, head] if head < heads else k[row, head - heads]
            low, high, out_high = qk[row, head], qk[row, head, half:], out[half:]
            for i in range(half):
                out[i] = low[i] * cos[row, 0, i] + high[i] * sin[row, 0, i]
                out_high[i] = high[i] * cos[row, 0, i] - low[i] * sin[row, 0, i]
    return q, k


@compiled_for("float32[:, ::1]")
def gated(both: Floats) -> Floats:
    width = both.shape[1] // 2
    out = np.empty((len(both), width), np.float32)
    for row in range(len(both)):
        gate, up = both[row, :width], both[row, width:]
        for i in range(width):
            small = exp(-abs(gate[i]))
            out[row, i] = gate[i] * up[i] * (small if gate[i] < 0 else _ONE) / (_ONE + small)
    return out
