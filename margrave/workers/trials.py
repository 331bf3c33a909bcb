"""Trying an SVM's settings on a *pool*: a sample of the training rows, some of which are held out in turn."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from margrave.algorithms.rows import Array, Arrays, pack_rows, unpack_rows
from margrave.algorithms.threads import spread
from margrave.errors import InputError
from margrave.models.svm import Svm
from margrave.storage.values import Output
from margrave.workers.chunks import take
from margrave.workers.columns import cell_moments, keep_columns, top_features
from margrave.workers.sampling import class_queue
from margrave.workers.svm.problem import Problem, joined, support_set
from margrave.workers.svm.whole import fit_rows, support_of

FOLDS = 4
TOL = 0.1
"""A trial needs only the signs of its decisions."""
STEPS_A_ROW, LEAST_STEPS = 20, 10_000
"""A trial's budget of SMO steps, for each pair of classes."""


class Split(NamedTuple):
    """Each fold holds out another stretch of the pool's queue, from its end, and trains on the first of the rest."""

    rows: int
    held: int
    folds: int

    @classmethod
    def of(cls, pool: int, rows: int, wanted: int) -> "Split":
        """Train on up to ``rows``, with as many folds as it takes to judge on ``wanted`` rows."""
        rows = min(rows, pool - pool // FOLDS)
        held = min(pool - rows, wanted)
        return cls(rows, held, min(pool // held, round(wanted / held), FOLDS))

    def fold(self, pool: Arrays, number: int) -> tuple[Array, Array]:
        """Where the training rows and the held rows are, each in the queue's order."""
        queue = pool["queue"]
        held = slice(len(queue) - (number + 1) * self.held, len(queue) - number * self.held)
        return np.delete(queue, held)[: self.rows], queue[held]


def weigh_chunk(chunk: Arrays) -> Output:
    return Output(facts={"bytes": sum(array.nbytes for array in _compact(chunk).values())})


def queue_rows(sample: Arrays, rng: np.random.Generator) -> Output:
    """The pool is a chunk with a random ``queue`` of its rows, every stretch of which has the class shares."""
    return Output({"pool": _compact(sample) | {"queue": class_queue(sample, rng)}}, {"rows": len(sample["id"])})


def part_of(pool: Arrays, queue: Array) -> Arrays:
    """Some of a pool's rows, as a pool."""
    where = np.sort(queue)
    return take(pool, where) | {"queue": np.searchsorted(where, queue)}


def try_setting(pool: Arrays, split: list[int], problem: dict[str, Any], start: Arrays | None = None) -> Output:
    """Fit every fold, from the coefficients ``start`` of an earlier trial if there are any.

    The part ``trial`` has ``gain`` (see ``advantage``) and, for each row of the pool, how many fits had it as a
    ``support`` vector and how many as an ``idle`` row. A fit that spends its budget makes the trial ``cut``.
    """
    setup, cuts = Problem.from_json(problem), Split(*split)
    fits = spread(
        lambda fold: _fit(pool, *cuts.fold(pool, fold), setup, start and _restore(start, fold, setup)),
        range(cuts.folds),
    )
    size = len(pool["id"])
    seen = np.bincount(joined([cuts.fold(pool, fold)[0] for fold in range(cuts.folds)], np.int64), minlength=size)
    ids = joined([fit.svm.row_ids for fit in fits if fit.svm], np.int64)
    support = np.bincount(np.searchsorted(pool["id"], ids), minlength=size)
    gain, facts = _judge(fits)
    coefficients = {
        f"{name}-{fold}": array
        for fold, fit in enumerate(fits)
        if fit.svm and fit.converged
        for name, array in support_of(fit.svm).items()
    }
    marks = {"support": support.astype(np.int16), "idle": (seen - support).astype(np.int16)}
    parts = {"trial": {"gain": gain} | marks, "start": coefficients | {"costs": np.array(setup.costs)}}
    return Output(parts, facts | {"support_share": float(support.sum() / seen.sum())})


def try_features(
    pool: Arrays,
    split: list[int],
    problem: dict[str, Any],
    gamma: str | float,
    weights: Sequence[Arrays],
    kept: int,
    penalty: float,
) -> Output:
    """Fit every fold on the best features by its own ``weights``, or with ``kept`` 0 on all.

    A named ``gamma`` follows the features.
    """
    setup, cuts = Problem.from_json(problem), Split(*split)

    def fit(fold: int) -> _Fit:
        columns = top_features(weights[fold], kept, penalty)
        if not len(columns):
            return _fit(pool, *cuts.fold(pool, fold), setup, None)
        narrow, kernel = keep_columns(pool, columns), setup.kernel
        if isinstance(gamma, str) and kernel.name != "linear":
            variance = cell_moments(narrow)[1] if gamma == "scale" else 1
            kernel = replace(kernel, gamma=1 / (len(columns) * variance) if variance else 1.0)
        return _fit(narrow, *cuts.fold(pool, fold), replace(setup, kernel=kernel), None)

    gain, facts = _judge(spread(fit, range(cuts.folds)))
    return Output({"trial": {"gain": gain}}, facts)


def compare_trials(trial: Arrays, other: Arrays) -> Output:
    return Output(facts={"advantage": list(advantage(trial["gain"], other["gain"]))})


def advantage(gain: Array, other: Array) -> tuple[float, float]:
    """How much more accurate one trial is than another on the same held rows, and the standard error of that.

    A ``gain`` has, for each held row, its share of the held weight if it was classified right, and otherwise 0.
    """
    difference = gain - other
    return float(difference.sum()), float(difference.std() * len(difference) ** 0.5)


class _Fit(NamedTuple):
    svm: Svm | None
    converged: bool
    right: Array
    weights: Array


def _fit(pool: Arrays, train: Array, held: Array, problem: Problem, start: Arrays | None) -> _Fit:
    rows, judges = take(pool, np.sort(train)), take(pool, held)
    budget = LEAST_STEPS + STEPS_A_ROW * int(np.sort(np.bincount(rows["label"]))[-2:].sum())
    budget = budget if problem.max_iter < 0 else min(budget, problem.max_iter)
    weights = problem.row_costs(judges) / max(problem.costs)
    try:
        svm, facts = fit_rows(rows, replace(problem, tol=max(problem.tol, TOL), max_iter=budget), start)
    except InputError:  # the kernel overflows at this setting
        return _Fit(None, False, np.zeros(len(held), bool), weights)
    return _Fit(svm, facts["converged"], svm.predict(unpack_rows(judges)) == judges["label"], weights)


def _judge(fits: Sequence[_Fit]) -> tuple[Array, dict[str, Any]]:
    weights = joined([fit.weights for fit in fits])
    gain = joined([fit.right for fit in fits]) * weights / weights.sum()
    return gain, {"accuracy": round(float(gain.sum()), 12), "cut": not all(fit.converged for fit in fits)}


def _restore(start: Arrays, fold: int, problem: Problem) -> Arrays | None:
    """An earlier fit's support set, scaled to the new C."""
    if f"pair-{fold}" not in start:
        return None
    coef = start[f"coefficient-{fold}"] * (problem.costs[0] / start["costs"][0])
    return support_set(start[f"row_id-{fold}"], start[f"pair-{fold}"], coef)


def _compact(chunk: Arrays) -> Arrays:
    """Wide rows that are nearly all zeros are made sparse once, and not by every trial."""
    rows = unpack_rows(chunk)
    if sparse.issparse(rows) or rows.shape[1] < 256 or np.count_nonzero(rows) > rows.size / 10:
        return chunk
    return {name: array for name, array in chunk.items() if name != "x"} | pack_rows(sparse.csr_array(rows))
