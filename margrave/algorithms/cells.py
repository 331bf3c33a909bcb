"""Cells of space, each made of the points nearest to a centre."""

import numpy as np

from margrave.algorithms.rows import Array, Rows, dense
from margrave.algorithms.threads import checkpoint, serial_blas

_BLOCK, _LLOYD_STEPS = 2048, 6


def cell_of(rows: Rows, centres: Array) -> Array:
    origin = centres.mean(axis=0)
    centres, cells = centres - origin, np.empty(rows.shape[0], np.int64)
    lengths = np.square(centres).sum(axis=1) / 2
    with serial_blas:
        for first in range(0, len(cells), _BLOCK):
            checkpoint()
            nearness = (dense(rows[first : first + _BLOCK]) - origin) @ centres.T
            cells[first : first + _BLOCK] = np.subtract(nearness, lengths, out=nearness).argmax(axis=1)
    return cells


def find_centres(sample: Array, count: int, rng: np.random.Generator) -> Array:
    """Up to ``count`` centres, by a few steps of k-means."""
    centres = sample[rng.choice(len(sample), min(count, len(sample)), replace=False)]
    for _ in range(_LLOYD_STEPS):
        cells = cell_of(sample, centres)
        _, firsts, sizes = np.unique(np.sort(cells), return_index=True, return_counts=True)
        centres = np.add.reduceat(sample[np.argsort(cells, kind="stable")], firsts) / sizes[:, None]
    return centres
