"""The simpler models that a method has to beat. Each is fitted in this process, with its library's defaults."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from margrave.algorithms.rows import Array, Arrays, Rows, dense, unpack_rows
from margrave.coordinator.methods import METHODS
from margrave.coordinator.methods.params.svm import SvmParams
from margrave.coordinator.run import MemoryRun
from margrave.coordinator.stages.sampling import draw, subset
from margrave.errors import InputError
from margrave.models.predictors import Predictor, answer
from margrave.storage.values import Dataset, Held

LARGEST_CLASS = "largest class"
SAMPLE_ROWS = 5000
MOST_DENSE_CELLS = 2**27
_LINEAR_STEPS = 1000
_EARLY_STOPPING_ROWS = 10_000


@dataclass(frozen=True)
class Fitted:
    predict: Callable[[Rows], Array]
    bytes: int
    """Of the arrays that it predicts with."""
    note: str | None = None

    @classmethod
    def of(cls, predictor: Predictor, note: str | None = None) -> "Fitted":
        size = sum(array.nbytes for array in predictor.to_arrays().values())
        return cls(lambda rows: answer(predictor, None, rows)["class"], size, note)


def baselines(data: Dataset, whole: Arrays, params: SvmParams, seed: int) -> dict[str, Callable[[], Fitted]]:
    """The fit of each, simplest first. ``whole`` is the dataset as one chunk."""
    weights = whole["weight"] / (np.take(data.class_weights, whole["label"]) + 1e-300 if params.class_weight else 1)
    weights *= whole["weight"].sum() / weights.sum()
    table = (unpack_rows(whole), whole["label"], weights)
    return {
        LARGEST_CLASS: partial(_largest_class, *table[1:]),
        "linear": partial(_linear, *table),
        "svm on a sample": partial(_sample, replace(data, chunks=[Held(whole)], chunk_rows=[data.rows]), params, seed),
        "boosting": partial(_boosting, *table, seed),
    }


def small_sample(data: Dataset, rows: int, seed: int) -> Dataset:
    return subset(data, draw(MemoryRun(seed), "sample", data, [rows]))


def _largest_class(labels: Array, weights: Array) -> Fitted:
    largest = np.bincount(labels, weights).argmax()
    return Fitted(lambda rows: np.full(rows.shape[0], largest), largest.nbytes)


def _linear(rows: Rows, labels: Array, weights: Array) -> Fitted:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = LogisticRegression(max_iter=_LINEAR_STEPS).fit(rows, labels, weights)
    return Fitted(model.predict, _bytes(model), "not converged" if model.n_iter_.max() >= _LINEAR_STEPS else None)


def _sample(data: Dataset, params: SvmParams, seed: int) -> Fitted:
    sample = small_sample(data, min(SAMPLE_ROWS, -(-data.rows // 2)), seed)
    predictor, facts = METHODS["svm"].program(MemoryRun(seed), sample, params)
    return Fitted.of(predictor, f"{sample.rows:,} rows{'' if facts['converged'] else ', not converged'}")


def _boosting(rows: Rows, labels: Array, weights: Array, seed: int) -> Fitted:
    columns: Any = slice(None) if isinstance(rows, np.ndarray) else np.unique(rows.indices)
    cut = rows[:, columns]
    if not isinstance(rows, np.ndarray) and np.prod(cut.shape) > MOST_DENSE_CELLS:
        raise InputError("it takes dense rows only, and these would fill over 1 GB")
    # Its early stopping splits each class, and fails on a class of one row.
    stops = len(labels) > _EARLY_STOPPING_ROWS and 1 not in np.bincount(labels)
    model = HistGradientBoostingClassifier(early_stopping=stops, random_state=seed % 2**32)
    model.fit(dense(cut), labels, None if np.all(weights == 1) else weights)
    return Fitted(lambda new: model.predict(dense(new[:, columns])), _bytes(model))


def _bytes(model: Any) -> int:
    return sum(array.nbytes for array in _arrays(model))


def _arrays(value: Any) -> Iterator[Array]:
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, list) or type(value).__module__.startswith("sklearn."):
        for item in value if isinstance(value, list) else getattr(value, "__dict__", {}).values():
            yield from _arrays(item)
