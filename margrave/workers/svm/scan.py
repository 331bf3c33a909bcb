"""The map of a pass: a chunk brings its residuals up to date, and nominates rows for the next working sets."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from margrave.algorithms import precision
from margrave.algorithms.dual import Dual, Standing
from margrave.algorithms.layouts.points import Weights
from margrave.algorithms.rows import Array, Arrays
from margrave.algorithms.selection import candidates
from margrave.algorithms.threads import serial_blas
from margrave.storage.values import SUPPORT, Output
from margrave.workers.svm.problem import Problem, joined, merged, pack_sources, support_set
from margrave.workers.svm.review import ALL_ROWS, ALL_VIOLATORS, AMPLE, NEAR_ROWS, SOME_VIOLATORS, SUMMARY, Guide
from margrave.workers.svm.shard import Shard

GROWTH = 1.7
"""Nominees for each free row. With more, work moves from the scans, which all workers share, to a single solve."""


def scan(
    chunk: Arrays,
    state: Arrays | None,
    number: int,
    own: Sequence[Sequence[Arrays]],
    foreign: Sequence[Arrays],
    guide: Arrays,
    problem: dict[str, Any],
) -> Output:
    """Apply what the last working sets did.

    ``own`` has the moves and the members of those that drew on this chunk, and ``foreign`` the moves of the others that
    are within the kernel's reach.
    """
    setup, plan = Problem.from_json(problem), Guide(**guide)
    shard = Shard(chunk, state, setup, plan.origin)
    bias = plan.bias.copy()
    with serial_blas:
        for moves, members in own:
            behind = np.ones(shard.coef.shape, np.bool_)
            behind[shard.adopt(members, number)] = False
            shard.subtract(moves, behind, _dtype(shard, moves))
            bias[members["solved"]] = members["bias"]
        for moves in merged(foreign):
            shard.subtract(moves, np.ones(shard.coef.shape, np.bool_), _dtype(shard, moves))
    return _report(shard, number, plan, bias, setup.tol)


def list_support(
    chunk: Arrays, state: Arrays, problem: dict[str, Any], final: bool, number: int = 0, members: Sequence[Arrays] = ()
) -> Output:
    """The chunk's support vectors. If they are ``final``, their coefficients go to SQL.

    ``members`` are those of working sets that no scan had time to apply.
    """
    shard = Shard(chunk, state, Problem.from_json(problem), np.empty(0))
    for solved in members:
        shard.adopt(solved, number)
    slots, rows = np.nonzero(shard.coef)
    pairs, coef = shard.pair_numbers(rows, slots), shard.coef[slots, rows]
    vectors = pack_sources(shard.rows, shard.ids, shard.order, rows, pairs)
    facts = {"support_vectors": len(vectors["id"])}
    if final:
        return Output({"vectors": vectors, SUPPORT: support_set(shard.ids[rows], pairs, coef)}, facts)
    return Output({"vectors": vectors | {"weight": coef}}, facts)


def check(
    chunk: Arrays, state: Arrays, number: int, supports: Sequence[Arrays], guide: Arrays, problem: dict[str, Any]
) -> Output:
    """Compute the doubtful residuals afresh, in float64, from a few chunks' support vectors at a time."""
    setup, plan = Problem.from_json(problem), Guide(**guide)
    shard = Shard(chunk, state, setup, plan.origin)
    doubtful, certain = np.zeros(shard.coef.shape, np.bool_), True
    for pair, rows, dual in shard.duals():
        doubt = precision.doubts(shard.points, rows, plan.norm[pair], np.float32)
        again = rows[precision.doubtful(dual, Standing(plan.top[pair], plan.bottom[pair], 0, 0), doubt, setup.tol)]
        doubtful[shard.slots(again, pair), again] = True
        certain &= precision.certain(shard.points, again, plan.norm[pair], setup.tol)
    shard.residual[doubtful] = shard.signs[doubtful]
    with serial_blas:
        for support in merged(supports) if doubtful.any() else ():
            shard.subtract(support, doubtful, np.float64)
    report = _report(shard, number, plan, plan.bias, setup.tol)
    return Output(report.parts, report.facts | {"recomputed": int(doubtful.sum()), "certain": certain})


def _dtype(shard: Shard, moves: Arrays) -> Any:
    largest = shard.costs.max()
    return np.float64 if moves["precise"].any() else precision.precision_for(shard.points, shard.order, largest)


def _report(shard: Shard, number: int, plan: Guide, bias: Array, tol: float) -> Output:
    summary = np.zeros((len(SUMMARY), len(shard.pairs)))
    summary[0], summary[1] = -np.inf, np.inf
    batches: dict[int, list[tuple[int, Array, Dual]]] = {batch: [] for batch in np.unique(plan.batch).tolist()}
    waiting = 0
    for pair, rows, dual in shard.duals():
        waiting += int(np.sum((dual.coef == 0) & ((dual.high + dual.low) * (dual.residual - bias[pair]) > 0)))
        least, most = plan.quota[number, pair]
        chosen, cover = _nominate(dual, bias[pair], least, most, tol)
        [norm] = precision.weight_norms(shard.points, rows[dual.coef != 0], Weights.single(dual.coef[dual.coef != 0]))
        grain = shard.points.grain[0][rows].mean()
        summary[:, pair] = *Standing.of(dual), dual.coef.sum(), np.abs(dual.coef).sum(), norm**2, grain, cover
        batches[plan.batch[pair]].append((pair, rows[chosen], dual.take(chosen)))

    parts = {"state": shard.state(), "summary": dict(zip(SUMMARY, summary, strict=True))}
    for batch, entries in batches.items():
        where = joined([rows for _, rows, _ in entries], np.int64)
        pairs = joined([np.full(len(rows), pair) for pair, rows, _ in entries], np.int32)
        fields = {name: joined([getattr(dual, name) for *_, dual in entries]) for name in Dual._fields[:4]}
        nominees = pack_sources(shard.rows, shard.ids, shard.order, where, pairs)
        parts[f"nominees-{batch}"] = nominees | fields | {"chunk": np.full(len(pairs), number, np.int32)}
    nominated = sum(len(rows) for entries in batches.values() for _, rows, _ in entries)
    return Output(parts, {"nominees": nominated, "coefficients": int(np.count_nonzero(shard.coef)), "waiting": waiting})


def _nominate(dual: Dual, bias: float, least: int, most: int, tol: float) -> tuple[Array, int]:
    """The rows to send, and how much of what may violate they cover."""
    rows, violations, free = len(dual.coef), dual.violations(bias), dual.free
    if rows <= least:
        return np.arange(rows), ALL_ROWS
    wanted, free_rows = int((free | (violations > 0)).sum()), int(free.sum())
    near = int(np.count_nonzero(violations >= -2 * max(violations.max(), tol)))
    need = max(GROWTH * free_rows, 1.3 * wanted if wanted <= rows / 8 else 0)
    count = int(min(max(least, need), most))
    # Where a scan costs far more than a solve, spare rows and a close solve save whole passes.
    if 2 * wanted <= count and 40 * free_rows <= rows:
        return candidates(dual, violations, min(count, max(2 * near, 10 * wanted, count // 8))), AMPLE
    if near <= count:
        return candidates(dual, violations, max(near, 2)), NEAR_ROWS
    return candidates(dual, violations, count), ALL_VIOLATORS if wanted <= count else SOME_VIOLATORS
