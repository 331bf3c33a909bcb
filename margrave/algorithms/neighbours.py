"""An order of rows in which neighbours in space are neighbours in the list."""

import numpy as np

from margrave.algorithms.compiled import compiled
from margrave.algorithms.rows import Array

LEAF = 24
SAMPLE = 48


def neighbour_order(rows: Array) -> Array:
    """The leaves of a k-d tree over dense rows, from left to right."""
    order = np.arange(len(rows))
    _split(rows, order, np.empty((len(order) + 2, 2), np.int64), np.empty((3, rows.shape[1])))
    return order


@compiled
def _split(rows: Array, order: Array, stack: Array, scratch: Array) -> None:
    """Cut each node's widest column at its mean. Both come from a sample; a 0/1 column is cut cleanly."""
    low, high, total = scratch[0], scratch[1], scratch[2]
    stack[0, 0], stack[0, 1], depth = 0, len(order), 1
    while depth:
        depth -= 1
        start, stop = stack[depth, 0], stack[depth, 1]
        if stop - start <= LEAF:
            continue
        for c in range(rows.shape[1]):
            low[c], high[c], total[c] = np.inf, -np.inf, 0.0
        samples = min(8 + (stop - start) // 8, SAMPLE + (stop - start) // 64)
        for k in range(samples):
            i = order[start + k * (stop - start) // samples]
            for c in range(rows.shape[1]):
                value = rows[i, c]
                low[c] = value if value < low[c] else low[c]
                high[c] = value if value > high[c] else high[c]
                total[c] += value
        column = 0
        for c in range(rows.shape[1]):
            column = c if high[c] - low[c] > high[column] - low[column] else column
        cut, middle = total[column] / samples, start
        for k in range(start, stop):
            i = order[k]
            order[k], order[middle] = order[middle], i
            middle += rows[i, column] <= cut
        if start < middle < stop:
            stack[depth, 0], stack[depth, 1] = middle, stop
            stack[depth + 1, 0], stack[depth + 1, 1] = start, middle
            depth += 2
