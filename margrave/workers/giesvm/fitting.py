"""SVMs of random samples, and trials of cleaning and bagging on a sample."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from margrave.algorithms.pairs import pair_table
from margrave.algorithms.rows import Array, Arrays, unpack_rows
from margrave.algorithms.threads import spread
from margrave.algorithms.trials import compare
from margrave.models.bagged import BaggedSvm
from margrave.models.predictors import Pairwise, answer, decide_in_blocks
from margrave.models.svm import Svm
from margrave.storage.values import Output
from margrave.workers.chunks import join, take
from margrave.workers.svm.problem import Problem
from margrave.workers.svm.whole import fit_rows, solve_pairs

HEARINGS = 3
"""How often suspects may be pardoned. Each time the SVM has learnt from those pardoned before."""
TRIAL_TOL, TRIAL_STEPS = 0.05, 200
"""A trial's KKT gap, and its SMO steps for each row."""


def resample(chunk: Arrays, bootstrap: bool, rng: np.random.Generator) -> Arrays:
    """As many rows as there are, drawn with replacement; or half as many, without. No class is missed.

    A row drawn n times is there once, with n times its weight.
    """
    labels = chunk["label"]
    drawn = rng.choice(len(labels), len(labels) if bootstrap else len(labels) // 2, replace=bootstrap)
    counts = np.bincount(drawn, minlength=len(labels))
    classes, firsts = np.unique(labels, return_index=True)
    counts[firsts[np.bincount(labels, counts)[classes] == 0]] = 1
    return take(chunk | {"weight": chunk["weight"] * counts}, np.flatnonzero(counts))


def fit_bag(
    chunks: Sequence[Arrays], states: Sequence[Arrays] | None, problem: dict[str, Any], rng: np.random.Generator
) -> Output:
    """Solve a bootstrap sample; or with the ``states`` of the chunks' checks, half of the rows that are not noise."""
    if states is None:
        return solve_pairs(resample(join(chunks), True, rng), Problem.from_json(problem))
    clean = (take(chunk, np.flatnonzero(~state["barred"])) for chunk, state in zip(chunks, states, strict=True))
    return solve_pairs(join(resample(own, False, rng) for own in clean), Problem.from_json(problem))


def try_strength(
    sample: Arrays,
    held: Arrays,
    margin: float | str,
    bags: int,
    rival: Arrays | None,
    problem: dict[str, Any],
    rng: np.random.Generator,
) -> Output:
    """Fit the sample as the method would, and compare its ``guesses`` for the held rows with a rival's."""
    setup, svm = Problem.from_json(problem), None
    setup = replace(setup, tol=max(setup.tol, TRIAL_TOL), max_iter=TRIAL_STEPS * len(sample["id"]))
    if margin != "off":
        kept = ~sample["suspect"]
        for _ in range(HEARINGS):
            svm, suspects = fit_rows(take(sample, np.flatnonzero(kept)), setup, svm)[0], np.flatnonzero(~kept)
            kept[suspects] = _margins(svm, take(sample, suspects)) > -float(margin)
        sample = take(sample, np.flatnonzero(kept))
    model: Pairwise
    if bags > 1:
        model = BaggedSvm(spread(lambda own: fit_rows(resample(sample, False, own), setup)[0], rng.spawn(bags)), False)
    else:
        model, _ = fit_rows(sample, setup, svm)
    guesses = answer(model, None, unpack_rows(held))["class"]
    facts = compare(guesses, rival["class"] if rival else guesses, held["label"], setup.row_costs(held))
    return Output({"guesses": {"class": guesses}}, facts | {"rows": len(sample["id"])})


def _margins(svm: Svm, chunk: Arrays) -> Array:
    """Each row's least y f(x), over the pairs of its class."""
    least, others = np.empty(len(chunk["id"])), np.arange(svm.classes)
    for block, decision in decide_in_blocks(svm, unpack_rows(chunk)):
        own = chunk["label"][block, None]
        values = np.take_along_axis(decision, pair_table(svm.classes)[own[:, 0]], 1) * np.sign(others - own)
        least[block] = np.where(others == own, np.inf, values).min(axis=1)
    return least
