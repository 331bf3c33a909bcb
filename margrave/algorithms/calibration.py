"""Probabilities from one-against-one decision values.

Each pair's value f gives P(first class | one of the two) = sigmoid(slope * f + intercept) (Platt, 1999). The pairs are
coupled into one distribution by the second method of Wu, Lin and Weng (2004). With many classes that distribution is
too flat, so it is raised to one fitted power.
"""

import numpy as np

from margrave.algorithms.pairs import class_pairs
from margrave.algorithms.rows import Array

_FEW_ROWS = 3
_SMALLEST = 1e-12
_POWERS = np.geomspace(0.5, 4, 61)


def sigmoid(values: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * values)


def fit_sigmoid(values: Array, first: Array, weights: Array) -> tuple[float, float]:
    """The slope, never below 0, and the intercept. ``first`` marks the rows of the pair's first class."""
    positives, negatives = int(first.sum()), int((~first).sum())
    targets = np.where(first, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    weights = weights / weights.mean() if len(weights) else weights
    if min(positives, negatives) < _FEW_ROWS:
        # Too few rows to place the curve: lean on the margins, where the fit put each class.
        values, targets, weights = (
            np.append(values, [1, -1]),
            np.append(targets, [0.9, 0.1]),
            np.append(weights, [3, 3]),
        )
    centre, spread = values.mean(), values.std() or 1.0
    design = np.stack([(values - centre) / spread, np.ones(len(values))], 1)
    slope, intercept = _logistic(design, targets, weights)
    if slope < 0:
        slope, [intercept] = 0.0, _logistic(design[:, 1:], targets, weights)
    return slope / spread, intercept - slope * centre / spread


def couple(pairwise: Array, classes: int) -> Array:
    """The p of sum 1 that minimises the sum of (r_ji p_i - r_ij p_j)^2, for each row of r_01, r_02 ... r_12 ..."""
    pairwise = np.clip(pairwise, _SMALLEST, 1 - _SMALLEST)
    if classes == 2:
        return np.hstack([pairwise, 1 - pairwise])
    first, second = class_pairs(classes).T
    probabilities = np.empty((len(pairwise), classes))
    for start in range(0, len(pairwise), step := max(1, 2**17 // classes**2)):
        block = pairwise[start : start + step]
        wins = np.zeros((len(block), classes, classes))
        wins[:, first, second], wins[:, second, first] = block, 1 - block
        # Adding 1 to the whole quadratic form leaves its minimum on the simplex in place, and makes it invertible.
        form = 1 - wins * wins.transpose(0, 2, 1)
        form[:, range(classes), range(classes)] += np.einsum("nji,nji->ni", wins, wins)
        probabilities[start : start + step] = np.linalg.solve(form, np.ones((classes, 1)))[:, :, 0]
    return sharpen(np.maximum(probabilities, _SMALLEST), 1.0)


def sharpen(probabilities: Array, power: float) -> Array:
    raised = probabilities if power == 1 else probabilities**power
    return raised / raised.sum(1, keepdims=True)


def fit_power(probabilities: Array, labels: Array, weights: Array) -> float:
    """The power with the least log loss. As in Platt's fit, about one row is taken to be wrong."""
    if len(labels) < 20:
        return 1.0
    doubt, rows = 1 / (len(labels) + 2), np.arange(len(labels))
    runner_up = np.where(np.arange(probabilities.shape[1]) == labels[:, None], 0, probabilities).argmax(1)

    def loss(power: float) -> float:
        logs = np.log(sharpen(probabilities, power))
        return -float(weights @ ((1 - doubt) * logs[rows, labels] + doubt * logs[rows, runner_up]))

    return float(min(_POWERS, key=loss))


def _logistic(design: Array, targets: Array, weights: Array) -> list[float]:
    """Weighted logistic regression, by Newton's method with halved steps."""

    def loss(theta: Array) -> float:
        scores = design @ theta
        return float(weights @ (np.logaddexp(0, scores) - targets * scores))

    theta = np.zeros(design.shape[1])
    best = loss(theta)
    for _ in range(100):
        fitted = sigmoid(design @ theta)
        gradient = design.T @ (weights * (fitted - targets))
        hessian = (design.T * (weights * fitted * (1 - fitted))) @ design + 1e-12 * np.eye(len(theta))
        step = np.linalg.solve(hessian, gradient)
        while gradient @ step > 1e-10 and (trial := loss(theta - step)) >= best:
            step /= 2
        if not gradient @ step > 1e-10:
            break
        theta, best = theta - step, trial
    return theta.tolist()
