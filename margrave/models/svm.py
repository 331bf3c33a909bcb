"""A fitted SVM for any number of classes, one against one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from margrave.algorithms import precision
from margrave.algorithms.kernels import MOST_DEGREE, NAMES, Kernel
from margrave.algorithms.layouts import lay_out
from margrave.algorithms.layouts.points import Points, Weights
from margrave.algorithms.pairs import pair_count, votes
from margrave.algorithms.rows import Array, Arrays, Rows, pack_rows, unpack_rows
from margrave.algorithms.threads import serial_blas
from margrave.errors import InputError
from margrave.models.checks import spans, vector

BLOCK_CELLS = 2**22
"""Rows are predicted in blocks of about this many decision values or features."""
SMALL = 300_000
"""Nanoseconds of work below which float64 is used from the start."""
WORTH_ORDERING = 2000
"""Support vectors from which it pays to put neighbouring rows together."""


class _Sources(NamedTuple):
    points: Points
    order: Array
    weights: Weights
    norms: Array
    largest: float


@dataclass(frozen=True, eq=False)
class Svm:
    """For each pair of classes, decision(x) = bias + the sum of coefficient * K(support vector, x).

    The linear kernel is taken about ``origin``, which is empty for the others.
    """

    kernel: Kernel
    classes: int
    vectors: Rows
    row_ids: Array
    """Rising: each support vector's row in the training table."""
    coef: Weights
    """Support vectors by pairs. A coefficient is positive in its pair's first class."""
    bias: Array
    origin: Array
    steps: Array
    """The SMO steps that each pair took."""

    @property
    def features(self) -> int:
        return int(self.vectors.shape[1])

    def decision(self, rows: Rows) -> Array:
        """(rows, pairs). A positive value favours the pair's first class."""
        out = np.empty((len(self.bias), rows.shape[0]))
        for first, block in self._blocks(rows):
            out[:, first : first + block.shape[1]] = block
        return out.T

    def predict(self, rows: Rows) -> Array:
        """Each row's class index."""
        return np.concatenate([np.empty(0, np.int64), *(self.vote(block.T) for _, block in self._blocks(rows))])

    def vote(self, decision: Array) -> Array:
        """The class that wins most pairs; of equals, the first."""
        return votes(decision, self.classes).argmax(axis=1)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_sources"}

    @cached_property
    def _sources(self) -> _Sources:
        points = lay_out(self.vectors, self.kernel, self.origin if len(self.origin) else None)
        order = points.order() if len(self.row_ids) > WORTH_ORDERING else np.arange(len(self.row_ids))
        coef = self.coef.take(order)
        return _Sources(
            points, order, coef, precision.weight_norms(points, order, coef), np.abs(coef.values).max(initial=0)
        )

    def _blocks(self, rows: Rows) -> Iterator[tuple[int, Array]]:
        points, width = self._sources.points, self.features
        if sparse.issparse(rows) and sparse.issparse(points.rows):
            width = rows.nnz // max(rows.shape[0], 1) + np.count_nonzero(points.origin)
        step = max(64, BLOCK_CELLS // max(len(self.bias), width, 64))
        for first in range(0, rows.shape[0], step):
            with serial_blas:
                block = self._decide(rows if rows.shape[0] <= step else rows[first : first + step])
            yield first, block

    def _decide(self, rows: Rows) -> Array:
        """(pairs, rows). Values whose sign float32 leaves in doubt are computed again, so no vote depends on it."""
        sources, order, coef, norms, largest = self._sources
        points = sources.like(rows)
        index = np.arange(rows.shape[0])
        fine = self.kernel.name == "linear" or len(index) * len(order) * sources.cost < SMALL
        if fine or precision.precision_for(sources, order, largest) == np.float64:
            return points.sums(index, sources, order, coef, np.float64) + self.bias[:, None]

        if len(order) > WORTH_ORDERING:
            index = points.order()
        values = points.sums(index, sources, order, coef, np.float32)
        values += self.bias[:, None]
        clear = (np.abs(values) > precision.doubts(points, index, norms[:, None], np.float32)) & np.isfinite(values)
        again = np.flatnonzero(~clear.all(axis=0))
        if len(again):
            values[:, again] = points.sums(index[again], sources, order, coef, np.float64) + self.bias[:, None]
        return values.take(np.argsort(index), axis=1) if len(order) > WORTH_ORDERING else values

    def to_arrays(self) -> Arrays:
        kernel = self.kernel
        return {
            **pack_rows(self.vectors),
            "kernel": np.array([NAMES.index(kernel.name), kernel.gamma, kernel.degree, kernel.coef0], np.float64),
            "classes": np.array([self.classes], np.int64),
            "row_ids": self.row_ids,
            "coef_starts": self.coef.starts,
            "coef_pairs": self.coef.outputs,
            "coef": self.coef.values,
            "bias": self.bias,
            "origin": self.origin,
            "steps": self.steps,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Svm":
        """Undo ``to_arrays``. The kernels do not check indices, so everything is checked here."""
        try:
            reals = [vector(arrays, name, np.float64) for name in ("kernel", "coef", "bias", "origin")]
            (kind, gamma, degree, coef0), values, bias, origin = reals
            wholes = ("coef_starts", "coef_pairs", "row_ids", "steps")
            starts, pairs, ids, steps = (vector(arrays, name, np.int64) for name in wholes)
            [classes] = vector(arrays, "classes", np.int64).tolist()
            for name, entries in (("coef_starts", "coef"), ("x_indptr", "x_data")):
                if name in arrays and not spans(arrays[name], len(arrays[entries])):
                    raise ValueError(f"{name} does not rise from 0 to the number of entries")
            vectors = unpack_rows(arrays)
            coef = Weights(starts, pairs, values, len(bias))
            for matrix in filter(sparse.issparse, (vectors, coef.as_csr())):
                matrix.check_format()
            count, features = vectors.shape
            cells = vectors.data if sparse.issparse(vectors) else vectors
            rules = {
                "kernel": kind in range(len(NAMES)) and gamma >= 0 and degree in range(MOST_DEGREE + 1),
                "bias": classes >= 2 and len(bias) == pair_count(classes),
                "coef": len(ids) == count == len(starts) - 1 and (classes > 2 or np.all(np.diff(starts) == 1)),
                "origin": len(origin) in (0, features) and 0 < features < 2**31,
                "x": cells.dtype == np.float64 and np.isfinite(cells).all(),
            }
            if broken := [name for name, holds in rules.items() if not holds]:
                raise ValueError(f"{broken[0]} does not fit the others")
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise InputError(f"The SVM's arrays are damaged: {error}") from error
        kernel = Kernel(NAMES[int(kind)], float(gamma), int(degree), float(coef0))
        return cls(kernel, classes, vectors, ids, coef, bias, origin, steps)
