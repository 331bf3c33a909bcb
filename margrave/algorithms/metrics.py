"""Scores of predictions against the truth. Every row counts once."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from margrave.algorithms.rows import Array, Arrays

_MOST_TABULATED = 100


class Scorecard:
    """Takes answers block by block. Only the scores that AUC ranks are kept for each row."""

    def __init__(self, known: int) -> None:
        self._known = known
        self._confusion = np.zeros((known, known), np.int64)
        self._losses: list[float] = []
        self._truth: list[Array] = []
        self._scores: list[Array] = []

    def add(self, truth: Array, answer: Arrays, counts: Array | int = 1) -> None:
        """A true class beyond the known ones is a label that the model lacks. ``counts`` weigh the confusion alone."""
        if (growth := int(truth.max(initial=0)) + 1 - len(self._confusion)) > 0:
            self._confusion = np.pad(self._confusion, (0, growth))
        np.add.at(self._confusion, (truth, answer["class"]), counts)
        scores = answer["margin"][:, None] if "margin" in answer else None
        if (probabilities := answer.get("probabilities")) is not None:
            own = probabilities[np.arange(len(truth)), np.minimum(truth, self._known - 1)] * (truth < self._known)
            self._losses.append(-np.log(np.maximum(own, np.finfo(float).eps)).sum())
            scores = probabilities[:, 1:].copy() if self._known == 2 else probabilities
        if scores is not None:
            self._truth.append(truth.astype(np.int16))
            self._scores.append(scores)

    def report(self, names: Sequence[str]) -> dict[str, Any]:
        """For two classes, precision, recall and F-measure are those of the second; for more, the classes' mean."""
        confusion = self._confusion.astype(float)
        actual, predicted, right, rows = confusion.sum(1), confusion.sum(0), confusion.diagonal(), confusion.sum()
        by_class = {
            "precision": right / np.maximum(predicted, 1),
            "recall": right / np.maximum(actual, 1),
            "f1": 2 * right / np.maximum(actual + predicted, 1),
        }
        averaged = [1] if len(confusion) == 2 else np.flatnonzero(actual + predicted)
        metrics = {"accuracy": right.sum() / rows} | {name: own[averaged].mean() for name, own in by_class.items()}
        spread = np.sqrt(max((rows**2 - predicted @ predicted) * (rows**2 - actual @ actual), 0))
        metrics["mcc"] = (right.sum() * rows - actual @ predicted) / spread if spread else 0.0
        if areas := self._areas(actual):
            metrics["auc"] = np.mean(areas)
        if self._losses:
            metrics["log_loss"] = sum(self._losses) / rows
        report: dict[str, Any] = {"rows": int(rows), "metrics": {name: float(own) for name, own in metrics.items()}}
        report["positive_class"] = names[1] if len(confusion) == 2 else None
        report["classes"] = [
            {"class": names[at], "rows": int(actual[at])} | {name: float(own[at]) for name, own in by_class.items()}
            for at in range(len(confusion))
        ]
        report["confusion"] = self._confusion.tolist() if len(confusion) <= _MOST_TABULATED else None
        return report

    def _areas(self, actual: Array) -> list[float]:
        if not self._scores:
            return []
        truth = np.concatenate(self._truth)
        return [
            area_under_curve(np.concatenate([block[:, column] for block in self._scores]), truth == label)
            for column, label in enumerate([1] if self._known == 2 else range(self._known))
            if 0 < actual[label] < len(truth)
        ]


def area_under_curve(scores: Array, positive: Array) -> float:
    """The chance that a positive row scores above a negative one; a tie counts half."""
    above, below = np.sort(scores[positive]), np.sort(scores[~positive])
    beaten = np.searchsorted(below, above, "left").sum() + np.searchsorted(below, above, "right").sum()
    return float(beaten / 2 / len(above) / len(below))
