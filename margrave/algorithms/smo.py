"""Sequential minimal optimisation with second-order selection (Fan, Chen and Lin 2005), on a block of rows.

Kernel rows are computed in batches, and only for rows that violate. SMO runs on a compact working set of those, in the
kernel's own precision; the block's float64 residuals then catch up from the stored kernel rows.
"""

from typing import Any, NamedTuple

import numpy as np

from margrave.algorithms import newton
from margrave.algorithms.compiled import compiled
from margrave.algorithms.dual import Dual, survey
from margrave.algorithms.kernels import into_matrix
from margrave.algorithms.layouts.points import Points
from margrave.algorithms.memory import aligned, borrowed
from margrave.algorithms.rows import Array
from margrave.algorithms.selection import worst
from margrave.algorithms.simd import (
    add_scaled,
    filled,
    first_equal,
    if_above,
    lanes,
    larger,
    largest,
    load,
    padded,
    store,
)
from margrave.algorithms.threads import checkpoint, hurried, spread

WORKING_SET = 4095
"""The most rows in a working set. One more lane holds the price."""
SPARE = 192
"""Rows at their bounds that join the free ones in a working set, at least."""
WORK = 200_000_000.0
"""Nanoseconds between two checkpoints, roughly."""
FIRST_TURN = 1_000_000.0
"""Nanoseconds of SMO before Newton steps are considered."""
CRAWL = 4
"""SMO steps for each row that has taken part, from which Newton steps are tried."""
INNER = 0.15
"""A working set is solved until its gap is this share of the block's."""


class _Cache(NamedTuple):
    rows: Array
    """(block, padded block): kernel rows in the order in which they were computed."""
    slots: Array
    present: Array
    diagonal: Array


class _WorkingSet(NamedTuple):
    members: Array
    coef: Array
    residual: Array
    no_rise: Array
    """0, or minus infinity where the row cannot rise, so that adding it masks the row."""
    no_fall: Array
    diagonal: Array
    gram: Array
    gathered: Array


class Block:
    """The arrays in which up to ``count`` rows are solved. Kernel values go in ``memory``, of their own type."""

    def __init__(self, count: int, memory: Array) -> None:
        width, size = padded(count), padded(min(count, WORKING_SET) + 1)
        self.residual = aligned((width,), np.float64)
        self.residual.fill(0)
        gram, rows = memory[: size * size], memory[size * size :].reshape(count, width)
        self.cache = _Cache(rows, np.empty(count, np.int64), np.zeros(count, np.bool_), np.empty(count))
        members, coef, gathered = np.empty(count, np.int64), np.empty(size), np.empty(size, np.bool_)
        residual, no_rise, no_fall, diagonal = aligned((4, size), memory.dtype)
        self.work = _WorkingSet(members, coef, residual, no_rise, no_fall, diagonal, gram, gathered)
        self.flat = 8 * float(np.finfo(memory.dtype).eps)
        """Curvature below this share of the diagonal is rounding error."""

    @staticmethod
    def length(count: int) -> int:
        return count * padded(count) + padded(min(count, WORKING_SET) + 1) ** 2

    def advance(
        self, dual: Dual, tol: float, stored: int, batch: int, budget: int, time: float
    ) -> tuple[int, int, float]:
        """Work with the kernel rows at hand, for about ``time`` nanoseconds. ``dual`` must have this block's residual.

        Returns how many of ``work.members`` need their kernel rows (-1: solved), the steps taken, and the time spent.
        Time is counted and not measured, so that the machine's load changes no result.
        """
        return advance_block(dual, self.cache, self.work, tol, self.flat, stored, batch, budget, time)

    def try_newton(self, dual: Dual, spent: float) -> bool:
        """Take a Newton step if it is a fair exchange for the time that SMO has spent since the last."""
        free = np.flatnonzero(dual.free & self.cache.present)
        if not 2 <= len(free) <= newton.MOST_ROWS or spent < newton.cost(len(free)):
            return False
        part, gram = dual.take(free), np.zeros((len(free), len(free)))
        _gather(self.cache, free, gram)
        newton.newton_step(gram, part, self.flat)
        _catch_up(dual, self.cache, free, part.coef, len(free))
        return True


def solve_block(points: Points, index: Array, dual: Dual, tol: float, budget: int, dtype: Any) -> int:
    """Bring the gap of the rows ``index`` within ``tol``, or spend ``budget`` steps trying. Returns the steps taken."""
    count = len(index)
    slab = points.slab(count, max(points.batch, count // 16))
    tiles = spread(lambda first: (points.tiles(index[first : first + slab], dtype), first), range(0, count, slab))
    steps, stored, since_newton, due = 0, 0, 0.0, FIRST_TURN
    with borrowed(Block.length(count), dtype) as memory:
        block = Block(count, memory)
        block.residual[:count], block.cache.diagonal[:] = dual.residual, points.diagonal(index)
        inner = dual._replace(residual=block.residual)
        while steps < budget and not hurried():
            checkpoint()
            batch, time = max(points.batch, stored // 3), min(due - since_newton, WORK)
            wanted, taken, spent = block.advance(inner, tol, stored, batch, budget - steps, time)
            steps += taken
            if wanted < 0:
                break
            if wanted:
                sources, sink = index[block.work.members[:wanted]], into_matrix(block.cache.rows[stored:])
                spread(lambda tile: tile[0](points, sources, sink, tile[1]), tiles)  # noqa: B023
                stored += wanted
            if (since_newton := since_newton + spent) >= due:
                if steps > CRAWL * stored and block.try_newton(inner, since_newton):
                    since_newton, due = 0.0, max(due / 2, FIRST_TURN / 10)
                else:
                    due = 1.3 * since_newton
    dual.residual[:] = block.residual[:count]
    return steps


@compiled
def _gather(cache: _Cache, members: Array, out: Array) -> None:
    for a in range(len(members)):
        row = cache.rows[cache.slots[members[a]]]
        for b in range(a + 1):
            out[a, b] = row[members[b]]


@compiled
def _catch_up(dual: Dual, cache: _Cache, members: Array, coef: Array, size: int) -> None:
    """Give the first ``size`` members new coefficients, and the block its new residuals."""
    rows, residual = cache.rows, dual.residual
    for k in range(size):
        i = members[k]
        change, dual.coef[i] = dual.coef[i] - coef[k], coef[k]
        if change != 0:
            row = cache.slots[i] * rows.shape[1]
            for t in range(0, len(dual.coef), lanes(rows)):
                add_scaled(residual, t, change, load(rows, row + t))


@compiled
def advance_block(
    dual: Dual,
    cache: _Cache,
    work: _WorkingSet,
    tol: float,
    flat: float,
    stored: int,
    batch: int,
    budget: int,
    allowance: float,
) -> tuple[int, int, float]:
    coef, residual, low, high, price = dual
    _, slots, present, _ = cache
    members, count = work.members, len(coef)
    steps, spent = 0, 0.0
    while steps < budget and spent < allowance:
        top, bottom, free, free_residual = survey(dual)
        if not top - bottom > tol:
            return -1, steps, spent
        near_top, near_bottom = (-np.inf, np.inf) if np.isnan(price) else (price, price)
        absent = 0
        for i in range(count):
            rises, falls = coef[i] < high[i], coef[i] > low[i]
            absent += rises & falls & (not present[i])
            near_top = max(near_top, residual[i] if present[i] & rises else -np.inf)
            near_bottom = min(near_bottom, residual[i] if present[i] & falls else np.inf)

        # A flag and not two calls, since each call would be compiled anew.
        fetch = near_top - near_bottom <= max(tol, 0.5 * (top - bottom))
        size = batch + absent if fetch else int(min(free + max(SPARE, free // 2), WORKING_SET))
        kept = absent if fetch else int(min(free, 0.75 * WORKING_SET))
        middle = free_residual / free if free else 0.5 * (top + bottom)
        size = worst(dual, present, not fetch, top, bottom, middle, size, kept, members)
        if fetch:
            for k in range(size):
                slots[members[k]], present[members[k]] = stored + k, True
            return size, steps, spent

        goal, each = max(0.9 * tol, INNER * (top - bottom)), 100 + 1.5 * size
        limit = min(budget - steps, 20 * size + 1000, 2 * size + int((allowance - spent) / each))
        taken = _smo(dual, cache, work, size, middle, goal, flat, limit)
        _catch_up(dual, cache, members, work.coef, size)
        steps += max(taken, 1)
        spent += taken * each + count * (15 + 0.3 * min(size, 2 * taken)) + 2000
    return 0, steps, spent


@compiled
def _gram_row(cache: _Cache, work: _WorkingSet, size: int, width: int, k: int) -> None:
    work.gathered[k] = True
    out = work.gram[k * width : (k + 1) * width]
    filled_to = size if k < size else 0
    if filled_to:
        row, members = cache.rows[cache.slots[work.members[k]]], work.members
        for t in range(size):
            out[t] = row[np.uint64(members[t])]
    for t in range(filled_to, width):
        out[t] = 0


@compiled
def _smo(
    dual: Dual, cache: _Cache, work: _WorkingSet, size: int, level: float, goal: float, flat: float, limit: int
) -> int:
    """Optimise pairs of the first ``size`` members, leaving the result in ``work.coef``.

    Residuals are taken relative to ``level``, where float32 is finest.
    """
    members, coef, residual, no_rise, no_fall, diagonal, gram, gathered = work
    low, high = dual.low, dual.high
    step = lanes(gram)
    width = (size + step) // step * step
    for k in range(width):
        gathered[k] = False
        if k < size:
            i = members[k]
            coef[k], residual[k], diagonal[k] = dual.coef[i], dual.residual[i] - level, cache.diagonal[i]
            no_rise[k], no_fall[k] = 0 if coef[k] < high[i] else -np.inf, 0 if coef[k] > low[i] else -np.inf
        else:
            # The price is a row without bounds whose kernel values are all 0.
            priced = k == size and not np.isnan(dual.price)
            coef[k], diagonal[k], residual[k] = 0, 0, dual.price - level if priced else 0
            no_rise[k] = no_fall[k] = 0 if priced else -np.inf

    zero, lowest = filled(gram, 0.0), filled(gram, -np.inf)
    i = j = 0
    move = 0.0
    for taken in range(limit):
        # Apply the last move, and find the row that most wants to rise.
        best, place, here = lowest, zero, zero
        for t in range(0, width, step):
            value = load(residual, t)
            if taken:
                value = value - (load(gram, i * width + t) - load(gram, j * width + t)) * move
                store(residual, t, value)
            value = value + load(no_rise, t)
            place, best, here = if_above(value, best, here, place), larger(value, best), here + step
        top = largest(best)
        i = first_equal(best, top, place)
        if not gathered[i]:
            _gram_row(cache, work, size, width, i)

        # Its partner is the row with which the objective falls most.
        floor = flat * abs(diagonal[i]) + 1e-30
        best, place, here, widest = zero, zero, zero, lowest
        for t in range(0, width, step):
            gap = load(no_fall, t) - load(residual, t) + top
            widest = larger(gap, widest)
            gap = larger(gap, zero)
            gain = gap * gap / larger(load(diagonal, t) + diagonal[i] - load(gram, i * width + t) * 2.0, floor)
            place, best, here = if_above(gain, best, here, place), larger(gain, best), here + step
        gain = largest(best)
        if not (largest(widest) > goal and gain > 0):
            return taken
        j = first_equal(best, gain, place)
        if not gathered[j]:
            _gram_row(cache, work, size, width, j)

        curvature = max(np.float64(diagonal[i]) + diagonal[j] - 2.0 * gram[i * width + j], floor)
        rise = high[members[i]] - coef[i] if i < size else np.inf
        fall = coef[j] - low[members[j]] if j < size else np.inf
        move = min((np.float64(top) - residual[j]) / curvature, min(rise, fall))
        # Land exactly on a bound, or the row would count as free.
        coef[i] = high[members[i]] if move == rise else coef[i] + move
        coef[j] = low[members[j]] if move == fall else coef[j] - move
        no_rise[i], no_fall[i] = -np.inf if move == rise else 0, 0
        no_rise[j], no_fall[j] = 0, -np.inf if move == fall else 0
    return limit
