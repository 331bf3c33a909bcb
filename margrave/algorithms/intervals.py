"""How far scores on one set of test rows can be trusted, each alone and one against another."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import binomtest

from margrave.algorithms.metrics import Scorecard
from margrave.algorithms.rows import Array

LEVEL = 0.95
RESAMPLES = 1000
_TAILS = ((1 - LEVEL) / 2, (1 + LEVEL) / 2)


class Interval(NamedTuple):
    value: float
    low: float
    high: float


class Scores:
    """A metric of several models' predictions, on the test rows and on the same resamples of those for all.

    Rows that agree in their class and in every prediction are drawn together, so large tables cost no more.
    """

    def __init__(self, truth: Array, predictions: Sequence[Array], metric: str, classes: int, seed: int) -> None:
        kinds, counts = np.unique(np.stack([truth, *predictions]), axis=1, return_counts=True)
        draws = np.random.default_rng(seed).multinomial(len(truth), counts / len(truth), RESAMPLES)
        self._rows, self._metric = len(truth), metric
        self._values = np.array(
            [[_score(kinds[0], own, draw, metric, classes) for draw in (counts, *draws)] for own in kinds[1:]]
        )

    def of(self, model: int) -> Interval:
        """For accuracy it is Wilson's, which unlike resamples leaves room for doubt when every row is right."""
        if self._metric != "accuracy":
            return _percentiles(self._values[model])
        value = float(self._values[model, 0])
        low, high = binomtest(round(value * self._rows), self._rows).proportion_ci(LEVEL, "wilson")
        return Interval(value, float(low), float(high))

    def lead(self, model: int, other: int) -> Interval:
        """By how much the first is better. Errors that they share cancel, so this is narrower than their own."""
        return _percentiles(self._values[model] - self._values[other])


def _percentiles(values: Array) -> Interval:
    return Interval(float(values[0]), *np.quantile(values[1:], _TAILS).tolist())


def _score(truth: Array, predicted: Array, counts: Array, metric: str, classes: int) -> float:
    if metric == "accuracy":
        return float(counts[truth == predicted].sum() / counts.sum())
    card = Scorecard(classes)
    card.add(truth, {"class": predicted}, counts)
    return card.report([""] * max(classes, truth.max() + 1))["metrics"][metric]
