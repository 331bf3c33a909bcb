"""Solving a table that is one chunk."""

from typing import Any

import numpy as np

from margrave.algorithms.dual import Dual
from margrave.algorithms.layouts import lay_out
from margrave.algorithms.pairs import class_pairs, rows_by_class
from margrave.algorithms.rows import Array, Arrays, pack_rows, unpack_rows
from margrave.algorithms.solver import BLOCK, Solution, solve
from margrave.algorithms.threads import serial_blas, spread
from margrave.storage.values import SUPPORT, Output
from margrave.workers.svm.problem import Problem, joined, support_set


def solve_chunk(chunk: Arrays, problem: dict[str, Any]) -> Output:
    """Solve all pairs of classes, side by side."""
    setup = Problem.from_json(problem)
    rows, labels, costs = unpack_rows(chunk), chunk["label"], setup.row_costs(chunk)
    points = lay_out(rows, setup.kernel)
    pairs = class_pairs(setup.classes)
    sizes = np.bincount(labels, minlength=setup.classes)[pairs].sum(axis=1)
    order = points.order() if sizes.max() > BLOCK else np.arange(len(labels))
    order = order[costs[order] > 0]
    places = rows_by_class(labels[order], setup.classes)
    points.grain  # noqa: B018 - computed once here, and not by each thread

    def solve_pair(pair: int) -> tuple[Array, Solution]:
        first, second = pairs[pair]
        index = order[np.sort(np.concatenate([places[first], places[second]]), kind="stable")]
        signs = np.where(labels[index] == first, 1.0, -1.0)
        solution = solve(points, index, Dual.start(signs, costs[index]), signs, setup.tol, setup.max_iter)
        support = np.flatnonzero(solution.coef)
        return index[support], solution._replace(coef=solution.coef[support])

    largest_first = np.argsort(-sizes, kind="stable")
    with serial_blas:
        results = spread(solve_pair, largest_first.tolist())
    supports, solutions = zip(*(results[at] for at in np.argsort(largest_first)), strict=True)

    where = joined(supports, np.int64)
    used = np.unique(where)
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
