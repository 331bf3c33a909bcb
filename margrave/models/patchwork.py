"""An SVM for each cell of space."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from margrave.algorithms.cells import cell_of
from margrave.algorithms.pairs import rows_by_class
from margrave.algorithms.rows import Array, Arrays, Rows
from margrave.algorithms.threads import spread
from margrave.errors import InputError
from margrave.models.svm import Svm


@dataclass(frozen=True, eq=False)
class Patchwork:
    """A row is decided by the support vectors of its own cell alone."""

    svm: Svm
    """Every cell's support vectors. Its bias is not used."""
    centres: Array
    cells: Array
    """The cell of each support vector."""
    biases: Array
    """(cells, pairs)."""

    @property
    def classes(self) -> int:
        return self.svm.classes

    @property
    def features(self) -> int:
        return self.svm.features

    def decision(self, rows: Rows) -> Array:
        cells = cell_of(rows, self.centres)
        out, places, patches = self.biases[cells], rows_by_class(cells, len(self.centres)), self._patches

        def decide(cell: int) -> None:
            out[places[cell]] = patches[cell].decision(rows[places[cell]])

        spread(decide, [cell for cell in patches if len(places[cell])])
        return out

    def vote(self, decision: Array) -> Array:
        return self.svm.vote(decision)

    @cached_property
    def _patches(self) -> dict[int, Svm]:
        svm = self.svm
        return {
            cell: replace(svm, vectors=svm.vectors[own], row_ids=svm.row_ids[own], coef=svm.coef.take(own), bias=bias)
            for cell, (own, bias) in enumerate(
                zip(rows_by_class(self.cells, len(self.biases)), self.biases, strict=True)
            )
            if len(own)
        }

    def to_arrays(self) -> Arrays:
        return self.svm.to_arrays() | {"centres": self.centres, "cells": self.cells, "biases": self.biases}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Patchwork":
        svm, centres, cells, biases = Svm.from_arrays(arrays), arrays["centres"], arrays["cells"], arrays["biases"]
        count = len(centres)
        shaped = (centres.shape, cells.shape, biases.shape) == (
            (count, svm.features),
            svm.row_ids.shape,
            (count, len(svm.bias)),
        )
        real = all(own.dtype == np.float64 and np.isfinite(own).all() for own in (centres, biases))
        if not (count and shaped and real and cells.dtype == np.int64 and np.all((cells >= 0) & (cells < count))):
            raise InputError("The patchwork's arrays are damaged")
        return cls(svm, centres, cells, biases)
