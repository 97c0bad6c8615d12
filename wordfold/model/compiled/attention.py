"""One layer's attention for a whole batch of steps, each on a cache of its own length.

Keys are taken four at a time, so that a query is loaded once for all four.
"""

import math

import numpy as np
from numba.typed import List

from wordfold.model.compiled.arithmetic import Floats, Integers, compiled, exp

_ZERO = np.float32(0)


@compiled
def list_of(store: Floats) -> list[Floats]:
    """A list that compiled code can read. Its own methods would be compiled at every start."""
    return List([store])


@compiled
def append(stores: list[Floats], store: Floats) -> None:
    stores.append(store)


@compiled
def attend(
    stores: list[Floats],
    spans: Integers,
    layer: int,
    q: Floats,
    k: Floats,
    v: Floats,
    out: Floats,
    scores: Floats,
    thread: int,
    threads: int,
) -> None:
    """Does one thread's share. `q` and `out` are [tokens, heads, head_dim].

    A step's span is its first token, its number of tokens, its start in its store, and whether
    it is a trial. `scores` is [tokens, heads, keys], filled from the right; or it is empty.
    """
    kv_heads = k.shape[1]
    sharing = q.shape[1] // kv_heads  # these heads pass together, which reads their cache once
    for task in range(thread, len(spans) * kv_heads, threads):
        step, head = divmod(task, kv_heads)
        first, count, start, is_trial = spans[step]
        keys, values = stores[step][layer, 0, head], stores[step][layer, 1, head]
        queries = _gathered(q, first, count, head * sharing, sharing)
        new_keys = _gathered(k, first, count, head, 1)
        new_values = _gathered(v, first, count, head, 1)

        weights = np.empty((len(queries), start + count), np.float32)
        _score(queries, keys[:start], weights, 0)
        _score(queries, new_keys, weights, start)
        for query in range(len(queries)):
            nth, own_head = divmod(query, sharing)
            seen = start + nth + 1
            if scores.size:
                _copy(weights[query, :seen], scores[first + nth, head * sharing + own_head, -seen:])
            _softmax(weights[query], seen)
        mixed = np.zeros(queries.shape, np.float32)
        _mix(weights, 0, values[:start], mixed)
        _mix(weights, start, new_values, mixed)

        for query in range(len(queries)):
            nth, own_head = divmod(query, sharing)
            _copy(mixed[query], out[first + nth, head * sharing + own_head])
        for nth in range(0 if is_trial else count):
            _copy(new_keys[nth], keys[start + nth])
            _copy(new_values[nth], values[start + nth])


@compiled
def _gathered(x: Floats, first: int, tokens: int, first_head: int, heads: int) -> Floats:
    """[tokens * heads, head_dim]"""
    rows = np.empty((tokens * heads, x.shape[2]), np.float32)
    for row in range(len(rows)):
        _copy(x[first + row // heads, first_head + row % heads], rows[row])
    return rows


@compiled
def _score(queries: Floats, keys: Floats, scores: Floats, offset: int) -> None:
    last, scale = len(keys) - 1, np.float32(1 / math.sqrt(keys.shape[1]))
    for a in range(0, len(keys), 4):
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
