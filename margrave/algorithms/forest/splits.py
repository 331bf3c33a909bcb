"""Scoring the splits of one node.

A node is a few runs of rows, one for each class in it. So its Gini scores need no histogram: each row is compared with
32 thresholds at once, and adds its weight to the lanes that it falls to the right of. A split's *purity* is the sum,
over both sides, of the squared class weights divided by the side's weight.
"""

from typing import NamedTuple

import numpy as np

from margrave.algorithms.compiled import compiled_sums, inlined
from margrave.algorithms.forest.trees import ROW
from margrave.algorithms.rows import Array
from margrave.algorithms.simd import filled, first_equal, if_above, larger, largest, load, smaller, store

LANES = 32
_FLOATS = np.arange(256, dtype=np.float32)


class View(NamedTuple):
    """The rows by which a node chooses its split, and one column's bins for them."""

    rows: Array
    weights: Array
    ends: Array
    """Where each class's run ends."""
    values: Array
    cuts: Array

    @classmethod
    def of(cls, rows: int, classes: int) -> "View":
        floats = (np.zeros(size, np.float32) for size in (rows, rows + LANES, LANES))
        return cls(np.empty(rows, np.uint32), next(floats), np.empty(classes, np.uint32), *floats)


@inlined
def uniform(state: Array) -> float:
    """The next number in [0, 1) of Knuth's 64-bit linear congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return int(state[0] >> np.uint64(40)) / 2**24


@inlined
def weight_of(entry: int) -> np.float32:
    """The weight in an entry of the bag."""
    return np.int32(entry >> 32).view(np.float32)


@inlined
def look(bag: Array, runs: Array, stride: int, view: View, state: Array) -> tuple[int, int, float, float]:
    """Fill the view with about every ``stride``-th row, but with more of a small class, weighted to stand for all.

    Returns the numbers of rows and of runs, their weight, and their purity as they are.
    """
    start = count = found = 0
    total = squares = np.float64(0)
    while start < len(bag):
        run = bag[start : start + runs[start]]
        step = max(1, min(stride, len(run) // LANES))
        weight, scale = np.float32(0), np.float32(step)
        for at in range(int(uniform(state) * step) if step > 1 else 0, len(run), step):
            entry = run[np.uint64(at)]
            own = weight_of(entry) * scale
            view.rows[np.uint64(count)], view.weights[np.uint64(count)] = entry & ROW, own
            count, weight = count + 1, weight + own
        view.ends[found] = count
        start, found, total, squares = start + len(run), found + 1, total + weight, squares + weight * weight
    return count, found, total, squares / total


@inlined
def gather(column: Array, count: int, view: View) -> int:
    """Fetch the view's bins in a column. Returns the bits in which they differ."""
    some, every = 0, 255
    for at in range(count):
        value = column[view.rows[at]]
        view.values[at] = _FLOATS[value]
        some, every = some | value, every & value
    return some ^ every


@inlined
def span(count: int, values: Array) -> tuple[float, float]:
    """The lowest and the highest of the first ``count`` values."""
    low = high = filled(values, values[0])
    store(values, count, low)
    for at in range(0, count, LANES):
        low, high = smaller(low, load(values, at)), larger(high, load(values, at))
    return -largest(low * -1), largest(high)


@inlined
def best_cut(view: View, runs: int, cuts: Array, lightest: float) -> tuple[float, float]:
    """The highest purity among a vector of thresholds, or -1 if none has sides above ``lightest``; and its place."""
    values, weights = view.values, view.weights
    nothing = lefts = rights = left_squares = right_squares = filled(values, 0)
    first = np.uint32(0)
    for end in view.ends[:runs]:
        right, weight = nothing, np.float32(0)
        for at in range(first, end):
            right = right + if_above(filled(values, values[at]), cuts, weights[at], 0)
            weight += weights[at]
        left = filled(values, weight) - right  # exactly 0 if no row is left, since both sums took the same steps
        lefts, left_squares = lefts + left, left_squares + left * left
        rights, right_squares = rights + right, right_squares + right * right
        first = end
    purity = if_above(smaller(lefts, rights), lightest, left_squares / lefts + right_squares / rights, -1)
    top = largest(purity)
    store(view.cuts, 0, cuts)
    return top, view.cuts[first_equal(purity, top, nothing)]


@inlined
def ladder(low: float, high: float, offset: float) -> Array:
    """Evenly spaced thresholds from ``low`` to below ``high``: all that there are, if those are close."""
    return (load(_FLOATS, 0) + (0.99 * offset)) * ((high - low) / LANES) + low


@compiled_sums
def one_cut(values: Array, weights: Array, ends: Array, cut: float, lightest: float) -> float:
    """As ``best_cut``, the purity at one threshold. For long runs this is faster, as it takes many rows at once."""
    lefts = rights = left_squares = right_squares = np.float64(0)
    first, limit = np.uint32(0), np.float32(cut)
    for end in ends:
        left = right = np.float32(0)
        for at in range(first, end):
            beyond = weights[at] * np.float32(values[at] > limit)
            left, right = left + (weights[at] - beyond), right + beyond
        lefts, left_squares = lefts + left, left_squares + left * left
        rights, right_squares = rights + right, right_squares + right * right
        first = end
    return left_squares / lefts + right_squares / rights if lefts > lightest and rights > lightest else -1.0
