"""When float32 kernel values will do, and which results to compute again in float64."""

from typing import Any

import numpy as np

from margrave.algorithms.dual import Dual, Standing
from margrave.algorithms.layouts.points import Points, Weights
from margrave.algorithms.rows import Array

AIM = 0.8
"""Solvers aim at this share of the tolerance, so that the check in float64 seldom fails."""
NEGLIGIBLE = 1 / 16
"""A residual whose doubt is below this share of the tolerance is not computed again."""
ACCEPTED = 1 - 2 * NEGLIGIBLE
"""A measured gap within this share of the tolerance leaves room for such doubts at both of its ends."""

_SAFETY = 3
_ROUNDING = {np.float32: 2.0**-24, np.float64: 2.0**-53}


def precision_for(points: Points, index: Array, largest_coef: float) -> Any:
    """float32, unless its error in one term of a residual could come near a usual tolerance."""
    target, source = points.grain
    error = _ROUNDING[np.float32] * target[index].max(initial=0) * source[index].max(initial=0)
    return np.float32 if error < 1e-2 and error * largest_coef < 1e-3 else np.float64


def weight_norms(points: Points, sources: Array, weights: Weights) -> Array:
    """For each output, the length of its weights, each scaled by its source's grain.

    Equal rows get the same rounding errors, which therefore add up in full.
    """
    _, kind, equals = np.unique(points.fingerprints[sources], return_inverse=True, return_counts=True)
    terms = np.repeat(points.grain[1][sources] * np.sqrt(equals[kind]), np.diff(weights.starts)) * weights.values
    return np.sqrt(np.bincount(weights.outputs, terms**2, weights.width))


def doubts(points: Points, targets: Array, norm: float | Array, dtype: Any) -> Array:
    """How wrong each target's weighted sum of kernel values may be, given the sources' ``weight_norms``.

    Rounding errors have no common sign, so they add up as squares. The tests hold errors to this bound.
    """
    return _SAFETY * _ROUNDING[dtype] * points.grain[0][targets] * norm


def negligible(roundings: Array, tol: float) -> Array:
    """Whether a float32 sum whose grain times its weights' norm is ``roundings`` needs no check."""
    return _SAFETY * _ROUNDING[np.float32] * roundings <= NEGLIGIBLE * tol


def doubtful(dual: Dual, standing: Standing, doubt: Array, tol: float) -> Array:
    """The rows whose residuals must be computed again before the gap can be trusted."""
    return dual.may_violate(standing.top, standing.bottom, 2 * doubt + tol) & (doubt > NEGLIGIBLE * tol)


def certain(points: Points, targets: Array, norm: float | Array, tol: float) -> bool:
    """Whether float64 is fine enough to tell that these rows are within the tolerance."""
    return bool(np.all(doubts(points, targets, norm, np.float64) <= NEGLIGIBLE * tol))
