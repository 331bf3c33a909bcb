"""Comparing two classifiers on the same validation rows."""

import numpy as np

from margrave.algorithms.rows import Array

LEAST_ROWS = 30
"""Of a class whose recall counts."""


def compare(guess: Array, plain: Array, labels: Array, weights: Array) -> dict[str, float]:
    """The accuracy of ``guess``; its ``gain`` over ``plain``, with a standard ``error``; and its gain in mean recall.

    The error counts one more disagreement than there was, so that a few rows never prove anything.
    """
    shares, change = weights / weights.sum(), (guess == labels).astype(np.float64) - (plain == labels)
    gain = float(shares @ change)
    error = float(np.sqrt(shares**2 @ (change - gain) ** 2 + np.mean(shares**2)))
    common = np.bincount(labels) >= LEAST_ROWS
    recalls = np.bincount(labels, shares * change)[common] / np.bincount(labels, shares)[common]
    recall_gain = float(recalls.mean()) if common.any() else gain
    return {"score": float(shares @ (guess == labels)), "gain": gain, "error": error, "recall_gain": recall_gain}
