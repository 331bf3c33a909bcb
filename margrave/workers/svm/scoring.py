"""Scoring an SVM on a sample."""

from typing import Any

import numpy as np

from margrave.algorithms.rows import Arrays, unpack_rows
from margrave.models.svm import Svm
from margrave.storage.values import Output
from margrave.workers.svm.problem import Problem


def score_svm(sample: Arrays, svm: Arrays, problem: dict[str, Any]) -> Output:
    """The share of the sample's weight that the SVM gets right."""
    right = Svm.from_arrays(svm).predict(unpack_rows(sample)) == sample["label"]
    return Output(facts={"score": float(np.average(right, weights=Problem.from_json(problem).row_costs(sample)))})
