"""The binary solver: shrinking and blocks above ``smo``, and a check of the result in float64."""

from typing import Any, NamedTuple

import numpy as np

from margrave.algorithms import precision
from margrave.algorithms.dual import Dual, Standing
from margrave.algorithms.layouts.points import Points, Weights
from margrave.algorithms.rows import Array
from margrave.algorithms.selection import candidates, evenly
from margrave.algorithms.smo import solve_block
from margrave.algorithms.sweeps import is_loose, sweep
from margrave.algorithms.threads import hurried

BLOCK = 4096
"""The rows of a block, unless many rows are free."""
BLOCK_BYTES = 576_000_000
"""The most memory for a block's kernel rows: 12,000 x 12,000 in float32."""
SHRINK = 0.6
"""Rows are set aside only if no more than this share remains."""
CHECKS = 6


def step_budget(max_iter: int, rows: int) -> int:
    """The SMO steps that one problem may take. A problem that needs more is left unconverged."""
    return max_iter if max_iter >= 0 else 20_000_000 + 2000 * rows


class Solver:
    """Solves problems over some points, within one budget of SMO steps."""

    def __init__(self, points: Points, dtype: Any, budget: int) -> None:
        self.points, self.dtype, self.budget = points, dtype, budget

    def descend(self, index: Array, dual: Dual, tol: float) -> None:
        """Bring the gap of the rows ``index`` within ``tol``, from wherever ``dual`` stands.

        Each step solves a subset, by this same function, and then lets the other rows catch up with what changed.
        Once time is up, only the free rows catch up, since they set the bias.
        """
        largest = int((BLOCK_BYTES / np.dtype(self.dtype).itemsize) ** 0.5)
        while self.budget > 0 and (standing := Standing.of(dual)).gap > tol and not hurried():
            block = int(min(max(BLOCK, 1.5 * standing.free), largest))
            if len(index) <= min(1.25 * block, largest):
                self.budget -= solve_block(self.points, index, dual, tol, self.budget, self.dtype)
                return
            chosen, share = _subset(dual, standing, block)
            part = dual.take(chosen)
            goal = share * standing.gap
            self.descend(index[chosen], part, goal if goal > 2 * tol else tol)

            change = part.coef - dual.coef[chosen]
            moved, rest = np.flatnonzero(change), np.delete(np.arange(len(index)), chosen)
            rest = rest[dual.free[rest]] if hurried() else rest
            dual.residual[rest] -= self._sums(index[rest], index[chosen[moved]], change[moved], self.dtype)
            dual.coef[chosen], dual.residual[chosen] = part.coef, part.residual
            if not len(moved):  # the steps are below the coefficients' last digit
                return

    def check(self, index: Array, dual: Dual, targets: Array, tol: float) -> bool:
        """Compute doubtful residuals afresh in float64. Returns whether even that is fine enough for ``tol``."""
        support = np.flatnonzero(dual.coef)
        sources, coef = index[support], dual.coef[support]
        [norm] = precision.weight_norms(self.points, sources, Weights.single(coef))
        doubt = precision.doubts(self.points, index, norm, np.float32)
        rows = np.flatnonzero(precision.doubtful(dual, Standing.of(dual), doubt, tol))
        if len(rows):
            dual.residual[rows] = targets[rows] - self._sums(index[rows], sources, coef, np.float64)
        return precision.certain(self.points, index[rows], norm, tol)

    def response(self, index: Array, dual: Dual) -> tuple[Array, Array, float]:
        """How the solution answers a fall of the bias by 1: some free rows, their rough changes, and the total change.

        This is u = K^-1 1 over the free rows. The total, the *give*, comes from 2 sum(u) - u'Ku, whose error is the
        square of u's.
        """
        rows = evenly(np.flatnonzero(dual.free), BLOCK)
        unbounded = np.full(len(rows), np.inf)
        unit = Dual(np.zeros(len(rows)), np.ones(len(rows)), -unbounded, unbounded, 0.0)
        if len(rows):
            solve_block(self.points, index[rows], unit, 0.2, 4 * len(rows), self.dtype)
        return rows, unit.coef, float(unit.coef @ (1 + unit.residual))

    def shift(self, index: Array, dual: Dual, amount: float) -> None:
        """Add ``amount`` to sum(coef), as far as the bounds allow, and upset the residuals as little as may be."""
        start = dual.coef.copy()
        rows, direction, _ = self.response(index, dual)
        for _ in range(3):
            if direction.sum() > 0:
                wish = dual.coef[rows] + direction * (amount - (dual.coef - start).sum()) / direction.sum()
                dual.coef[rows] = np.clip(wish, dual.low[rows], dual.high[rows])
                direction = np.where(wish == dual.coef[rows], direction, 0)
        # What is left goes to the rows that most want to move that way.
        left = amount - (dual.coef - start).sum()
        if abs(left) > 1e-12 * abs(amount):
            order = np.argsort(-np.sign(left) * dual.residual, kind="stable")
            bound = (dual.high if left > 0 else dual.low)[order]
            room = np.abs(bound - dual.coef[order])
            share = np.clip(abs(left) - (np.cumsum(room) - room), 0, room)
            dual.coef[order] = np.where(share == room, bound, dual.coef[order] + np.sign(left) * share)
        moved = np.flatnonzero(dual.coef != start)
        dual.residual[:] -= self._sums(index, index[moved], (dual.coef - start)[moved], self.dtype)

    def _sums(self, targets: Array, sources: Array, weights: Array, dtype: Any) -> Array:
        return self.points.sums(targets, self.points, sources, Weights.single(weights), dtype)[0]


def _subset(dual: Dual, standing: Standing, block: int) -> tuple[Array, float]:
    """The rows to solve next, and the share of the gap at which to leave them.

    The more rows a subset leaves out that may yet violate, the less it pays to solve it closely.
    """
    rows = len(dual.coef)
    safe = np.flatnonzero(dual.may_violate(standing.top, standing.bottom))
    if len(safe) <= min(block, SHRINK * rows):
        return safe, 0.02
    violations = dual.violations(standing.bias if np.isnan(dual.price) else dual.price)
    wanted = np.count_nonzero(dual.free | (violations > 0))
    # Where most of what moves is the same free rows, time after time, the rows far from the margin can wait longer.
    near = int(max(block, 1.3 * wanted, rows / 3.5)) if standing.free > max(1500, wanted / 4) else rows
    if len(safe) <= min(near, SHRINK * rows):
        return safe, 0.05
    if near <= SHRINK * rows:
        return candidates(dual, violations, near), 0.2
    return candidates(dual, violations, min(block, int(0.85 * rows))), 0.15 if wanted < block else 0.3


class Solution(NamedTuple):
    coef: Array
    bias: float
    gap: float
    converged: bool
    steps: int

    def support(self, index: Array) -> "Support":
        """Those of the solved rows ``index`` that are support vectors, and the solution for them alone."""
        [used] = self.coef.nonzero()
        return index[used], self._replace(coef=self.coef[used])


Support = tuple[Array, Solution]


def solve(points: Points, index: Array, dual: Dual, targets: Array, tol: float, max_iter: int = -1) -> Solution:
    """Solve a whole problem whose linear term is ``targets``, from the start in ``dual``, and certify the result."""
    budget = step_budget(max_iter, len(index))
    solver = Solver(points, precision.precision_for(points, index, (dual.high - dual.low).max(initial=0)), budget)
    if not dual.coef.any() and dual.high.any() and dual.low.any() and is_loose(points, index):
        aim = precision.AIM * tol
        solver.budget -= sweep(points, index, dual, aim, 0.3 * aim * min(len(index) / 2, BLOCK), budget, solver.dtype)
        solver.shift(index, dual, -dual.coef.sum())
    gap = np.inf
    for _ in range(CHECKS):
        solver.descend(index, dual, precision.AIM * tol)
        late = hurried()
        certain = not late and solver.check(index, dual, targets, tol)
        before, standing = gap, Standing.of(dual)
        gap = max(standing.gap, 0.0)
        if gap <= precision.ACCEPTED * tol or solver.budget <= 0 or late:
            break
        if gap > before / 10:
            solver.dtype = np.float64
    return Solution(dual.coef, standing.bias, gap, certain and gap <= precision.ACCEPTED * tol, budget - solver.budget)
