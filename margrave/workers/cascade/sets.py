"""Solving sets of rows together, from the solutions that they have.

A *set* is a chunk with a solution: the arrays of a ``Shard``'s state, the linear kernel's ``origin``, and for each pair
of classes the ``bias`` and the ``steps`` that led to it.
"""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from margrave.algorithms import precision
from margrave.algorithms.dual import Dual, Standing
from margrave.algorithms.layouts.points import Weights
from margrave.algorithms.rows import Array, Arrays, pack_rows
from margrave.algorithms.solver import Solver, solve, step_budget
from margrave.algorithms.threads import serial_blas, spread
from margrave.storage.values import SUPPORT, Output
from margrave.workers.chunks import join, take
from margrave.workers.svm.problem import Problem, pack_sources, support_set
from margrave.workers.svm.shard import Shard

NO_ORIGIN = np.empty(0)
COLD_GAP = 2.0
"""The KKT gap of a start from zero."""


def solve_sets(sets: Sequence[Arrays], problem: dict[str, Any], rough: float, band: float | None) -> Output:
    """Solve the rows of some sets and plain chunks, each row once.

    A pair that starts no nearer than from zero is left at a gap of ``rough``, since more rows will follow. The new
    ``set`` has the support vectors and the rows within ``band`` of the margin; None keeps all. ``moves`` lead to it
    from the start. ``converged`` says that the start was already the optimum, by a check in float64.
    """
    setup = Problem.from_json(problem)
    chunk, shard, earlier_steps = _start(list(sets), setup)
    before = shard.coef.copy()
    rank = np.zeros(len(shard.ids), np.int64)
    rank[shard.order] = np.arange(len(shard.order))
    figures = np.zeros((6, len(shard.pairs)))
    bias, steps, free, first_gap, gap, doubted = figures
    near = np.zeros(len(shard.ids), np.bool_)

    def solve_pair(work: tuple[int, Array, Dual]) -> None:
        pair, rows, dual = work
        by_place = np.argsort(rank[rows])
        rows, dual = rows[by_place], dual.take(by_place)
        cells = shard.slots(rows, pair), rows
        first_gap[pair] = max(Standing.of(dual).gap, 0)
        if first_gap[pair] <= precision.AIM * setup.tol:
            solution = solve(shard.points, rows, dual, shard.signs[cells], setup.tol, setup.max_iter)
            steps[pair], doubted[pair] = solution.steps, not solution.converged
        else:
            budget = step_budget(setup.max_iter, len(rows))
            solver = Solver(shard.points, precision.precision_for(shard.points, rows, shard.costs.max()), budget)
            solver.descend(rows, dual, max(rough if first_gap[pair] >= COLD_GAP else 0, precision.AIM * setup.tol))
            steps[pair], doubted[pair] = budget - solver.budget, solver.budget <= 0
        standing, support = Standing.of(dual), dual.coef != 0
        bias[pair], free[pair], gap[pair] = standing.bias, standing.free, max(standing.gap, 0)
        shard.coef[cells], shard.residual[cells] = dual.coef, dual.residual
        near[rows[support | (dual.violations(standing.bias) > -band) if band else support]] = True

    with serial_blas:
        spread(solve_pair, sorted(shard.duals(), key=lambda work: -len(work[1])))
    # A class keeps a row even if it has met no other, so that no set is empty.
    near[[rows[0] for rows in shard.by_class if len(rows) and not near[rows].any()]] = True
    kept = np.sort(shard.order) if band is None else np.flatnonzero(near)
    solution = {"coef": shard.coef.take(kept, 1), "residual": shard.residual.take(kept, 1), "bias": bias}
    solution["order"] = np.argsort(rank[kept]).astype(np.int32)
    solution["steps"] = steps + earlier_steps
    moves, entries = sources(shard, shard.coef - before), _entries(shard, shard.coef)
    norm = precision.weight_norms(shard.points, *Weights.gather(*entries, len(bias)))
    origin = solution["origin"] = shard.points.origin if setup.kernel.name == "linear" else NO_ORIGIN
    standing = {"bias": bias, "norm": norm, "free": free, "origin": origin, "id": shard.ids[kept]}
    facts = {
        "rows": len(shard.order),
        "support_vectors": int(shard.coef.any(axis=0).sum()),
        "moved": len(moves["id"]),
        "first_gap": float(first_gap.max()),
        "kkt_gap": float(gap.max()),
        "stuck": bool(doubted.any()),
    }
    facts["converged"] = not (facts["moved"] or facts["stuck"]) and facts["kkt_gap"] <= precision.ACCEPTED * setup.tol
    return Output(
        {
            "set": take(chunk, kept) | solution,
            "moves": moves,
            "standing": standing,
            SUPPORT: support_set(shard.ids[entries[0]], *entries[1:]),
        },
        facts,
    )


def _start(parts: list[Arrays], setup: Problem) -> tuple[Arrays, Shard, Array | int]:
    """All rows, by rising id, with the sum of the solutions of sets that share no rows with an earlier such set.

    Also returns the steps that those solutions took.
    """
    chunk = join(parts)
    shard = Shard(chunk, None, setup, parts[0].get("origin", NO_ORIGIN))
    starts: list[tuple[Array, Arrays]] = []
    owner = np.full(len(shard.ids), -1)
    for part in parts:
        if "coef" in part and (owner[at := np.searchsorted(shard.ids, part["id"])] < 0).all():
            owner[at], shard.coef[:, at] = len(starts), part["coef"]
            # The linear kernel's residuals depend on its origin, and cost little to compute again.
            if setup.kernel.name != "linear":
                shard.residual[:, at] = part["residual"]
            starts.append((at, part))
    dtype = precision.precision_for(shard.points, shard.order, shard.costs.max())
    with serial_blas:
        for number in range(len(starts)):
            unaware = (owner != number) | (setup.kernel.name == "linear")
            own = sources(shard, shard.coef * (owner == number))
            shard.subtract(own, np.broadcast_to(unaware, shard.coef.shape), dtype)
    return chunk, shard, sum(part["steps"] for _, part in starts)


def shard_of(solved: Arrays, setup: Problem) -> Shard:
    return Shard(solved, solved, setup, solved["origin"])


def sources(shard: Shard, coef: Array) -> Arrays:
    """The rows with coefficients, as ``Shard.subtract`` takes them."""
    rows, pairs, values = _entries(shard, coef)
    return pack_sources(shard.rows, shard.ids, shard.order, rows, pairs) | {"weight": values}


def _entries(shard: Shard, coef: Array) -> tuple[Array, Array, Array]:
    slots, rows = np.nonzero(coef)
    return rows, shard.pair_numbers(rows, slots), coef[slots, rows]


def list_model(solved: Arrays, problem: dict[str, Any]) -> Output:
    """A set in the parts from which ``assemble`` makes a model."""
    shard = shard_of(solved, Problem.from_json(problem))
    rows, pairs, values = _entries(shard, shard.coef)
    used = np.unique(rows)
    parts = {
        SUPPORT: support_set(shard.ids[rows], pairs, values),
        "vectors": {**pack_rows(shard.rows[used]), "id": shard.ids[used]},
        "verdict": {name: solved[name] for name in ("bias", "steps", "origin")},
    }
    return Output(parts, {"support_vectors": len(used)})


def compare_sets(before: Sequence[Arrays], after: Sequence[Arrays]) -> Output:
    """How many rows have left or joined each support set, and a digest of which they are."""
    changes = [np.setxor1d(old["row_id"], new["row_id"]) for old, new in zip(before, after, strict=True)]
    digest = hashlib.sha256(b"/".join(rows.tobytes() for rows in changes)).hexdigest()[:16]
    return Output(facts={"changed": [len(rows) for rows in changes], "digest": digest})
