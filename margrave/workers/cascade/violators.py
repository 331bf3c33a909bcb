"""Checking a chunk's rows against the solution of a set."""

from typing import Any

import numpy as np

from margrave.algorithms import precision
from margrave.algorithms.rows import Arrays
from margrave.algorithms.threads import serial_blas
from margrave.storage.values import ROW_CHOICES, Output
from margrave.workers.cascade.sets import shard_of, sources
from margrave.workers.chunks import take
from margrave.workers.svm.problem import Problem
from margrave.workers.svm.shard import Shard


def find_violators(
    chunk: Arrays,
    state: Arrays | None,
    news: Arrays,
    standing: Arrays,
    band: float,
    pardon: float | None,
    problem: dict[str, Any],
) -> Output:
    """The ``rows`` outside a set that break its margin, or come within ``band`` or a rounding error of doing so.

    With the ``state`` of the last check, ``news`` are the moves since; without, they are the whole set. Rows that the
    chunk marks as ``suspect`` are passed over, until a check finds their margin y f(x) above ``-pardon``.
    """
    setup = Problem.from_json(problem)
    shard = Shard(chunk, state and state | {"coef": state["residual"][:, :0]}, setup, standing["origin"])
    outside = ~np.isin(shard.ids, standing["id"]) & (shard.costs > 0)
    barred = state["barred"] if state else chunk.get("suspect", np.zeros(len(outside), np.bool_))
    dtype = precision.precision_for(shard.points, shard.order, shard.costs.max())
    with serial_blas:
        moves = news if state else sources(whole := shard_of(news, setup), whole.coef)
        if len(moves["id"]):
            shard.subtract(moves, np.broadcast_to(outside, shard.signs.shape), dtype)

    everyone = np.arange(len(outside))
    pairs = shard.pair_numbers(everyone, np.arange(setup.classes - 1)[:, None])
    shortfall = shard.signs * (shard.residual - standing["bias"][pairs])
    doubt = precision.doubts(shard.points, everyone, standing["norm"][pairs], dtype)
    reviewed = barred & (pardon is not None)
    if pardon is not None:
        barred = barred & (shortfall.max(axis=0) >= 1 + pardon)
    eligible = outside & ~barred
    chosen = eligible & (shortfall + 2 * doubt > -max(band, 2 * setup.tol)).any(axis=0)
    # With no free row, the bias lies midway between the rows nearest the margin, however far off they are.
    for rows in shard.by_class:
        if len(rows := rows[eligible[rows]]) and (unpinned := standing["free"][pairs[:, rows[0]]] == 0).any():
            chosen[rows[shortfall[np.ix_(unpinned, rows)].argmax(axis=1)]] = True
    listed = chosen | reviewed
    parts = {
        "state": {"order": shard.order.astype(np.int32), "residual": shard.residual, "barred": barred},
        ROW_CHOICES: {"row_id": shard.ids[listed], "kept": ~barred[listed]},
    }
    if chosen.any():
        parts["rows"] = take(chunk, np.flatnonzero(chosen))
    violators = eligible & (shortfall > setup.tol).any(axis=0)
    return Output(
        parts,
        {
            "kept": int(chosen.sum()),
            "dropped": int((outside & ~chosen).sum()),
            "violators": int(violators.sum()),
            "noise": int(barred.sum()),
        },
    )
