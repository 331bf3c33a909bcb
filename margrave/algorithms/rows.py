"""Feature rows, dense or sparse, and their form as named arrays."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array: TypeAlias = NDArray[Any]
Arrays: TypeAlias = dict[str, Array]
Rows: TypeAlias = Any
"""A C-ordered float64 array of shape (rows, features), or a float64 ``csr_array`` without duplicate entries."""


def pack_rows(rows: Rows) -> Arrays:
    """Name the arrays that hold ``rows``. Every name starts with ``x``."""
    if not sparse.issparse(rows):
        return {"x": rows}
    shape = np.array(rows.shape, np.int64)
    return {"x_data": rows.data, "x_indices": rows.indices, "x_indptr": rows.indptr, "x_shape": shape}


def unpack_rows(arrays: Mapping[str, Array]) -> Rows:
    """Undo ``pack_rows``, without a copy."""
    if "x" in arrays:
        return arrays["x"]
    parts = (arrays["x_data"], arrays["x_indices"], arrays["x_indptr"])
    return sparse.csr_array(parts, shape=tuple(arrays["x_shape"].tolist()))


def stack_rows(blocks: Sequence[Rows]) -> Rows:
    """Put blocks of rows below one another. The result is sparse if any block is."""
    if len(blocks) == 1:
        return blocks[0]
    if any(sparse.issparse(block) for block in blocks):
        return sparse.vstack([sparse.csr_array(block) for block in blocks], format="csr")
    return np.concatenate(blocks)


def dense(rows: Rows) -> Array:
    return rows.toarray() if sparse.issparse(rows) else rows


def plain(array: Array, dtype: Any) -> Array:
    """The array as compiled code takes it. numba would compile anew for a read-only one, or another order."""
    return np.require(array, dtype, ["C", "A", "W"])
