"""Newton steps on the free rows, for problems on which SMO crawls: a large C, a linear kernel, a small gamma.

There the kernel matrix of the free rows is nearly singular, and the way to the optimum is a long, flat valley. A Newton
step follows it until a row meets its bound; that row is held there, and the step goes on with the others.
"""

import numpy as np

from margrave.algorithms.compiled import compiled_sums
from margrave.algorithms.dual import Dual
from margrave.algorithms.rows import Array

MOST_ROWS = 2500


def cost(rows: int) -> float:
    """The nanoseconds of SMO for which one ``newton_step`` is a fair exchange."""
    return 30_000 + rows * rows * (10 + 0.05 * rows)


def newton_step(gram: Array, dual: Dual, flat: float) -> None:
    """Improve ``dual.coef``, all free, given the lower triangle of their kernel matrix, which is overwritten.

    ``flat`` is the matrix's relative error. Adding that much to the diagonal makes it definite, and can only shorten
    a step, so the objective always falls.
    """
    count = len(gram)
    gram.flat[:: count + 1] *= 1 + flat * count**0.5
    try:
        factor = np.ascontiguousarray(np.linalg.cholesky(gram))
    except np.linalg.LinAlgError:
        return
    # Each row that is held costs a pass over the factor, which is dear once that is out of cache.
    basis = gram[: max(40, 60_000 // count)]
    _follow(factor, dual, basis, np.empty((2, count)), np.zeros(count, np.bool_))


@compiled_sums
def _forward(factor: Array, vector: Array, first: int) -> None:
    """vector <- factor^-1 vector, which is 0 before ``first``."""
    for i in range(first, len(vector)):
        vector[i] = (vector[i] - _dot(factor[i, first:i], vector[first:i])) / factor[i, i]


@compiled_sums
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@compiled_sums
def _subtract(a: Array, weight: float, b: Array) -> None:
    for k in range(len(a)):
        a[k] -= weight * b[k]


@compiled_sums
def _follow(factor: Array, dual: Dual, basis: Array, scratch: Array, held: Array) -> None:
    """With K = LL', the step is L'^-1 of the *pull* L^-1 residual, less its parts along the constraints' ``basis``."""
    coef, residual, low, high, price = dual
    count, pull, step = len(coef), scratch[0], scratch[1]
    equality = np.isnan(price)
    for i in range(count):
        pull[i] = residual[i] - (residual[0] if equality else price)
    _forward(factor, pull, 0)

    blocked = -1
    for constraints in range(0 if equality else -1, len(basis)):
        if constraints >= 0:
            normal = basis[constraints]
            for i in range(count):
                normal[i] = blocked < 0 or i == blocked
            _forward(factor, normal, max(blocked, 0))
            for earlier in range(2 * constraints):  # twice over, or rounding leaves it askew
                _subtract(normal, _dot(normal, basis[earlier % constraints]), basis[earlier % constraints])
            length = np.sqrt(_dot(normal, normal))
            for i in range(count):
                normal[i] /= length
            _subtract(pull, _dot(pull, normal), normal)

        for i in range(count):
            step[i] = pull[i]
        total = moving = 0.0
        for i in range(count - 1, -1, -1):
            step[i] /= factor[i, i]
            _subtract(step[:i], step[i], factor[i, :i])
            total, moving = total + (0 if held[i] else step[i]), moving + (not held[i])
        if not np.isfinite(total) or moving <= equality:
            break
        share, blocked = 1.0, -1
        for i in range(count):
            step[i] = 0 if held[i] else step[i] - (total / moving if equality else 0)
            room = (high[i] if step[i] > 0 else low[i]) - coef[i]
            if abs(share * step[i]) > abs(room):
                share, blocked = room / step[i], i
        for i in range(count):
            coef[i] = min(max(coef[i] + share * step[i], low[i]), high[i])
            pull[i] *= 1 - share
        if blocked < 0:
            break
        coef[blocked], held[blocked] = high[blocked] if step[blocked] > 0 else low[blocked], True
