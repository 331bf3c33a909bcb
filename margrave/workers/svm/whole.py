"""Solving a table that is one chunk."""

from collections.abc import Callable
from typing import Any

import numpy as np

from margrave.algorithms import precision
from margrave.algorithms.clock import clock
from margrave.algorithms.dual import Dual
from margrave.algorithms.layouts import lay_out
from margrave.algorithms.layouts.points import Points, Weights
from margrave.algorithms.pairs import class_pairs, rows_by_class
from margrave.algorithms.rows import Array, Arrays, pack_rows, unpack_rows
from margrave.algorithms.small_pairs import solve_small_pairs
from margrave.algorithms.solver import BLOCK, solve
from margrave.algorithms.threads import hurried, hurry_at, seconds_left, serial_blas, spread, thread_count
from margrave.models.svm import Svm
from margrave.storage.values import SUPPORT, Facts, Output
from margrave.workers.svm.problem import Problem, build_svm, joined, support_set

Pair = tuple[int, int]


def solve_chunk(chunk: Arrays, problem: dict[str, Any]) -> Output:
    return solve_pairs(chunk, Problem.from_json(problem))


def fit_rows(chunk: Arrays, problem: Problem, start: Svm | Arrays | None = None) -> tuple[Svm, Facts]:
    """Solve within a task. ``start``, a model or its support set, may have had other rows, costs or kernel."""
    done = solve_pairs(chunk, problem, support_of(start) if isinstance(start, Svm) else start)
    return build_svm(problem, [done.parts["vectors"]], [done.parts[SUPPORT]], done.parts["verdict"]), done.facts


def support_of(svm: Svm) -> Arrays:
    return support_set(np.repeat(svm.row_ids, np.diff(svm.coef.starts)), svm.coef.outputs, svm.coef.values)


def solve_pairs(chunk: Arrays, setup: Problem, start: Arrays | None = None) -> Output:
    """Solve all pairs of classes, side by side; from the support set ``start``, if there is one."""
    rows, labels, costs = unpack_rows(chunk), chunk["label"], setup.row_costs(chunk)
    points = lay_out(rows, setup.kernel)
    pairs = [(first, second) for first, second in class_pairs(setup.classes).tolist()]
    sizes = np.bincount(labels, minlength=setup.classes).tolist()
    order = points.order() if sum(sorted(sizes)[-2:]) > BLOCK else np.arange(len(labels))
    order = order[costs[order] > 0]
    places = rows_by_class(labels[order], setup.classes)
    points.grain  # noqa: B018 - computed once here, and not by each thread
    starts = {} if start is None else _by_pair(start, chunk["id"], pairs)

    def solve_pair(pair: Pair) -> None:
        index = order[np.sort(np.concatenate([places[own] for own in pair]), kind="stable")]
        signs = np.where(labels[index] == pair[0], 1.0, -1.0)
        dual = Dual.start(signs, costs[index])
        if pair in starts:
            _warm(points, index, dual, *starts[pair])
        where, solution = results[pair] = solve(points, index, dual, signs, setup.tol, setup.max_iter).support(index)
        starts[pair] = where, solution.coef

    with serial_blas:
        results = solve_small_pairs(points, [order[own] for own in places], costs, setup.tol, setup.max_iter)
        _share_time(solve_pair, {pair: sizes[pair[0]] + sizes[pair[1]] for pair in pairs if pair not in results})
    supports, solutions = zip(*(results[pair] for pair in pairs), strict=True)

    where = joined(supports, np.int64)
    used = np.flatnonzero(np.bincount(where))
    pair_of = np.repeat(np.arange(len(pairs)), [len(support) for support in supports])
    parts = {
        SUPPORT: support_set(chunk["id"][where], pair_of, joined([solution.coef for solution in solutions])),
        "vectors": {**pack_rows(rows[used]), "id": chunk["id"][used]},
        "verdict": {
            "bias": np.array([solution.bias for solution in solutions]),
            "steps": np.array([solution.steps for solution in solutions]),
            "origin": points.origin if setup.kernel.name == "linear" else np.empty(0),
        },
    }
    gap, converged = max(solution.gap for solution in solutions), all(solution.converged for solution in solutions)
    return Output(parts, {"kkt_gap": float(gap), "converged": bool(converged), "support_vectors": len(used)})


def _share_time(work: Callable[[Pair], None], sizes: dict[Pair, int]) -> None:
    """Work on the largest first. Under a deadline each gets a share of the time, and another turn if any is left."""

    def take_turn(turn: tuple[Pair, float]) -> bool:
        pair, share = turn
        with hurry_at(clock.now() + min(1, thread_count() * share) * seconds_left()) as hurry:
            work(pair)
        return hurry.noticed

    waiting = sorted(sizes, key=lambda pair: -sizes[pair])
    while waiting:
        own = np.array([sizes[pair] + 1 for pair in waiting])
        unfinished = spread(take_turn, list(zip(waiting, (own / own[::-1].cumsum()[::-1]).tolist(), strict=True)))
        waiting = [pair for pair, again in zip(waiting, unfinished, strict=True) if again]
        if waiting and hurried():
            return


def _by_pair(support: Arrays, ids: Array, pairs: list[Pair]) -> dict[Pair, tuple[Array, Array]]:
    """For each pair, the rows here that the support set has, and their coefficients."""
    here = np.isin(support["row_id"], ids)
    by_id = np.argsort(ids)
    where, coef = by_id[np.searchsorted(ids, support["row_id"][here], sorter=by_id)], support["coefficient"][here]
    entries = rows_by_class(support["pair"][here], len(pairs))
    return {pair: (where[own], coef[own]) for pair, own in zip(pairs, entries, strict=True) if len(own)}


def _warm(points: Points, index: Array, dual: Dual, where: Array, values: Array) -> None:
    """Start from these coefficients, clipped to the bounds, with the heavier class scaled down to the other."""
    everyone = np.zeros(points.rows.shape[0])
    everyone[where] = values
    coef = np.clip(everyone[index], dual.low, dual.high)
    above, below = coef[coef > 0].sum(), -coef[coef < 0].sum()
    if abs(above - below) > 1e-12 * (above + below):
        coef[coef > 0 if above > below else coef < 0] *= min(above, below) / max(above, below)
    if coef.any():
        dtype = precision.precision_for(points, index, (dual.high - dual.low).max())
        dual.coef[:] = coef
        dual.residual[:] -= points.sums(index, points, index[coef != 0], Weights.single(coef[coef != 0]), dtype)[0]
