"""Few columns: tiles of neighbouring rows, each about its own centre.

Columns that are constant in a tile cost nothing, and a source that is too far from the tile's bounding box to matter is
skipped. In a *compact* tile the RBF kernel uses |x|^2 + |z|^2 - 2 x.z; in any other it subtracts before it squares, at
twice the cost, so that nothing cancels.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from margrave.algorithms.compiled import compiled, compiled_sums
from margrave.algorithms.kernels import RBF, Shape, Sink, finish
from margrave.algorithms.layouts.points import DensePoints, Points, Tiles
from margrave.algorithms.memory import aligned
from margrave.algorithms.neighbours import neighbour_order
from margrave.algorithms.rows import Array
from margrave.algorithms.simd import EXP2_RANGE, filled, lanes, larger, largest, load, smaller, store

TILE = 192
"""Three strips. A power of two would map a tile's columns onto the same few cache sets."""
GROUP = 16
"""Sources that share a bounding box, and a call of ``finish``."""
FLOAT32_REACH = 30.0
"""Kernel values below 2^-30 are lost in float32's rounding of the others."""
COMPACT = 100.0
"""The largest squared half diagonal of a compact tile, on scaled rows."""


class _Tiles(NamedTuple):
    cells: Array
    """(tiles, live columns, TILE): scaled distances from the centre."""
    terms: Array
    """(tiles, TILE): minus half of each squared distance in a compact tile, and otherwise 0."""
    compact: Array
    scales: Array
    columns: Array
    """(tiles, live columns): which they are."""
    live: Array
    centres: Array
    low: Array
    high: Array
    targets: int


class _Scratch(NamedTuple):
    products: Array
    near: Array
    """One source, as seen from a tile's centre."""
    members: Array
    terms: Array
    low: Array
    high: Array


class NarrowPoints(DensePoints):
    batch = 24

    @cached_property
    def cost(self) -> float:  # type: ignore[override]
        return 1.2 + 0.05 * self.rows.shape[1]

    def order(self) -> Array:
        return neighbour_order(self.rows) if self.kernel.name != "linear" else super().order()

    def _rbf_grain(self) -> Array:
        return 2 + np.minimum(np.sqrt(self.squares), 1e7) + min(self.squares.max(initial=0), COMPACT) / 2

    def tiles(self, targets: Array, dtype: Any) -> Tiles:
        count, features = -(-len(targets) // TILE), self.rows.shape[1]
        shape = self.kernel.shape
        tiles = _Tiles(
            aligned((count, features, TILE), dtype),
            np.zeros((count, TILE), dtype),
            np.empty(count, np.bool_),
            np.empty(count),
            np.empty((count, features), np.int64),
            np.empty(count, np.int64),
            np.empty((count, features)),
            np.empty((count, features)),
            np.empty((count, features)),
            len(targets),
        )
        _build(self.rows, targets, shape, self.origin, tiles, np.empty((features, TILE)))
        scratch = _Scratch(
            aligned((GROUP, TILE), dtype),
            np.empty(features, dtype),
            np.empty(GROUP, np.int64),
            np.empty(GROUP),
            *np.empty((2, 1, features)),
        )
        reach = FLOAT32_REACH if dtype == np.float32 else EXP2_RANGE

        def evaluate(others: Points, sources: Array, sink: Sink, first: int) -> None:
            _evaluate(tiles, others.rows, sources, shape, reach, scratch, sink, first)

        return evaluate


@compiled
def _bound(rows: Array, index: Array, start: int, stop: int, low: Array, high: Array) -> None:
    for c in range(rows.shape[1]):
        low[c], high[c] = np.inf, -np.inf
    for k in range(start, stop):
        i = index[k]
        for c in range(rows.shape[1]):
            value = rows[i, c]
            low[c] = value if value < low[c] else low[c]
            high[c] = value if value > high[c] else high[c]


@compiled
def _build(rows: Array, targets: Array, shape: Shape, origin: Array, tiles: _Tiles, raw: Array) -> None:
    cells, target_terms, compact, scales, columns, live, centres, low, high, total = tiles
    features = rows.shape[1]
    for tile in range(len(live)):
        for t in range(TILE):  # the last tile is filled up with its last row
            row = rows[targets[min(tile * TILE + t, total - 1)]]
            for c in range(features):
                raw[c, t] = row[c]
        count, diagonal = 0, 0.0
        for c in range(features):
            least = most = load(raw, c * TILE)
            for t in range(0, TILE, lanes(raw)):
                least, most = smaller(least, load(raw, c * TILE + t)), larger(most, load(raw, c * TILE + t))
            low[tile, c], high[tile, c] = -largest(least * -1.0), largest(most)
            half = 0.5 * (high[tile, c] - low[tile, c]) * shape.scale
            diagonal += half * half
        compact[tile] = shape.kind == RBF and diagonal <= COMPACT
        # In float64 a loose tile keeps its values as they are, since only their own difference is exact.
        untouched = shape.kind == RBF and not compact[tile] and cells.itemsize == 8
        scales[tile] = 1.0 if untouched else shape.scale

        for c in range(features):
            centre = origin[c]
            if compact[tile]:
                centre = low[tile, c] + 0.5 * (high[tile, c] - low[tile, c])
            elif shape.kind == RBF:
                # The box's nearest point to the origin: amid the bulk of the rows, whatever the outliers.
                centre = min(max(centre, low[tile, c]), high[tile, c])
            if low[tile, c] != centre or high[tile, c] != centre:
                centre = 0.0 if untouched else centre
                out = cells[tile, count]
                for t in range(TILE):
                    out[t] = (raw[c, t] - centre) * scales[tile]
                columns[tile, count], centres[tile, count] = c, centre
                count += 1
        live[tile] = count
        if compact[tile]:
            for t in range(0, TILE, lanes(cells)):
                squares = filled(cells, 0.0)
                for k in range(count):
                    cell = load(cells, (tile * features + k) * TILE + t)
                    squares = squares + cell * cell
                store(target_terms, tile * TILE + t, squares * -0.5)


@compiled_sums
def _distances(low: Array, high: Array, tile: int, lows: Array, highs: Array, row: int) -> tuple[float, float]:
    """Squared distances between a tile's box and another: over all columns, and over the tile's constant ones."""
    whole = constant = 0.0
    for c in range(low.shape[1]):
        below, above = low[tile, c] - highs[row, c], lows[row, c] - high[tile, c]
        gap = below if below > above else above
        square = gap * gap if gap > 0 else 0.0
        whole += square
        constant += square if low[tile, c] == high[tile, c] else 0.0
    return whole, constant


@compiled
def _evaluate(
    tiles: _Tiles,
    rows: Array,
    sources: Array,
    shape: Shape,
    reach: float,
    scratch: _Scratch,
    sink: Sink,
    first: int,
) -> None:
    cells, target_terms, compact, scales, columns, live, centres, low, high, total = tiles
    products, near, members, terms, group_low, group_high = scratch
    step, features, rbf = lanes(cells), rows.shape[1], shape.kind == RBF
    half = 0.5 * shape.scale * shape.scale
    matrix, zero = sink.matrix, filled(cells, 0.0)
    for start in range(0, len(sources), GROUP):
        stop = min(start + GROUP, len(sources))
        if rbf:
            _bound(rows, sources, start, stop, group_low[0], group_high[0])
        for tile in range(len(live)):
            far = rbf and half * _distances(low, high, tile, group_low, group_high, 0)[0] > reach
            if far and not len(matrix):
                continue
            width, count, used = min(TILE, total - tile * TILE), 0, live[tile]
            subtract = rbf and not compact[tile]
            for s in range(start, stop):
                i = sources[s]
                term, skip = shape.coef0, far
                # A tile with no constant column is seldom out of one source's reach if it is within its group's.
                if rbf and used < features and not far:
                    whole, constant = _distances(low, high, tile, rows, rows, i)
                    term, skip = -half * constant, half * whole > reach
                if skip:
                    for t in range(0, width if len(matrix) else 0, step):
                        store(matrix, s * matrix.shape[1] + first + tile * TILE + t, zero)
                    continue
                square = 0.0
                for k in range(used):
                    value = (rows[i, np.uint64(columns[tile, k])] - centres[tile, k]) * scales[tile]
                    near[k] = value
                    square += value * value
                terms[count] = term - 0.5 * square if compact[tile] else term
                for t in range(0, width, 2 * step):
                    a = b = zero
                    at = tile * features * TILE + t
                    if subtract:
                        for k in range(used):
                            u, v = load(cells, at + k * TILE) - near[k], load(cells, at + k * TILE + step) - near[k]
                            a, b = a + u * u, b + v * v
                        factor = -0.5 if cells.itemsize == 4 else -half
                        a, b = a * factor, b * factor
                    else:
                        for k in range(used):
                            a = a + load(cells, at + k * TILE) * near[k]
                            b = b + load(cells, at + k * TILE + step) * near[k]
                    store(products, count * TILE + t, a)
                    store(products, count * TILE + t + step, b)
                members[count] = s
                count += 1
            finish(shape, products, members, terms, count, target_terms[tile], first + tile * TILE, width, sink)
