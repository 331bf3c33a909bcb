"""Cutting each column into at most 256 bins of about equal numbers of rows."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from margrave.algorithms.compiled import compiled, inlined
from margrave.algorithms.rows import Array, Rows, plain
from margrave.algorithms.threads import spread

MOST_EDGES = 255
_BLOCK_CELLS = 2**18
_TILE = 64


class Bins(NamedTuple):
    """A value's bin is the number of its column's edges that lie below it."""

    features: Array
    """int64, rising: the feature that each column of a binned table is made from."""
    starts: Array
    """int64: where each column's edges begin, and where the last one's end."""
    edges: Array

    def only(self, columns: Array) -> "Bins":
        """The bins of these columns, which must be in order."""
        sizes = np.diff(self.starts)
        edges = self.edges[np.repeat(np.isin(np.arange(len(sizes)), columns), sizes)]
        return Bins(self.features[columns], np.concatenate([[0], np.cumsum(sizes[columns])]), edges)

    def apply(self, rows: Rows, more: int = 0) -> Array:
        """uint8 (columns, rows), followed by room for ``more`` columns."""
        table = np.empty((len(self.features) + more, rows.shape[0]), np.uint8)
        if sparse.issparse(rows):
            cells, columns = sparse.csc_array(_take_columns(rows, self.features)), np.arange(len(self.features))
            bins, below_zero = np.empty(cells.nnz, np.uint8), np.concatenate([[0], np.cumsum(self.edges < 0)])
            _bin_stored(plain(cells.indptr, np.int64), plain(cells.data, np.float64), self.starts, self.edges, bins)
            table[: len(columns)] = np.diff(below_zero[self.starts])[:, None]
            table[np.repeat(columns, np.diff(cells.indptr)), cells.indices] = bins
            return table
        step = _TILE * max(1, _BLOCK_CELLS // (_TILE * rows.shape[1]))

        def fill(first: int) -> None:
            _bin_dense(plain(rows[first : first + step], np.float64), *self, table, first)

        spread(fill, range(0, len(rows), step))
        return table


def find_bins(rows: Rows, most_sparse: int = 2**20) -> tuple[Bins, int]:
    """Bins for the features that vary, and how many do. Of too many sparse ones, the most often filled are kept."""
    count = rows.shape[0]
    if sparse.issparse(rows):
        filled, counts = np.unique(rows.indices[rows.data != 0], return_counts=True)
        features = np.sort(filled[np.argsort(-counts, kind="stable")[:most_sparse]]).astype(np.int64)
    else:
        filled = features = np.flatnonzero(rows.min(axis=0) < rows.max(axis=0))
    edges, sizes = np.empty((len(features), MOST_EDGES)), np.zeros(len(features), np.int64)

    if sparse.issparse(rows):
        # One 0 in each column stands for all that are not stored.
        cells = sparse.coo_array(_take_columns(rows, features))
        zeros = count - np.bincount(cells.col, minlength=len(features))
        owners = np.concatenate([cells.col, np.flatnonzero(zeros)])
        values = np.concatenate([cells.data, np.zeros(np.count_nonzero(zeros))])
        order = np.lexsort((values, owners))
        _cut(values[order], np.searchsorted(owners[order], np.arange(len(features) + 1)), count, edges, sizes)
    else:
        step = max(8, _BLOCK_CELLS // count)

        def cut(first: int) -> None:
            block = slice(first, first + step)
            values = plain(rows.take(features[block], axis=1).T, np.float64)
            values.sort()
            _cut(values.ravel(), np.arange(len(values) + 1) * count, count, edges[block], sizes[block])

        spread(cut, range(0, len(features), step))
    bins = Bins(features, np.concatenate([[0], np.cumsum(sizes)]), edges[np.arange(MOST_EDGES) < sizes[:, None]])
    return bins.only(np.flatnonzero(sizes)), len(filled) - int(np.sum(sizes == 0))


def _take_columns(rows: Rows, features: Array) -> Rows:
    """``rows[:, features]``, without scipy's array as long as a row, which may have a billion columns."""
    at = np.searchsorted(features, rows.indices)
    kept = np.append(features, -1)[at] == rows.indices
    starts = np.concatenate([[0], np.cumsum(kept)])[rows.indptr]
    return sparse.csr_array((rows.data[kept], at[kept], starts), shape=(rows.shape[0], len(features)))


@inlined
def _run(values: Array, first: int, count: int) -> tuple[int, int]:
    """Where the value at ``first`` ends, and the rows that it counts for: a common one must not use up the bins."""
    end = first + 1
    while end < len(values) and values[end] == values[first]:
        end += 1
    return end, min(end - first + (count - len(values) if values[first] == 0 else 0), count // 128 + 1)


@compiled
def _cut(values: Array, starts: Array, count: int, edges: Array, sizes: Array) -> None:
    """Put edges midway between the sorted values of each column: between all, if there are few enough."""
    for column in range(len(sizes)):
        own = values[starts[column] : starts[column + 1]]
        at = distinct = rows_left = 0
        while at < len(own):
            at, rows = _run(own, at, count)
            distinct, rows_left = distinct + 1, rows_left + rows
        at = held = size = 0
        while at < len(own):
            end, rows = _run(own, at, count)
            spare = edges.shape[1] - size
            if held and spare and (distinct <= spare or (held + rows / 2) * (spare + 1) > rows_left):
                middle = own[at - 1] / 2 + own[at] / 2
                edges[column, size] = (middle if own[at - 1] <= middle < own[at] else own[at - 1]) + 0.0  # never -0
                size, rows_left, held = size + 1, rows_left - held, 0
            at, held, distinct = end, held + rows, distinct - 1
        sizes[column] = size


@compiled
def _bin(edges: Array, values: Array, bins: Array) -> None:
    """Binary searches side by side, a step at a time, so that none waits for a load or guesses a branch."""
    bins[:] = 0
    size = len(edges) + 1
    while size > 1:
        half = size >> 1
        probes = edges[half - 1 :]
        for at in range(len(values)):
            # The difference's sign bit, since LLVM would make a branch of a comparison.
            bins[at] += half & np.float64(probes[bins[at]] - values[at]).view(np.int64) >> 63
        size -= half


@compiled
def _bin_dense(rows: Array, features: Array, starts: Array, edges: Array, table: Array, offset: int) -> None:
    for first in range(0, len(rows), _TILE):
        tile = rows[first : first + _TILE]
        for column in range(len(features)):
            bins = table[column][offset + first : offset + first + len(tile)]
            _bin(edges[starts[column] : starts[column + 1]], tile[:, features[column]], bins)


@compiled
def _bin_stored(firsts: Array, values: Array, starts: Array, edges: Array, bins: Array) -> None:
    for column in range(len(firsts) - 1):
        own = slice(firsts[column], firsts[column + 1])
        _bin(edges[starts[column] : starts[column + 1]], values[own], bins[own])
