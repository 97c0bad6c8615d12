"""One layer's attention for a whole batch of steps, each head of each cache at its own length.

It is a C function, so that torch's threads can run it without Python. All that it needs is in
one CALL, where tensors are given by their addresses. They must be contiguous and float32.
"""

import math
from typing import Any

import numba
import numpy as np

from wordfold.kernels.compiled.intrinsics import (
    Floats,
    c_function,
    compiled,
    exp,
    fetch_and_add,
    pointer_to,
    prefetch,
)


def _record(*names: str) -> np.dtype[np.void]:
    return np.dtype([(name, np.int64) for name in names])


STEP = _record(
    *("store", "slots", "biases", "starts", "shorter"),  # of its KVCache; `biases` may be 0
    *("start", "first_token", "tokens", "is_trial"),
)
CALL = _record(
    *("tasks_taken", "tasks_done", "layer"),
    *("q", "k", "v", "out"),  # each [tokens, its heads, head_dim]
    *("scores", "keys"),  # [tokens, heads, keys], filled from the right; 0 if they aren't wanted
    *("steps", "step_count", "tokens", "heads", "kv_heads", "head_dim"),
)
_TASKS_TAKEN, _TASKS_DONE = 0, 8  # in bytes from the call's start
_ZERO = np.float32(0)
_LINE_BYTES, _BYTES_AHEAD = 64, 2048


@compiled
def _attend_with_head(call: Any, step: Any, head: int) -> None:
    """The heads that share a key head pass together, which reads their cache once."""
    sharing, first = call.heads // call.kv_heads, step.first_token
    run = call.layer * call.kv_heads + head
    first_slot, start = _nth(step.starts, run), step.start - _nth(step.shorter, run)
    wide = (call.tokens, call.heads, call.head_dim)
    narrow = (call.tokens, call.kv_heads, call.head_dim)
    store = _at(step.store, (2, step.slots, call.head_dim))
    keys, values = store[0, first_slot:], store[1, first_slot:]
    queries = _gathered(_at(call.q, wide), first, step.tokens, head * sharing, sharing)
    new_keys = _gathered(_at(call.k, narrow), first, step.tokens, head, 1)
    new_values = _gathered(_at(call.v, narrow), first, step.tokens, head, 1)

    weights = np.empty((len(queries), start + step.tokens), np.float32)
    _score(queries, keys[:start], weights, 0)
    _score(queries, new_keys, weights, start)
    scores = _at(call.scores, (call.tokens, call.heads, call.keys))
    for query in range(len(queries)):
        nth, own_head = divmod(query, sharing)
        seen = start + nth + 1
        if step.biases:
            _add(_at(step.biases, (step.slots,))[first_slot : first_slot + start], weights[query])
        if call.scores:
            _copy(weights[query, :seen], scores[first + nth, head * sharing + own_head, -seen:])
        _softmax(weights[query], seen)
    mixed = np.zeros(queries.shape, np.float32)
    _mix(weights, 0, values[:start], mixed)
    _mix(weights, start, new_values, mixed)

    out = _at(call.out, wide)
    for query in range(len(queries)):
        nth, own_head = divmod(query, sharing)
        _copy(mixed[query], out[first + nth, head * sharing + own_head])
    for nth in range(0 if step.is_trial else step.tokens):
        _copy(new_keys[nth], keys[start + nth])
        _copy(new_values[nth], values[start + nth])


@compiled
def _at(address: int, shape: tuple[int, ...]) -> Floats:
    return numba.carray(pointer_to(address), shape, np.float32)


@compiled
def _nth(address: int, n: int) -> int:
    return numba.carray(pointer_to(address), n + 1, np.int64)[n]


@compiled
def _fetch_beyond(rows: Floats, first: int) -> None:
    """Memory is slower than the arithmetic, so what four later rows need is asked for early."""
    row_bytes = rows.strides[0]
    ahead = np.int64(rows.ctypes.data) + first * row_bytes + _BYTES_AHEAD
    for offset in range(0, 4 * row_bytes, _LINE_BYTES):
        prefetch(ahead + offset)


@compiled
def _gathered(x: Floats, first: int, tokens: int, first_head: int, heads: int) -> Floats:
    """[tokens * heads, head_dim]"""
    rows = np.empty((tokens * heads, x.shape[2]), np.float32)
    for row in range(len(rows)):
        _copy(x[first + row // heads, first_head + row % heads], rows[row])
    return rows


@compiled
def _score(queries: Floats, keys: Floats, scores: Floats, offset: int) -> None:
    """Keys are taken four at a time, so that a query is loaded once for all four."""
    last, scale = len(keys) - 1, np.float32(1 / math.sqrt(keys.shape[1]))
    for a in range(0, len(keys), 4):
        _fetch_beyond(keys, a)
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        for query in range(len(queries)):
            at_a = at_b = at_c = at_d = _ZERO
            for i in range(keys.shape[1]):
                at_a += queries[query, i] * keys[a, i]
                at_b += queries[query, i] * keys[b, i]
                at_c += queries[query, i] * keys[c, i]
                at_d += queries[query, i] * keys[d, i]
            scores[query, offset + a], scores[query, offset + b] = scale * at_a, scale * at_b
            scores[query, offset + c], scores[query, offset + d] = scale * at_c, scale * at_d


@compiled
def _softmax(scores: Floats, seen: int) -> None:
    """Of the first `seen`. The rest are of later tokens, and become zero."""
    highest, total = scores[0], _ZERO
    for i in range(seen):
        highest = max(highest, scores[i])
    for i in range(seen):
        scores[i] = exp(scores[i] - highest)
        total += scores[i]
    for i in range(len(scores)):
        scores[i] = scores[i] / total if i < seen else _ZERO


@compiled
def _mix(weights: Floats, offset: int, values: Floats, mixed: Floats) -> None:
    in_fours = len(values) - len(values) % 4
    for at in range(0, in_fours, 4):
        _fetch_beyond(values, at)
        for query in range(len(weights)):
            a, b = weights[query, offset + at], weights[query, offset + at + 1]
            c, d = weights[query, offset + at + 2], weights[query, offset + at + 3]
            for i in range(values.shape[1]):
                first_two = a * values[at, i] + b * values[at + 1, i]
                mixed[query, i] += first_two + c * values[at + 2, i] + d * values[at + 3, i]
    for at in range(in_fours, len(values)):
        for query in range(len(weights)):
            weight = weights[query, offset + at]
            for i in range(values.shape[1]):
                mixed[query, i] += weight * values[at, i]


@compiled
def _copy(source: Floats, target: Floats) -> None:
    """Assigning to a slice would check for overlap, and is several times slower."""
    for i in range(len(source)):
        target[i] = source[i]


@compiled
def _add(source: Floats, target: Floats) -> None:
    for i in range(len(source)):
        target[i] += source[i]


def _attend(address: int) -> None:
    """Each thread that calls it takes tasks, a step's key head each, until none is left."""
    call = numba.carray(pointer_to(address), 1, CALL)[0]
    steps = numba.carray(pointer_to(call.steps), call.step_count, STEP)
    task = fetch_and_add(address + _TASKS_TAKEN)
    while task < len(steps) * call.kv_heads:
        _attend_with_head(call, steps[task // call.kv_heads], task % call.kv_heads)
        fetch_and_add(address + _TASKS_DONE)
        task = fetch_and_add(address + _TASKS_TAKEN)


attend = c_function(_attend)
