"""A start for problems whose rows hardly feel one another, as with a very large gamma.

Nearly every row is then free, and blocks that hold them all would be vast and almost empty. Instead, short runs of
neighbouring rows are solved in turn, with the bias held at a price that is moved until the coefficients add up to 0.
"""

from typing import Any

import numpy as np

from margrave.algorithms.dual import Dual, Standing
from margrave.algorithms.layouts.points import Points, Weights
from margrave.algorithms.rows import Array
from margrave.algorithms.selection import evenly
from margrave.algorithms.smo import solve_block
from margrave.algorithms.threads import hurried, spread

RUN, RUNS_AT_ONCE, LEAST_ROWS = 384, 4, 2500
LOOSE = 0.15
"""A typical row's kernel values with all the others add up to less than this."""
PROBES, MOST_SWEEPS = 15, 12


def is_loose(points: Points, index: Array) -> bool:
    if points.kernel.name != "rbf" or len(index) < LEAST_ROWS:
        return False
    probes = evenly(index, PROBES)
    each = Weights(np.arange(PROBES + 1), np.arange(PROBES), np.ones(PROBES), PROBES)
    for others in index[:: len(index) // 100], index:  # most problems are ruled out by the first, small look
        felt = points.sums(others, points, probes, each, np.float32)
        if np.median(felt.sum(axis=1) - np.isin(probes, others)) > LOOSE:
            return False
    return True


def sweep(points: Points, index: Array, dual: Dual, tol: float, slack: float, budget: int, dtype: Any) -> int:
    """Move ``dual`` from zero towards the optimum, for as long as that goes quickly. Returns the steps taken.

    If it goes well, the coefficients add up to within ``slack`` of 0.
    """
    runs = np.array_split(np.arange(len(index)), -(-len(index) // RUN))
    turns = -(-len(runs) // RUNS_AT_ONCE)
    price, gap, steps = _lonely_price(dual), 2.0, 0

    def settle(run: Array) -> tuple[Array, int]:
        part, goal = dual.take(run)._replace(price=price), max(0.01 * gap, 0.2 * tol)
        taken = solve_block(points, index[run], part, goal, each, dtype) if Standing.of(part).gap > goal else 0
        return part.coef, taken

    for number in range(MOST_SWEEPS):
        each = (budget - steps) // len(runs)
        for turn in range(turns):
            if hurried():
                return steps
            together = runs[turn::turns]  # far apart, so that they can be solved side by side
            coefs, taken = zip(*spread(settle, together), strict=True)
            rows, coef, steps = np.concatenate(together), np.concatenate(coefs), steps + sum(taken)
            change, dual.coef[rows] = coef - dual.coef[rows], coef
            if change.any():
                weights = Weights.single(change[change != 0])
                dual.residual[:] -= points.sums(index, points, index[rows[change != 0]], weights, dtype)[0]
        if abs(excess := dual.coef.sum()) > slack:
            price += excess / max(np.count_nonzero(dual.free), len(index) / 2)
        before, gap = gap, Standing.of(dual._replace(price=price)).gap
        if (gap <= tol / 2 and abs(excess) <= slack) or (number > 1 and gap > max(0.7 * before, 4 * tol)):
            break
    return steps


def _lonely_price(dual: Dual) -> float:
    """The bias if no row felt any other, by bisection."""
    low, high = -1.0, 1.0
    for _ in range(20):
        price = (low + high) / 2
        low, high = (price, high) if np.clip(dual.residual - price, dual.low, dual.high).sum() > 0 else (low, price)
    return price
