"""Many dense columns: the products are BLAS's work."""

from functools import cached_property
from typing import Any

import numpy as np

from margrave.algorithms.compiled import compiled_sums
from margrave.algorithms.kernels import RBF, Sink, finish
from margrave.algorithms.layouts.points import DensePoints, Points, Tiles
from margrave.algorithms.memory import aligned
from margrave.algorithms.rows import Array
from margrave.algorithms.simd import padded

SOURCES, TARGETS = 256, 768
"""The size of one matrix product."""


class WidePoints(DensePoints):
    batch = 64

    @cached_property
    def cost(self) -> float:  # type: ignore[override]
        return 1.5 + 0.055 * self.rows.shape[1]

    def tiles(self, targets: Array, dtype: Any) -> Tiles:
        shape = self.kernel.shape
        cells, target_terms = self._scaled(targets, dtype, padded(len(targets)))
        with np.errstate(over="ignore"):
            target_terms = target_terms.astype(dtype)

        def evaluate(others: Points, sources: Array, sink: Sink, first: int) -> None:
            assert isinstance(others, WidePoints)
            for start in range(0, len(sources), SOURCES):
                members = np.arange(start, min(start + SOURCES, len(sources)))
                block, terms = others._scaled(sources[members], dtype, len(members))
                if shape.kind != RBF:
                    terms.fill(shape.coef0)
                for at in range(0, len(cells), TARGETS):
                    tile = cells[at : at + TARGETS]
                    products = aligned((len(block), len(tile)), dtype)
                    if len(targets) - at < len(tile) // 2:  # mostly padding, as when one row is predicted
                        products.fill(0)
                        tile = tile[: len(targets) - at]
                    with np.errstate(over="ignore", invalid="ignore"):  # rows far out; callers check the sums
                        np.matmul(block, tile.T, out=products[:, : len(tile)])
                    finish(shape, products, members, terms, len(block), target_terms[at:], first + at, len(tile), sink)

        return evaluate

    def _scaled(self, index: Array, dtype: Any, length: int) -> tuple[Array, Array]:
        """The rows less the origin, scaled and padded with zeros; and minus half of each one's squared length."""
        cells, terms = np.empty((length, self.rows.shape[1]), dtype), np.zeros(length)
        cells[len(index) :] = 0
        _gather(self.rows, index, self.origin, self.kernel.shape.scale, cells, terms)
        return cells, terms


@compiled_sums
def _gather(rows: Array, index: Array, origin: Array, scale: float, cells: Array, terms: Array) -> None:
    for k in range(len(index)):
        i, total = index[k], 0.0
        for c in range(rows.shape[1]):
            value = (rows[i, c] - origin[c]) * scale
            cells[k, c] = value
            total += value * value
        terms[k] = -0.5 * total
