"""The k nearest of some rows, by matrix products in blocks, with a factor on each candidate's distance."""

import numpy as np
from scipy import sparse

from margrave.algorithms.compiled import compiled
from margrave.algorithms.rows import Array, Rows, dense, plain
from margrave.algorithms.threads import checkpoint, serial_blas, spread

QUERIES, CANDIDATES = 192, 384
"""A block of distances, which stays in cache."""
STRIP = 32
MOST_DENSE_FEATURES = 20_000


def squared_lengths(rows: Rows) -> Array:
    return rows.multiply(rows).sum(axis=1) if sparse.issparse(rows) else np.einsum("ij,ij->i", rows, rows)


def scaled(rows: Rows, factors: Array) -> Rows:
    """Rows times an array that broadcasts against them."""
    return sparse.csr_array(rows.multiply(factors)) if sparse.issparse(rows) else rows * factors


def nearest(queries: Rows, candidates: Rows, factors: Array, count: int, cosine: bool) -> Array:
    """(queries, count): the candidates with the least factor * distance, nearest first; of equals, the earlier.

    The distance is 1 - cos(angle), which is 1 for a row of zeros, or else Euclid's.
    """
    count = min(count, candidates.shape[0])
    if sparse.issparse(queries) and sparse.issparse(candidates) and queries.shape[1] > MOST_DENSE_FEATURES:
        queries, candidates = _narrowed(queries, candidates)
    left, right = (_cosine_terms if cosine else _euclid_terms)(queries, candidates, factors)
    wide = CANDIDATES * (4 if sparse.issparse(right) else 1)
    blocks = [(first, right[first : first + wide]) for first in range(0, right.shape[0], wide)]
    found = np.zeros((left.shape[0], count), np.int64)

    def search(start: int) -> None:
        some, own = left[start : start + QUERIES], found[start : start + QUERIES]
        least = np.full(own.shape, np.inf)
        if sparse.issparse(some) and some.shape[1] <= MOST_DENSE_FEATURES:
            some = some.toarray(order="F")
        for first, block in blocks:
            checkpoint()
            keep_least(plain(dense(some @ block.T), np.float64), first, least, own)

    with serial_blas:
        spread(search, range(0, len(found) if count else 0, QUERIES))
    return found


def _narrowed(queries: Rows, candidates: Rows) -> tuple[Rows, Rows]:
    """The columns that candidates use, and one for the length of a query's others. That keeps distances and angles."""
    used, columns = np.unique(candidates.indices, return_inverse=True)
    at, count = np.searchsorted(used, queries.indices), queries.shape[0]
    shared, owners = np.append(used, -1)[at] == queries.indices, np.repeat(np.arange(count), np.diff(queries.indptr))
    inside = sparse.csr_array((queries.data[shared], (owners[shared], at[shared])), shape=(count, len(used)))
    outside = np.sqrt(np.bincount(owners[~shared], queries.data[~shared] ** 2, count))
    shape = candidates.shape[0], len(used) + 1
    return _beside(inside, outside), sparse.csr_array((candidates.data, columns, candidates.indptr), shape=shape)


def _cosine_terms(queries: Rows, candidates: Rows, factors: Array) -> tuple[Rows, Rows]:
    """f (1 - x.z) = (x, 1) . (-f z, f), for rows of length 1."""
    x, z = (
        scaled(rows, 1 / np.sqrt(np.maximum(squared_lengths(rows), 1e-300))[:, None]) for rows in (queries, candidates)
    )
    return _beside(x, np.ones(x.shape[0])), _beside(scaled(z, -factors[:, None]), factors)


def _euclid_terms(x: Rows, z: Rows, factors: Array) -> tuple[Rows, Rows]:
    """f^2 |x - z|^2 = (x, 1, |x|^2) . f^2 (-2 z, |z|^2, 1). Dense rows are centred, or large offsets would cancel."""
    if not (sparse.issparse(x) or sparse.issparse(z)) and len(z):
        middle = z.mean(axis=0)
        x, z = x - middle, z - middle
    right = _beside(-2 * z, squared_lengths(z), np.ones(z.shape[0]))
    return _beside(x, np.ones(x.shape[0]), squared_lengths(x)), scaled(right, factors[:, None] ** 2)


def _beside(rows: Rows, *columns: Array) -> Rows:
    more = np.column_stack(columns)
    return (
        sparse.hstack([rows, sparse.csr_array(more)], format="csr")
        if sparse.issparse(rows)
        else np.hstack([rows, more])
    )


@compiled
def keep_least(values: Array, first: int, least: Array, places: Array) -> None:
    """Merge each row of ``values``, whose columns are numbered from ``first``, into its rising list of the least."""
    last = least.shape[1] - 1
    for i in range(len(values)):
        row = values[i]
        for start in range(0, len(row), STRIP):
            stop, bar = min(start + STRIP, len(row)), least[i, last]
            # Few strips hold anything new, and counting vectorises where a search would not.
            below = 0
            for j in range(np.uint64(start), np.uint64(stop)):
                below += row[j] < bar
            for j in range(start, stop if below else start):
                if row[j] < least[i, last]:
                    at = last
                    while at > 0 and least[i, at - 1] > row[j]:
                        least[i, at], places[i, at] = least[i, at - 1], places[i, at - 1]
                        at -= 1
                    least[i, at], places[i, at] = row[j], first + j
