"""The reduce of a pass: solve the nominated rows of some pairs, with all other rows held still."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from margrave.algorithms import precision
from margrave.algorithms.dual import Dual, Standing
from margrave.algorithms.layouts import lay_out
from margrave.algorithms.rows import Array, Arrays, unpack_rows
from margrave.algorithms.solver import Solver
from margrave.algorithms.threads import hurried, serial_blas, spread
from margrave.storage.values import SUPPORT, Output
from margrave.workers.svm.problem import Problem, joined, pack_sources, stack_sources, support_set
from margrave.workers.svm.review import APART, TOGETHER, Guide
from margrave.workers.svm.scan import scan


def solve_working_sets(
    nominees: Sequence[Arrays],
    group: int,
    batch: int,
    alone: dict[str, Any] | None,
    guide: Arrays,
    precise: bool,
    problem: dict[str, Any],
) -> Output:
    """Returns the ``moves`` for every chunk in reach, the ``members`` for those that sent them, and an ``outcome``.

    If the rows came from one chunk that no other solve affects, ``alone`` has the arguments of its next scan, which is
    done here. That keeps workers busy beside the long solve of a larger group.
    """
    done = _solve(nominees, group, batch, guide, precise, problem)
    if alone is None or hurried():
        return done
    parts = dict(done.parts)
    scanned = scan(**alone, own=[[parts["moves"], parts.pop("members")]], foreign=[], guide=guide, problem=problem)
    return Output({**parts, **scanned.parts}, done.facts | scanned.facts)


def _solve(
    nominees: Sequence[Arrays], group: int, batch: int, guide: Arrays, precise: bool, problem: dict[str, Any]
) -> Output:
    setup, plan, sent = Problem.from_json(problem), Guide(**guide), stack_sources(list(nominees))
    rows, ids, source, chunk, pair_of = unpack_rows(sent), sent["id"], sent["source"], sent["chunk"], sent["pair"]
    everyone = Dual(sent["coef"], sent["residual"], sent["low"], sent["high"])

    points = lay_out(rows, setup.kernel, plan.origin if len(plan.origin) else None)
    order = points.order()
    entries = np.lexsort((np.argsort(order)[source], pair_of))
    edges = np.searchsorted(pair_of[entries], np.arange(len(plan.batch) + 1))
    pairs = np.flatnonzero((plan.batch == batch) & np.isfinite(plan.goal[group]) & (np.diff(edges) > 0))
    dtype = (
        np.float64 if precise else precision.precision_for(points, order, (everyone.high - everyone.low).max(initial=0))
    )

    def solve_pair(pair: int) -> tuple[Array, Dual, tuple[float, ...]]:
        members = entries[edges[pair] : edges[pair + 1]]
        index, dual, solver = source[members], everyone.take(members), Solver(points, dtype, int(plan.budget[pair]))
        if plan.phase.item() == APART:
            dual = dual._replace(price=float(plan.bias[pair]))
        elif plan.shift[group, pair]:
            solver.shift(index, dual, plan.shift[group, pair])
        solver.descend(index, dual, plan.goal[group, pair])
        standing = Standing.of(dual)
        give, basis = plan.give[group, pair], plan.give_basis[group, pair]
        if plan.phase.item() != TOGETHER and abs(standing.free - basis) > 0.1 * basis and not hurried():
            give, basis = solver.response(index, dual)[2], standing.free
        return members, dual, (standing.bias, plan.budget[pair] - solver.budget, give, basis)

    with serial_blas:
        results = spread(solve_pair, pairs.tolist())
    members = joined([members for members, _, _ in results], np.int64)
    coef, residual = joined([dual.coef for _, dual, _ in results]), joined([dual.residual for _, dual, _ in results])
    bias, steps, give, basis = np.array([figures for *_, figures in results]).reshape(-1, 4).T.copy()
    change = coef - everyone.coef[members]
    moved = members[change != 0]
    moves = pack_sources(rows, ids, order, source[moved], pair_of[moved])
    parts = {
        "moves": moves | {"weight": change[change != 0], "precise": np.array([dtype == np.float64])},
        "members": {
            **{"chunk": chunk[members], "id": ids[source[members]], "pair": pair_of[members]},
            **{"coef": coef, "residual": residual, "solved": pairs, "bias": bias},
        },
        "outcome": {"group": np.array([group]), "pair": pairs, "steps": steps, "give": give, "give_basis": basis},
        SUPPORT: support_set(ids[source[moved]], pair_of[moved], coef[change != 0]),
    }
    return Output(parts, {"rows": len(members), "moved": len(moved), "steps": int(steps.sum())})
