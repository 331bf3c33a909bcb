"""Each column's mean, spread and range, gathered block by block with the update of Chan, Golub and LeVeque."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from margrave.algorithms.rows import Array, Rows


@dataclass
class Moments:
    """Every field has one entry for each of ``columns``, which rise. NaN cells count as missing and as nothing else."""

    columns: Array
    count: Array
    missing: Array
    nonzero: Array
    mean: Array
    squares: Array
    """The sum of the squared distances from the mean."""
    low: Array
    high: Array

    @classmethod
    def empty(cls, columns: Array) -> Self:
        size = len(columns)
        count, missing, nonzero, mean, squares = np.zeros((5, size))
        return cls(columns, count, missing, nonzero, mean, squares, np.full(size, np.inf), np.full(size, -np.inf))

    @classmethod
    def of(cls, rows: Rows) -> Self:
        """The moments of one block. Of a sparse block, only the stored cells count: see ``add_zeros``."""
        if sparse.issparse(rows):
            return cls._of_cells(rows.indices, rows.data)
        self = cls.empty(np.arange(rows.shape[1]))
        if not len(rows):
            return self
        for start in range(0, rows.shape[1], step := max(1, 2**16 // len(rows))):  # a few columns stay in the cache
            self._measure(slice(start, start + step), rows.T[start : start + step])
        return self

    def add(self, other: "Moments") -> None:
        """Take in a block, whose columns must be among these."""
        at = np.searchsorted(self.columns, other.columns)
        count = self.count[at] + other.count
        gap, share = other.mean - self.mean[at], other.count / np.maximum(count, 1)
        self.squares[at] += other.squares + gap * gap * self.count[at] * share
        self.mean[at] += gap * share
        self.count[at] = count
        self.missing[at] += other.missing
        self.nonzero[at] += other.nonzero
        self.low[at] = np.minimum(self.low[at], other.low)
        self.high[at] = np.maximum(self.high[at], other.high)

    def add_zeros(self, rows: int) -> None:
        """Take in the zeros that sparse blocks left out, now that the table is known to have this many rows."""
        zeros = Moments.empty(self.columns)
        zeros.count = rows - self.count - self.missing
        zeros.low[zeros.count > 0] = zeros.high[zeros.count > 0] = 0
        self.add(zeros)

    def select(self, chosen: Array) -> Self:
        return type(self)(*(values[chosen] for values in vars(self).values()))

    def _measure(self, at: slice, columns: Array) -> None:
        self.low[at], self.high[at] = (
            np.fmin.reduce(columns, 1, initial=np.inf),
            np.fmax.reduce(columns, 1, initial=-np.inf),
        )
        absent = np.isnan(columns)
        if gaps := absent.any():
            self.missing[at] = absent.sum(1)
            columns = np.where(absent, 0, columns)
        self.count[at] = columns.shape[1] - self.missing[at]
        self.nonzero[at] = np.add.reduce(columns != 0, 1, np.int32)
        self.mean[at] = columns.sum(1) / np.maximum(self.count[at], 1)
        distances = columns - self.mean[at, None]
        if gaps:
            distances[absent] = 0
        self.squares[at] = np.einsum("ij,ij->i", distances, distances)

    @classmethod
    def _of_cells(cls, indices: Array, values: Array) -> Self:
        columns, slots = np.unique(indices, return_inverse=True)
        self, size, absent = cls.empty(columns), len(columns), np.isnan(values)
        self.missing += np.bincount(slots[absent], minlength=size)
        slots, values = slots[~absent], values[~absent]
        self.count += np.bincount(slots, minlength=size)
        self.nonzero += np.bincount(slots, values != 0, size)
        self.mean += np.bincount(slots, values, size) / np.maximum(self.count, 1)
        self.squares += np.bincount(slots, (values - self.mean[slots]) ** 2, size)
        np.minimum.at(self.low, slots, values)
        np.maximum.at(self.high, slots, values)
        return self
