"""Filling in and scaling numeric columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from margrave.algorithms.moments import Moments
from margrave.algorithms.rows import Array, Rows
from margrave.errors import InputError
from margrave.models.encoding.limits import MAX_MAGNITUDE

_SPARSE = 1 / 3
"""A table is sparse if less than this share of its cells is other than zero."""


@dataclass(frozen=True, eq=False)
class Scaling:
    """A cell x of a listed column becomes (x - offset) / divisor, and ``fill`` stands in for a missing one.

    Other columns pass unchanged, so that a table with millions of empty columns costs nothing for them.
    """

    columns: Array
    fill: Array
    offset: Array
    divisor: Array

    def __post_init__(self) -> None:
        numbers = self.fill, self.offset, self.divisor
        shaped = self.columns.ndim == 1 and all(array.shape == self.columns.shape for array in numbers)
        if not (shaped and self.columns.dtype == np.int64 and np.isfinite(numbers).all()):
            raise InputError("the scaling's arrays do not fit together")
        if (np.diff(self.columns, prepend=-1) <= 0).any() or (self.divisor <= 0).any():
            raise InputError("the scaling's columns are out of order, or a divisor is not above 0")

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty(0, np.int64), *np.empty((3, 0)))

    @classmethod
    def learn(cls, moments: Moments, rows: int, width: int, scale: str) -> Self:
        """In a sparse table, columns of 0 and 1 stay as they are, and columns that are mostly 0 are not shifted."""
        varies = moments.high - moments.low > 1 / MAX_MAGNITUDE
        spread = np.where(varies, moments.high - moments.low, 1)
        deviation = np.where(varies, steady(np.sqrt(moments.squares / rows)), 1)
        # The last bits of a sum depend on where the blocks were cut, and the model should not.
        grain = np.ldexp(1.0, np.frexp(deviation)[1] - 32)
        fill = np.where(varies, np.round(moments.mean / grain) * grain, np.where(moments.count > 0, moments.low, 0))
        offset, divisor = {
            "standard": (fill.copy(), deviation),
            "minmax": (np.where(varies, moments.low, fill), spread),
            "none": (np.zeros_like(fill), np.ones_like(fill)),
        }[scale]
        if moments.nonzero.sum() < _SPARSE * rows * width:
            ones = np.isclose(moments.mean * moments.count, moments.nonzero, rtol=1e-9, atol=0)
            indicator = (moments.low == 0) & (moments.high == 1) & ones
            offset[indicator | (2 * moments.nonzero < moments.count)] = 0
            divisor[indicator] = 1
        return cls(moments.columns.astype(np.int64), fill, offset, divisor)

    def apply(self, rows: Rows) -> Rows:
        """Scaled rows, sparse if these are. The cells of ``rows`` are left alone."""
        return self._sparse(rows) if sparse.issparse(rows) else self._dense(rows)

    def _dense(self, rows: Array) -> Array:
        fill, offset, divisor = np.array([[np.nan], [0.0], [1.0]]).repeat(rows.shape[1], 1)
        fill[self.columns], offset[self.columns], divisor[self.columns] = self.fill, self.offset, self.divisor
        if (absent := np.isnan(rows)).any():
            rows = _complete(np.where(absent, fill, rows))
        scaled = rows - offset
        scaled /= divisor
        return scaled

    def _sparse(self, rows: Rows) -> Rows:
        slots = np.searchsorted(self.columns, rows.indices)
        slots[np.append(self.columns, -1)[slots] != rows.indices] = len(self.columns)
        data = _complete(np.where(np.isnan(rows.data), np.append(self.fill, np.nan)[slots], rows.data))
        scaled = sparse.csr_array((data / np.append(self.divisor, 1)[slots], rows.indices, rows.indptr), rows.shape)
        if not (shifted := np.flatnonzero(self.offset)).size:
            return scaled
        # Shifted columns are computed apart, since x / d - o / d would lose the digits that x - o keeps.
        moves = np.append(self.offset, 0)[slots] != 0
        block = np.zeros((rows.shape[0], len(shifted)))
        row_of_cell = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
        block[row_of_cell[moves], np.searchsorted(shifted, slots[moves])] = data[moves]
        moved = sparse.csr_array((block - self.offset[shifted]) / self.divisor[shifted])
        scaled.data[moves] = 0
        indices = self.columns[shifted].astype(rows.indices.dtype)[moved.indices]
        return scaled + sparse.csr_array((moved.data, indices, moved.indptr), rows.shape)


def steady(values: Array) -> Array:
    """Round to 32 bits."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.round(np.ldexp(fraction, 32)), exponent - 32)


def _complete(filled: Array) -> Array:
    if np.isnan(filled).any():
        raise InputError("a value is missing in a feature for which the model learnt nothing to fill in")
    return filled
