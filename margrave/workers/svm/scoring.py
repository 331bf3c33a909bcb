"""Scoring a predictor on a sample."""

from typing import Any

import numpy as np

from margrave.algorithms.rows import Arrays, unpack_rows
from margrave.models.predictors import answer, unnest
from margrave.storage.values import Output
from margrave.workers.svm.problem import Problem


def score_predictor(sample: Arrays, candidate: Arrays, problem: dict[str, Any]) -> Output:
    """The share of the sample's weight that it gets right."""
    right = answer(unnest("predictor", candidate), None, unpack_rows(sample))["class"] == sample["label"]
    return Output(facts={"score": float(np.average(right, weights=Problem.from_json(problem).row_costs(sample)))})
