"""Many dense columns: a matrix product, for which the targets are laid out once in panels."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from margrave.algorithms.compiled import compiled, compiled_sums
from margrave.algorithms.kernels import RBF, Shape, Sink, finish
from margrave.algorithms.layouts.points import DensePoints, Points, Tiles
from margrave.algorithms.memory import aligned
from margrave.algorithms.products import ROWS, VECTORS, add_products
from margrave.algorithms.rows import Array
from margrave.algorithms.simd import Vector, filled, lanes, store

SOURCES = 96
"""Rows that stay in the second cache while the panels pass. A multiple of ``ROWS``."""
DEPTH = 128
"""The columns of a panel that stay in the first cache while the sources pass."""


class _Panels(NamedTuple):
    cells: Array
    """(panels, columns, width): the targets less the origin, scaled, and padded with zeros."""
    terms: Array
    """(panels, width): minus half of each one's squared length."""
    targets: int


class _Scratch(NamedTuple):
    block: Array
    terms: Array
    members: Array
    products: Array


class WidePoints(DensePoints):
    batch = 64

    @cached_property
    def cost(self) -> float:  # type: ignore[override]
        return 1.5 + 0.055 * self.rows.shape[1]

    def tiles(self, targets: Array, dtype: Any) -> Tiles:
        shape, features = self.kernel.shape, self.rows.shape[1]
        width = VECTORS * Vector.BYTES // np.dtype(dtype).itemsize
        count = -(-len(targets) // width)
        panels = _Panels(aligned((count, features, width), dtype), np.zeros((count, width), dtype), len(targets))
        block, products = aligned((SOURCES, features), dtype), aligned((SOURCES, width), dtype)
        scratch = _Scratch(block, np.empty(SOURCES), np.empty(SOURCES, np.int64), products)
        _build(self.rows, targets, self.origin, shape.scale, panels, scratch)

        def evaluate(others: Points, sources: Array, sink: Sink, first: int) -> None:
            _evaluate(panels, others.rows, sources, self.origin, shape, scratch, sink, first)

        return evaluate


@compiled_sums
def _gather(rows: Array, index: Array, origin: Array, scale: float, padded: int, scratch: _Scratch) -> None:
    """Put the rows in the block, less the origin and scaled, and then zeros; and their terms beside it."""
    block = scratch.block
    for k in range(padded):
        total = 0.0
        if k < len(index):
            row = rows[index[k]]
            for c in range(len(row)):
                value = (row[c] - origin[c]) * scale
                block[k, c] = value
                total += value * value
        else:
            for c in range(block.shape[1]):
                block[k, c] = 0
        scratch.terms[k] = -0.5 * total


@compiled
def _build(rows: Array, targets: Array, origin: Array, scale: float, panels: _Panels, scratch: _Scratch) -> None:
    count, features, width = panels.cells.shape
    for panel in range(count):
        own, cells = targets[panel * width : (panel + 1) * width], panels.cells[panel]
        _gather(rows, own, origin, scale, len(own), scratch)
        for c in range(features):
            for t in range(0, width, lanes(cells)):
                store(cells, c * width + t, filled(cells, 0.0))
            for t in range(len(own)):
                cells[c, t] = scratch.block[t, c]
        for t in range(len(own)):
            panels.terms[panel, t] = scratch.terms[t]


@compiled
def _evaluate(
    panels: _Panels, rows: Array, sources: Array, origin: Array, shape: Shape, scratch: _Scratch, sink: Sink, first: int
) -> None:
    block, terms, members, products = scratch
    _, features, width = panels.cells.shape
    for start in range(0, len(sources), SOURCES):
        count = min(SOURCES, len(sources) - start)
        padded = -(-count // ROWS) * ROWS
        _gather(rows, sources[start : start + count], origin, shape.scale, padded, scratch)
        for k in range(count):
            members[k], terms[k] = start + k, terms[k] if shape.kind == RBF else shape.coef0
        for panel, cells in enumerate(panels.cells):
            used = min(width, panels.targets - panel * width)
            for at in range(0, padded * width, lanes(products)):
                store(products, at, filled(products, 0.0))
            for c in range(0, features, DEPTH):
                for k in range(0, padded, ROWS):
                    if VECTORS > 1 and used > lanes(products):
                        add_products(products[k:], block[k:, c:], cells[c : c + DEPTH], VECTORS)
                    else:
                        add_products(products[k:], block[k:, c:], cells[c : c + DEPTH], 1)
            finish(shape, products, members, terms, count, panels.terms[panel], first + panel * width, used, sink)
