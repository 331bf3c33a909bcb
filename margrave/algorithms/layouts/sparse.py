"""Mostly zeros: a strip of targets is made dense over the columns that it uses; a source visits its own entries."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from margrave.algorithms.compiled import compiled
from margrave.algorithms.kernels import RBF, Kernel, Shape, Sink, finish
from margrave.algorithms.layouts.points import Points, Tiles
from margrave.algorithms.memory import aligned
from margrave.algorithms.rows import Array, Rows, plain
from margrave.algorithms.simd import STRIP, filled, lanes, load, store

GROUP = 32
"""Sources that share a call of ``finish``."""


class _Csr(NamedTuple):
    values: Array
    columns: Array
    starts: Array
    squares: Array


class _Scratch(NamedTuple):
    cells: Array
    """(used columns + 1, STRIP). Row 0 stays zero, for the columns that the strip does not use."""
    slots: Array
    """Each column's row in ``cells``."""
    products: Array
    target_terms: Array
    members: Array
    terms: Array


class SparsePoints(Points):
    """Keeps the rows with the origin subtracted."""

    batch = 96

    def __init__(self, rows: Rows, kernel: Kernel, origin: Array) -> None:
        super().__init__(rows, kernel, origin)
        self.rows = rows = subtract(rows, origin)
        values = plain(rows.data * kernel.shape.scale, np.float64)
        self.lengths = np.diff(rows.indptr)
        owners = np.repeat(np.arange(rows.shape[0]), self.lengths)
        self.squares = np.bincount(owners, values**2, rows.shape[0]).astype(np.float64)
        columns, starts = plain(rows.indices, np.int32), plain(rows.indptr, np.int64)
        self.csr = _Csr(values, columns, starts, self.squares)
        self.cost = 1.2 + 0.08 * rows.nnz / max(rows.shape[0], 1)

    def centred(self, index: Array) -> Rows:
        return self.rows[index]

    def tiles(self, targets: Array, dtype: Any) -> Tiles:
        entries = np.add.reduceat(self.lengths[targets], np.arange(0, len(targets), STRIP)).max()
        scratch = _Scratch(
            aligned((min(int(entries), self.rows.shape[1]) + 1, STRIP), dtype),
            np.zeros(self.rows.shape[1], np.int32),
            aligned((GROUP, STRIP), dtype),
            np.zeros(STRIP, dtype),
            np.empty(GROUP, np.int64),
            np.empty(GROUP),
        )

        def evaluate(others: Points, sources: Array, sink: Sink, first: int) -> None:
            assert isinstance(others, SparsePoints)
            _evaluate(self.csr, targets, others.csr, sources, self.kernel.shape, scratch, sink, first)

        return evaluate


def subtract(rows: Rows, origin: Array) -> Any:
    count, features = rows.shape
    if sparse.issparse(rows):
        moved = np.flatnonzero(origin)
        if not len(moved):
            return rows
        repeated = (np.tile(origin[moved], count), np.tile(moved, count), np.arange(count + 1) * len(moved))
        return rows - sparse.csr_array(repeated, shape=rows.shape)
    step = max(1, 2**20 // features)
    found = [np.flatnonzero(rows[at : at + step] != origin) + at * features for at in range(0, max(count, 1), step)]
    owners, columns = np.divmod(np.concatenate(found), features)
    starts = np.searchsorted(owners, np.arange(count + 1))
    return sparse.csr_array((rows[owners, columns] - origin[columns], columns, starts), shape=rows.shape)


@compiled
def _evaluate(
    own: _Csr, targets: Array, other: _Csr, sources: Array, shape: Shape, scratch: _Scratch, sink: Sink, first: int
) -> None:
    cells, slots, products, target_terms, members, terms = scratch
    values, columns, starts, squares = other
    step, zero = lanes(cells), filled(cells, 0.0)
    for t in range(0, STRIP, step):
        store(cells, t, zero)
    for strip in range(0, len(targets), STRIP):
        width, used = min(STRIP, len(targets) - strip), 0
        for t in range(width):
            i = targets[strip + t]
            target_terms[t] = -0.5 * own.squares[i]
            for entry in range(own.starts[i], own.starts[i + 1]):
                column = np.uint32(own.columns[entry])
                if slots[column] == 0:
                    used += 1
                    slots[column] = used
                    for lane in range(0, STRIP, step):
                        store(cells, used * STRIP + lane, zero)
                cells[slots[column], t] = own.values[entry]

        for start in range(0, len(sources), GROUP):
            count = min(GROUP, len(sources) - start)
            for k in range(count):
                i = sources[start + k]
                members[k] = start + k
                terms[k] = -0.5 * squares[i] if shape.kind == RBF else shape.coef0
                for t in range(0, width, 2 * step):
                    a = b = zero
                    # Unsigned indices spare numba its test for negative ones.
                    for place in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
                        at = slots[np.uint32(columns[place])] * STRIP + t
                        a, b = a + load(cells, at) * values[place], b + load(cells, at + step) * values[place]
                    store(products, k * STRIP + t, a)
                    store(products, k * STRIP + t + step, b)
            finish(shape, products, members, terms, count, target_terms, first + strip, width, sink)

        for t in range(width):
            i = targets[strip + t]
            for entry in range(own.starts[i], own.starts[i + 1]):
                slots[own.columns[entry]] = 0
