"""Pairs of small classes, which share their kernel values.

Each class's block with itself is computed once, and serves all of its pairs. Each block between two classes serves both
halves of their matrix. With the whole matrix at hand, a run of pairs is one compiled call.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from margrave.algorithms import precision
from margrave.algorithms.compiled import compiled
from margrave.algorithms.dual import Dual, Standing, survey
from margrave.algorithms.kernels import into_matrix
from margrave.algorithms.layouts.points import Points
from margrave.algorithms.memory import borrowed
from margrave.algorithms.rows import Array
from margrave.algorithms.simd import padded
from margrave.algorithms.smo import Block, advance_block
from margrave.algorithms.solver import Solution, Support, solve, step_budget
from margrave.algorithms.threads import checkpoint, spread

CHEAP = 6.0
"""Kernel values that cost fewer nanoseconds than this are computed in float64, which spares most pairs their check."""
MOST_ROWS = {np.float64: 448, np.float32: 768}
"""The rows of a small class. In a larger one, computing only the rows that violate is cheaper."""
MOST_BYTES = 2**28
RUN_ROWS = 2048


def solve_small_pairs(
    points: Points, members: Sequence[Array], costs: Array, tol: float, max_iter: int
) -> dict[tuple[int, int], Support]:
    """Solve the pairs among the small classes. The first class of a pair is its positive one."""
    dtype = np.float64 if points.cost < CHEAP else np.float32
    small = [own for own, rows in enumerate(members) if 0 < len(rows) <= MOST_ROWS[dtype]]
    if len(small) < 3 or sum(8 * len(members[own]) ** 2 for own in small) > MOST_BYTES:
        return {}
    if precision.precision_for(points, np.concatenate([members[own] for own in small]), costs.max()) == np.float64:
        return {}

    def values(sources: Array, targets: Array) -> Array:
        out = np.empty((len(sources), padded(len(targets))), dtype)
        points.tiles(targets, dtype)(points, sources, into_matrix(out), 0)
        return out

    squares = spread(lambda own: values(members[own], members[own]), small)
    blocks, corners = np.concatenate([square.ravel() for square in squares]), np.zeros((len(members), 2), np.int64)
    corners[small, 0] = np.cumsum([0, *(square.size for square in squares[:-1])])
    corners[small, 1] = [square.shape[1] for square in squares]
    del squares
    target_grain, source_grain = points.grain
    grains = [source_grain if dtype == np.float64 else target_grain, source_grain]
    coarsest = np.array([[grain[rows].max(initial=0) for rows in members] for grain in grains])

    def solve_run(run: tuple[int, list[int]]) -> list[tuple[tuple[int, int], Support]]:
        first, seconds = run
        across = values(members[first], np.concatenate([members[second] for second in seconds]))
        most = max(sizes := [len(members[first]) + len(members[second]) for second in seconds])
        index = np.concatenate([members[own] for second in seconds for own in (first, second)])
        ends, budgets = np.cumsum([0, *sizes]), np.array([step_budget(max_iter, size) for size in sizes])
        duals, reports = np.empty((4, len(index))), np.empty((len(seconds), 7))
        checkpoint()
        with borrowed(Block.length(most), np.float32) as memory:
            block = Block(most, memory)
            block.cache.present[:], block.cache.slots[:] = True, np.arange(most)
            _solve_run(
                blocks,
                corners,
                first,
                np.array(seconds),
                across,
                costs,
                index,
                ends,
                budgets,
                precision.AIM * tol,
                block.residual,
                block.cache,
                block.work,
                block.flat,
                duals,
                reports,
            )
        grain = np.maximum(coarsest[:, [first]], coarsest[:, seconds]).prod(axis=0)
        # A pair that is slow to converge, or whose rounding errors could matter, is handed to the whole solver.
        settled = (reports[:, 0] < 0) & precision.negligible(grain * np.sqrt(reports[:, 2]), tol)
        support = np.flatnonzero(duals[0])
        where, coef, cuts = index[support], duals[0, support], np.searchsorted(support, ends).tolist()
        solved = []
        for k, (_, steps, _, *figures) in enumerate(reports.tolist()):
            if settled[k]:
                own, standing = slice(cuts[k], cuts[k + 1]), Standing(*figures)
                solved.append(
                    (where[own], Solution(coef[own], standing.bias, max(standing.gap, 0.0), True, int(steps)))
                )
            else:
                own = slice(ends[k], ends[k + 1])
                solved.append(_finish(points, index[own], Dual(*duals[:, own].copy()), int(steps), tol, max_iter))
        return [((first, second), own) for second, own in zip(seconds, solved, strict=True)]

    step = max(1, RUN_ROWS * len(small) // sum(len(members[own]) for own in small))
    runs = [
        (own, small[at : at + step]) for place, own in enumerate(small) for at in range(place + 1, len(small), step)
    ]
    return dict(pair for solved in spread(solve_run, runs) for pair in solved)


def _finish(points: Points, index: Array, dual: Dual, steps: int, tol: float, max_iter: int) -> Support:
    budget = max(step_budget(max_iter, len(index)) - steps, 0)
    rest = solve(points, index, dual, np.where(dual.high > 0, 1.0, -1.0), tol, budget)
    return rest._replace(steps=steps + rest.steps).support(index)


@compiled
def _solve_run(
    blocks: Array,
    corners: Array,
    first: int,
    seconds: Array,
    across: Array,
    costs: Array,
    index: Array,
    ends: Array,
    budgets: Array,
    tol: float,
    residual: Array,
    cache: Any,
    work: Any,
    flat: float,
    duals: Array,
    reports: Array,
) -> None:
    """Solve one class against several, without taking the GIL between them. Pair k has ``index[ends[k]:ends[k + 1]]``.

    ``corners`` has each class's start and row length in ``blocks``. A report is what ``advance_block`` wants and the
    steps it took, the sum of the squared coefficients, and the fields of ``Standing``.
    """
    at, batch = 0, len(across) * 0  # not a literal, for which numba would compile the callee again
    for k in range(len(seconds)):
        start, stop = ends[k], ends[k + 1]
        dual = Dual(duals[0][start:stop], residual, duals[2][start:stop], duals[3][start:stop], np.nan)
        _pose(
            blocks,
            corners[first],
            corners[seconds[k]],
            across,
            at,
            costs,
            index[start:stop],
            dual,
            cache.rows,
            cache.diagonal,
        )
        at += stop - start - len(across)
        reports[k, 0], reports[k, 1], _ = advance_block(
            dual, cache, work, tol, flat, stop - start, batch, budgets[k], 20_000.0 * (stop - start)
        )
        reports[k, 3], reports[k, 4], reports[k, 5], reports[k, 6] = survey(dual)
        reports[k, 2] = 0
        for i in range(stop - start):
            duals[1, start + i] = residual[i]
            reports[k, 2] += dual.coef[i] ** 2


@compiled
def _pose(
    blocks: Array,
    first: Array,
    second: Array,
    across: Array,
    at: int,
    costs: Array,
    index: Array,
    dual: Dual,
    rows: Array,
    diagonal: Array,
) -> None:
    """Put together a pair's matrix, whose block between the classes starts at column ``at``, and its problem."""
    split, count = len(across), len(index)
    for i in range(split):
        _copy(blocks[first[0] + i * first[1] :], rows[i], split)
        _copy(across[i][at:], rows[i][split:], count - split)
    for j in range(count - split):
        _copy(blocks[second[0] + j * second[1] :], rows[split + j][split:], count - split)
    for band in range(0, split, 16):  # few enough rows to stay in cache while they are read across
        for j in range(np.uint64(split), np.uint64(count)):
            for i in range(np.uint64(band), np.uint64(min(band + 16, split))):
                rows[j, i] = rows[i, j]
    for i in range(count):
        cost = costs[index[i]]
        dual.coef[i], dual.residual[i], diagonal[i] = 0, 1 if i < split else -1, rows[i, i]
        dual.low[i], dual.high[i] = 0 if i < split else -cost, cost if i < split else 0
        for j in range(count, min(count + 32, rows.shape[1])):  # vector loads run past the end
            rows[i, j] = 0


@compiled
def _copy(source: Array, target: Array, count: int) -> None:
    for k in range(count):
        target[k] = source[k]
