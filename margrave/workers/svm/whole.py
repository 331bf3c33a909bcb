"""Solving a table that is one chunk."""

from typing import Any

import numpy as np

from margrave.algorithms.dual import Dual
from margrave.algorithms.layouts import lay_out
from margrave.algorithms.pairs import class_pairs, rows_by_class
from margrave.algorithms.rows import Array, Arrays, pack_rows, unpack_rows
from margrave.algorithms.small_pairs import solve_small_pairs
from margrave.algorithms.solver import BLOCK, Solution, solve
from margrave.algorithms.threads import serial_blas, spread
from margrave.storage.values import SUPPORT, Output
from margrave.workers.svm.problem import Problem, joined, support_set


def solve_chunk(chunk: Arrays, problem: dict[str, Any]) -> Output:
    """Solve all pairs of classes, side by side."""
    setup = Problem.from_json(problem)
    rows, labels, costs = unpack_rows(chunk), chunk["label"], setup.row_costs(chunk)
    points = lay_out(rows, setup.kernel)
    pairs = [(first, second) for first, second in class_pairs(setup.classes).tolist()]
    sizes = np.bincount(labels, minlength=setup.classes).tolist()
    order = points.order() if sum(sorted(sizes)[-2:]) > BLOCK else np.arange(len(labels))
    order = order[costs[order] > 0]
    places = rows_by_class(labels[order], setup.classes)
    points.grain  # noqa: B018 - computed once here, and not by each thread

    def solve_pair(pair: tuple[int, int]) -> tuple[Array, Solution]:
        index = order[np.sort(np.concatenate([places[own] for own in pair]), kind="stable")]
        signs = np.where(labels[index] == pair[0], 1.0, -1.0)
        return _support(index, solve(points, index, Dual.start(signs, costs[index]), signs, setup.tol, setup.max_iter))

    with serial_blas:
        members = [order[own] for own in places]
        results = {
            pair: _support(np.concatenate([members[own] for own in pair]), solution)
            for pair, solution in solve_small_pairs(points, members, costs, setup.tol, setup.max_iter).items()
        }
        others = sorted(
            (pair for pair in pairs if pair not in results), key=lambda pair: -sizes[pair[0]] - sizes[pair[1]]
        )
        results.update(zip(others, spread(solve_pair, others), strict=True))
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


def _support(index: Array, solution: Solution) -> tuple[Array, Solution]:
    [support] = solution.coef.nonzero()
    return index[support], solution._replace(coef=solution.coef[support])
