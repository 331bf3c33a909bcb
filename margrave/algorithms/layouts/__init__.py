"""Three ways to lay out rows for kernel computations, and the choice among them."""

import numpy as np
from scipy.sparse import issparse

from margrave.algorithms.kernels import Kernel
from margrave.algorithms.layouts.narrow import NarrowPoints
from margrave.algorithms.layouts.points import Points
from margrave.algorithms.layouts.sparse import SparsePoints
from margrave.algorithms.layouts.wide import WidePoints
from margrave.algorithms.rows import Array, Rows

NARROW_FEATURES = 64
SPARSE_SHARE = 0.3
SAMPLE_ROWS = 31
MOST_DENSE_CELLS = 2**26


def lay_out(rows: Rows, kernel: Kernel, origin: Array | None = None) -> Points:
    """Take the layout that is fastest for these rows, whether they come dense or sparse.

    ``origin`` is subtracted from every row; the default is ``middle``.
    """
    count, features = rows.shape
    origin = middle(rows, kernel) if origin is None else origin
    if features <= NARROW_FEATURES:
        return NarrowPoints(rows, kernel, origin)
    share = rows.nnz / max(count * features, 1) if issparse(rows) else np.mean(_sample(rows) != origin)
    points = (SparsePoints if share < SPARSE_SHARE else WidePoints)(rows, kernel, origin)
    # Far from the origin, |x|^2 + |z|^2 - 2 x.z cancels even in float64. Only the narrow layout subtracts first.
    cancels = kernel.name == "rbf" and points.squares.max(initial=0) > 1e7
    if cancels and (not issparse(rows) or max(count, 1000) * features <= MOST_DENSE_CELLS):
        return NarrowPoints(rows, kernel, origin)
    return points


def middle(rows: Rows, kernel: Kernel) -> Array:
    """Each column's median in a sample, or zeros if the kernel allows no shift.

    Subtracting it removes large offsets, keeps sparse columns sparse, and makes standardised 0/1 columns sparse again.
    """
    origin = np.zeros(rows.shape[1])
    if kernel.shiftable and rows.shape[0]:
        sample, columns = _sample(rows), slice(None)
        if issparse(sample):
            used, counts = np.unique(sample.indices, return_counts=True)
            columns = used[2 * counts >= sample.shape[0]]
            sample = sample[:, columns].toarray()
        origin[columns] = np.sort(sample, axis=0)[len(sample) // 2]
    return origin


def _sample(rows: Rows) -> Rows:
    return rows[:: max(1, rows.shape[0] // SAMPLE_ROWS)]
