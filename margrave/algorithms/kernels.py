"""The kernel functions, and the last step of every kernel computation.

A layout (``narrow``, ``wide`` or ``sparse``) computes the products of a few *sources* with a strip of *targets*.
``finish`` turns these into kernel values while they are in cache, and either stores them or adds them up with weights.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from margrave.algorithms.compiled import compiled
from margrave.algorithms.rows import Array
from margrave.algorithms.simd import EXP2_RANGE, add_scaled, exp2, filled, lanes, load, smaller, store

NAMES = ("rbf", "linear", "poly", "sigmoid")
RBF, LINEAR, POLY, SIGMOID = range(4)
MOST_DEGREE = 1000
LOG2_E = math.log2(math.e)


class Shape(NamedTuple):
    """A kernel as compiled code takes it. Rows are multiplied by ``scale``, which absorbs gamma."""

    kind: int
    degree: int
    coef0: float
    scale: float


@dataclass(frozen=True)
class Kernel:
    """rbf: exp(-gamma |x - z|^2); linear: x.z; poly: (gamma x.z + coef0)^degree; sigmoid: tanh(gamma x.z + coef0)."""

    name: str
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0

    @property
    def shiftable(self) -> bool:
        """Whether moving all rows by one vector leaves an SVM's problem as it was."""
        return self.name in ("rbf", "linear")

    @cached_property
    def shape(self) -> Shape:
        kind = NAMES.index(self.name)
        if kind == LINEAR:
            return Shape(kind, 1, 0.0, 1.0)
        if kind == RBF:  # K = 2^(x.z - |x|^2 / 2 - |z|^2 / 2) on scaled rows
            return Shape(kind, 0, 0.0, math.sqrt(2 * LOG2_E * self.gamma))
        return Shape(kind, int(self.degree), float(self.coef0), math.sqrt(self.gamma))


class Sink(NamedTuple):
    """Where kernel values go: to ``matrix[source, target]`` if it has rows, and otherwise to ``sums[output, target]``.

    For sums, ``starts``, ``outputs`` and ``weights`` are a CSR matrix of sources by outputs.
    If there is one output, every source has exactly one entry.
    """

    matrix: Array
    sums: Array
    starts: Array
    outputs: Array
    weights: Array


_NO_INDEX, _NO_NUMBERS, _NO_SUMS = np.empty(0, np.int64), np.empty(0), np.empty((0, 0))


def into_matrix(matrix: Array) -> Sink:
    return Sink(matrix, _NO_SUMS, _NO_INDEX, _NO_INDEX, _NO_NUMBERS)


@compiled
def finish(
    shape: Shape,
    products: Array,
    sources: Array,
    source_terms: Array,
    count: int,
    target_terms: Array,
    first: int,
    width: int,
    sink: Sink,
) -> None:
    """Apply the kernel to ``products[k, t] + source_terms[k] + target_terms[t]``, overwriting ``products``.

    Row k < ``count`` belongs to the sink's source ``sources[k]``, and column t < ``width`` to its target ``first + t``.
    """
    matrix, sums, starts, outputs, weights = sink
    step, stride = lanes(products), products.shape[1]
    one = filled(products, 1.0)
    for k in range(count):
        row = k * stride
        term = filled(products, source_terms[k])
        if shape.kind == RBF:
            for t in range(0, width, step):
                power = load(products, row + t) + load(target_terms, t) + term
                store(products, row + t, exp2(smaller(power, 0.0)))
        elif shape.kind == SIGMOID:
            for t in range(0, width, step):
                grown = exp2(smaller((load(products, row + t) + term) * (2 * LOG2_E), EXP2_RANGE))
                store(products, row + t, (grown - one) / (grown + one))
        else:
            for t in range(0, width, step):
                base = load(products, row + t) + term
                value = one
                for _ in range(shape.degree):
                    value = value * base
                store(products, row + t, value)

    if matrix.shape[0]:
        for k in range(count):
            for t in range(0, width, step):
                store(matrix, sources[k] * matrix.shape[1] + first + t, load(products, k * stride + t))
    elif sums.shape[0] == 1:
        # Widening to float64 costs as much as the kernel, so a few terms are added up first.
        for group in range(0, count, 16):
            for t in range(0, width, step):
                total = filled(products, 0.0)
                for k in range(group, min(group + 16, count)):
                    total = total + load(products, k * stride + t) * weights[starts[sources[k]]]
                add_scaled(sums, first + t, 1.0, total)
    else:
        for k in range(count):
            for entry in range(starts[sources[k]], starts[sources[k] + 1]):
                at, weight = outputs[entry] * sums.shape[1] + first, weights[entry]
                for t in range(0, width, step):
                    add_scaled(sums, at + t, weight, load(products, k * stride + t))
