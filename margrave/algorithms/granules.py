"""Data compression by granulation (GDC): halve space into cells, and keep the rows of the small cells that mix classes.

A cell's purity is its largest class's share of its rows: for two classes, 1 - min(positive share, negative share).
Only cells that hold rows are visited. Equal rows of different classes cannot be parted, and are kept.
"""

import numpy as np
from scipy import sparse

from margrave.algorithms.compiled import compiled
from margrave.algorithms.rows import Array, Rows, dense, plain
from margrave.algorithms.threads import checkpoint

MOST_HALVINGS = 48
COLUMNS = 48


def widest_columns(rows: Rows) -> Array:
    """The ``COLUMNS`` columns of the largest variance, dense."""
    if rows.shape[1] > COLUMNS:
        sample = rows[:: max(1, rows.shape[0] // 2000)]
        variances = sample.power(2).mean(axis=0) - sample.mean(axis=0) ** 2 if sparse.issparse(rows) else sample.var(0)
        rows = rows[:, np.sort(np.argsort(-variances, kind="stable")[:COLUMNS])]
    return plain(dense(rows), np.float64)


def in_mixed_cells(rows: Rows, labels: Array, most_rows: int) -> Array:
    """The paper's rule, in which each step halves every column's range: whether each row is kept."""
    low, high = (dense(ends).ravel() for ends in (rows.min(axis=0), rows.max(axis=0)))
    span = np.where(high > low, high - low, 1.0)
    kept, index = np.zeros(len(labels), np.bool_), np.arange(len(labels))
    for halvings in range(1, MOST_HALVINGS + 1):
        checkpoint()
        _, first, cell, sizes = np.unique(
            _cell_keys(rows[index], low, span, 2.0**halvings),
            return_index=True,
            return_inverse=True,
            return_counts=True,
        )
        mixed = np.bincount(cell, labels[index] != labels[index[first]][cell]) > 0
        kept[index[(mixed & (sizes <= most_rows))[cell]]] = True
        if not len(index := index[(mixed & (sizes > most_rows))[cell]]):
            break
    kept[index] = True
    return kept


def _cell_keys(rows: Rows, low: Array, span: Array, parts: float) -> Array:
    """A 64-bit hash of each row's cell, in a grid with ``parts`` to a side."""
    marks = np.random.default_rng(0).integers(2**64, size=len(low), dtype=np.uint64) | np.uint64(1)

    def terms(values: Array | float, columns: Array | slice) -> Array:
        places = np.clip((values - low[columns]) / span[columns] * parts, 0, parts - 1).astype(np.uint64)
        mixed = (places + np.uint64(1)) * marks[columns]
        return (mixed ^ (mixed >> np.uint64(32))) * marks[columns]

    if not sparse.issparse(rows):
        blocks = np.array_split(rows, 1 + rows.size // 2**20)
        return np.concatenate([terms(block, slice(None)).sum(axis=1) for block in blocks])
    sums = np.append(np.uint64(0), np.cumsum(terms(rows.data, rows.indices) - terms(0.0, rows.indices)))
    return np.diff(sums[rows.indptr])


def near_borders(rows: Rows, labels: Array, most_rows: int) -> Array:
    """Whether each row is kept when a step halves only the cell's widest column, and a pure cell keeps one row.

    Cells then hold rows however many columns there are, and the space far from any border is not left empty.
    """
    values, kept = widest_columns(rows), np.zeros(len(labels), np.bool_)
    stack, box = np.empty((len(labels) + 2, 2), np.int64), np.empty((2, values.shape[1]))
    _halve(values, labels.astype(np.int64), most_rows, np.arange(len(labels)), stack, box, kept)
    return kept


@compiled
def _halve(rows: Array, labels: Array, most_rows: int, order: Array, stack: Array, box: Array, kept: Array) -> None:
    low, high = box[0], box[1]
    stack[0, 0], stack[0, 1], depth = 0, len(order), min(len(order), 1)
    while depth:
        depth -= 1
        start, stop = stack[depth, 0], stack[depth, 1]
        pure = True
        for k in range(start, stop):
            pure &= labels[order[k]] == labels[order[start]]
        if pure:
            kept[order[(start + stop) // 2]] = True
            continue
        middle = start
        if stop - start > most_rows:
            for c in range(rows.shape[1]):
                low[c], high[c] = np.inf, -np.inf
            for k in range(start, stop):
                row = rows[order[k]]
                for c in range(rows.shape[1]):
                    low[c] = row[c] if row[c] < low[c] else low[c]
                    high[c] = row[c] if row[c] > high[c] else high[c]
            column = 0
            for c in range(rows.shape[1]):
                column = c if high[c] - low[c] > high[column] - low[column] else column
            for k in range(start, stop):
                i = order[k]
                order[k], order[middle] = order[middle], i
                middle += rows[i, column] <= 0.5 * (low[column] + high[column])
        if start < middle < stop:
            stack[depth, 0], stack[depth, 1] = middle, stop
            stack[depth + 1, 0], stack[depth + 1, 1] = start, middle
            depth += 2
        else:
            for k in range(start, stop):
                kept[order[k]] = True
