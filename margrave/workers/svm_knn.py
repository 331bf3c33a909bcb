"""Trying hSVM_KNN's rule on validation rows."""

from typing import Any

import numpy as np

from margrave.algorithms.rows import Arrays, unpack_rows
from margrave.algorithms.trials import compare
from margrave.models.svm import Svm
from margrave.models.svm_knn import SvmKnn
from margrave.storage.values import Output
from margrave.workers.svm.problem import Problem

CELLS = 2**22


def try_neighbours(
    held: Arrays,
    svm: Arrays,
    xis: list[float],
    neighbours: int,
    cosine: bool,
    factors: list[float],
    problem: dict[str, Any],
) -> Output:
    """The fact ``trials`` compares the rule at each xi with the SVM alone."""
    rule, rows = SvmKnn(Svm.from_arrays(svm), max(xis), neighbours, cosine, np.array(factors)), unpack_rows(held)
    guesses, step = [], max(1, CELLS // len(rule.svm.bias))
    for first in range(0, rows.shape[0], step):
        plain = rule.svm.decision(block := rows[first : first + step])
        revised = rule.revise(block, plain)
        guesses.append([rule.vote(np.where(np.abs(plain) < xi, revised, plain)) for xi in [0, *xis]])
    alone, *others = np.concatenate(guesses, axis=1)
    costs = Problem.from_json(problem).row_costs(held)
    return Output(facts={"trials": [compare(guess, alone, held["label"], costs) for guess in others]})
