"""The dual problem in its general form, and which of its rows break the KKT conditions.

    minimise   1/2 c'Kc - t'c      subject to   low <= c <= high,   sum(c) unchanged

For classification t = y and c = y * alpha. The *residual* t - Kc is minus the gradient. A row can *rise* if c < high
and *fall* if c > low; it is *free* if it can do both. At the optimum no row that can rise has a larger residual than a
row that can fall. The *KKT gap* is the largest such difference, as in LIBSVM, and the bias lies between the two.

A problem may have a *price* in place of the equality: sum(c) may then change, and the bias is held at the price.
"""

from typing import NamedTuple

import numpy as np

from margrave.algorithms.compiled import compiled
from margrave.algorithms.rows import Array


class Dual(NamedTuple):
    """float64 arrays with an entry a row. Solvers change ``coef`` and ``residual`` in place."""

    coef: Array
    residual: Array
    low: Array
    high: Array
    price: float = np.nan

    @classmethod
    def start(cls, signs: Array, costs: Array) -> "Dual":
        """Classification from zero. ``signs`` are +1 and -1, and ``costs`` are each row's C."""
        bound = signs * costs
        return cls(np.zeros(len(signs)), signs.astype(np.float64), np.minimum(bound, 0.0), np.maximum(bound, 0.0))

    def take(self, rows: Array) -> "Dual":
        return Dual(self.coef[rows], self.residual[rows], self.low[rows], self.high[rows], self.price)

    @property
    def free(self) -> Array:
        return (self.coef > self.low) & (self.coef < self.high)

    def violations(self, bias: float) -> Array:
        """How far each row's residual is on the wrong side of the bias; below 0, how far it is on the right side."""
        excess = self.residual - bias
        return np.maximum(
            np.where(self.coef < self.high, excess, -np.inf), np.where(self.coef > self.low, -excess, -np.inf)
        )

    def may_violate(self, top: float, bottom: float, slack: float | Array = 0.0) -> Array:
        """The rows that are free, or would be half of a violating pair if their residual moved by ``slack``."""
        rising = (self.coef < self.high) & (self.residual + slack >= bottom)
        return rising | ((self.coef > self.low) & (self.residual - slack <= top))


class Standing(NamedTuple):
    """How near the optimum some rows are."""

    top: float
    """The largest residual that can rise."""
    bottom: float
    """The smallest residual that can fall."""
    free: float
    free_residual: float
    """The sum over the free rows."""

    @classmethod
    def of(cls, dual: Dual) -> "Standing":
        return cls(*survey(dual))

    @property
    def gap(self) -> float:
        return self.top - self.bottom

    @property
    def bias(self) -> float:
        """The mean residual of the free rows; without any, the middle of the range that the others allow."""
        if self.free:
            return self.free_residual / self.free
        ends = [end for end in (self.top, self.bottom) if np.isfinite(end)]
        return sum(ends) / max(len(ends), 1)


@compiled
def survey(dual: Dual) -> tuple[float, float, float, float]:
    """The fields of ``Standing``."""
    coef, residual, low, high, price = dual
    top, bottom = (-np.inf, np.inf) if np.isnan(price) else (price, price)
    free = total = 0.0
    for i in range(len(coef)):
        rises, falls = coef[i] < high[i], coef[i] > low[i]
        rising, falling = residual[i] if rises else -np.inf, residual[i] if falls else np.inf
        top = rising if rising > top else top
        bottom = falling if falling < bottom else bottom
        free += rises & falls
        total += residual[i] if rises & falls else 0.0
    return top, bottom, free, total
