"""Rows that are ready for kernel computations, and the two things computed from them: kernel rows and weighted sums."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from margrave.algorithms.compiled import compiled_sums
from margrave.algorithms.kernels import Kernel, Sink
from margrave.algorithms.memory import aligned
from margrave.algorithms.rows import Array, Rows, dense, plain
from margrave.algorithms.simd import padded
from margrave.algorithms.threads import checkpoint, serial_blas, spread
from margrave.errors import InputError

Tiles = Callable[["Points", Array, Sink, int], None]
"""Prepared targets. Called with points, the index of the sources among them, a sink, and the targets' place in it."""

SLAB = 1536
"""Targets that one thread takes at a time."""
WORTH_A_THREAD = 400_000
"""Nanoseconds of work below which waking a thread costs more than it saves."""


class Weights(NamedTuple):
    """A CSR matrix of sources by outputs, without scipy's cost of making one."""

    starts: Array
    outputs: Array
    values: Array
    width: int

    @classmethod
    def single(cls, values: Array) -> "Weights":
        return cls(np.arange(len(values) + 1), np.zeros(len(values), np.int64), values, 1)

    @classmethod
    def gather(cls, rows: Array, outputs: Array, values: Array, width: int) -> tuple[Array, "Weights"]:
        """From entries in any order: the distinct rows, rising, and their weights."""
        order = np.argsort(rows, kind="stable")
        sources, starts = np.unique(rows[order], return_index=True)
        return sources.astype(np.int64), cls(
            np.append(starts, len(rows)), outputs[order].astype(np.int64), values[order], width
        )

    def take(self, sources: Array) -> "Weights":
        """The weights of some sources, in that order."""
        counts = np.diff(self.starts)[sources]
        starts = np.append(0, np.cumsum(counts))
        entries = np.repeat(self.starts[sources] - starts[:-1], counts) + np.arange(starts[-1])
        return Weights(starts, self.outputs[entries], self.values[entries], self.width)

    def as_csr(self) -> Any:
        return sparse.csr_array((self.values, self.outputs, self.starts), shape=(len(self.starts) - 1, self.width))


class Points(ABC):
    """Rows under a kernel. Every method takes int64 indices into them, so that no subset is copied."""

    rows: Rows
    squares: Array
    """Each row's squared length, after subtracting the origin and scaling."""
    cost: float
    """Roughly the nanoseconds that one float32 kernel value takes."""
    batch: int
    """The fewest sources that are worth a pass over the targets."""

    def __init__(self, rows: Rows, kernel: Kernel, origin: Array) -> None:
        self.kernel = kernel
        self.origin = origin

    def like(self, rows: Rows) -> Self:
        """Other rows in the same layout, to pair with these."""
        return type(self)(rows, self.kernel, self.origin)

    @abstractmethod
    def tiles(self, targets: Array, dtype: Any) -> Tiles:
        """Prepare some of these rows as targets."""

    def centred(self, index: Array) -> Rows:
        """Some rows, less the origin."""
        return self.rows[index] - self.origin

    def order(self) -> Array:
        """All rows, in the order in which sums over them are fastest."""
        return np.arange(self.rows.shape[0])

    def diagonal(self, index: Array) -> Array:
        """K(x, x)."""
        if self.kernel.name == "rbf":
            return np.ones(len(index))
        shape = self.kernel.shape
        inner = self.squares[index] + shape.coef0
        return np.tanh(inner) if self.kernel.name == "sigmoid" else inner**shape.degree

    @cached_property
    def grain(self) -> tuple[Array, Array]:
        """Arrays (a, b) such that K(target i, source j) is wrong by no more than about a[i] * b[j] roundings."""
        shape = self.kernel.shape
        if self.kernel.name == "rbf":
            return self._rbf_grain(), np.ones(len(self.squares))
        with np.errstate(over="ignore"):
            size = np.sqrt(self.squares + abs(shape.coef0))
            size = 1 + size if self.kernel.name == "sigmoid" else size**shape.degree
        if size.max(initial=0) > 1e75:
            raise InputError(f"The {self.kernel.name} kernel overflows on values this large. Scale the columns.")
        return (2 + shape.degree) * size, size

    @cached_property
    def fingerprints(self) -> Array:
        """A number for each row, the same for equal rows."""
        with serial_blas:  # BLAS's own threads would go on spinning, on cores that other workers need
            return self.rows @ np.sin(np.arange(1.0, self.rows.shape[1] + 1))

    def _rbf_grain(self) -> Array:
        return 2 + self.squares

    def sums(self, targets: Array, others: "Points", sources: Array, weights: Weights, dtype: Any) -> Array:
        """``out[o, t] = sum over s of weights[s, o] * K(others[sources[s]], self[targets[t]])``, in float64.

        ``dtype`` is that of the kernel values. The result does not depend on the number of threads.
        """
        if self.kernel.name == "linear":
            return self._linear_sums(targets, others, sources, weights)
        out = aligned((weights.width, padded(len(targets))), np.float64)
        out.fill(0)
        no_matrix = np.empty((0, 0), dtype)
        # Some 50 ms between checkpoints.
        stride = max(256, int(5e7 / (SLAB * self.cost)))

        def add_slab(first: int) -> None:
            tiles = self.tiles(targets[first : first + slab], dtype)
            for start in range(0, len(sources), stride):
                checkpoint()
                sink = Sink(no_matrix, out, weights.starts[start:], weights.outputs, weights.values)
                tiles(others, sources[start : start + stride], sink, first)

        slab = self.slab(len(targets), len(sources))
        spread(add_slab, range(0, len(targets), slab))
        return out[:, : len(targets)]

    def slab(self, targets: int, sources: int) -> int:
        """How many targets go to a thread at a time: even shares, and at least two where that pays."""
        work = targets * (sources + 10) * self.cost
        shares = max(min(-(-targets // SLAB), int(work / WORTH_A_THREAD)), targets // (8 * SLAB))
        shares += shares % 2 if work > 4 * WORTH_A_THREAD else 0
        return padded(max(1, -(-targets // max(shares, 1))))

    def _linear_sums(self, targets: Array, others: "Points", sources: Array, weights: Weights) -> Array:
        """The sources collapse into one row an output."""
        normals = (weights.as_csr().T @ others.centred(sources)).T
        out = np.empty((weights.width, len(targets)))
        for first in range(0, len(targets), 8 * SLAB):
            block = self.centred(targets[first : first + 8 * SLAB]) @ normals
            out[:, first : first + 8 * SLAB] = dense(block).T
        return out


class DensePoints(Points):
    """Keeps the rows as they are, and subtracts the origin as it goes."""

    def __init__(self, rows: Rows, kernel: Kernel, origin: Array) -> None:
        super().__init__(rows, kernel, origin)
        self.rows = plain(dense(rows), np.float64)

    @cached_property
    def squares(self) -> Array:  # type: ignore[override]
        squares = np.empty(len(self.rows))
        _squares(self.rows, self.origin, self.kernel.shape.scale, squares)
        return squares


@compiled_sums
def _squares(rows: Array, origin: Array, scale: float, out: Array) -> None:
    for i in range(rows.shape[0]):
        total = 0.0
        for c in range(rows.shape[1]):
            value = (rows[i, c] - origin[c]) * scale
            total += value * value
        out[i] = total
