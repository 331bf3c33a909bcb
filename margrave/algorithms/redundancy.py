"""MI-Relief's penalty: how much of a feature the better-ranked features already tell."""

import math

import numpy as np

from margrave.algorithms.compiled import compiled
from margrave.algorithms.rows import Array, Rows, dense
from margrave.algorithms.threads import spread

BINS = 8
MOST_FEATURES = 512
"""The best-ranked features among which mutual information is measured."""
MOST_ROWS = 4096


def binned(column: Array) -> Array:
    """A bin for each value, or if there are too many values, bins of equal counts."""
    values = np.unique(column)
    edges = values[:-1] if len(values) <= BINS else np.quantile(column, np.arange(1, BINS) / BINS)
    return np.searchsorted(edges, column).astype(np.uint8)


def redundancy(rows: Rows, weights: Array) -> Array:
    """R_i = the sum of MI(f_i; f_j), in bits, over the features j that ``weights`` ranks above i.

    Features beyond the first ``MOST_FEATURES`` are given the largest R of those.
    """
    ranked = ranking(weights)[:MOST_FEATURES]
    codes = np.array([binned(column) for column in dense(rows[:MOST_ROWS][:, ranked]).T])
    counts = np.arange(codes.shape[1] + 1)
    logs = counts * np.log2(np.maximum(counts, 1))
    # With S the sum of n log n over a histogram, MI = (S(joint) - S(first) - S(second) + N log N) / N.
    singles = np.array([logs[np.bincount(own)].sum() for own in codes])
    joint = np.array(spread(lambda i: _joint_sums(codes, i, logs, np.empty(BINS**2, np.int64)), range(len(codes))))
    sums = joint + np.arange(len(codes)) * (logs[-1] - singles) - (np.cumsum(singles) - singles)
    sums = np.where(sums > 1e-9 * logs[-1], sums, 0) / codes.shape[1]
    out = np.full(len(weights), sums.max())
    out[ranked] = sums
    return out


def penalties(sums: Array, weights: Array) -> Array:
    """R_i / sqrt(sum R_t^2), the sum being over the features whose R was measured."""
    return sums / (math.hypot(*sums[ranking(weights)[:MOST_FEATURES]]) or 1)


def ranking(weights: Array) -> Array:
    """The features from the best down. Of equals, the first is the better."""
    return np.argsort(-weights, kind="stable")


@compiled
def _joint_sums(codes: Array, feature: int, logs: Array, histogram: Array) -> float:
    total, own = 0.0, codes[feature]
    for other in range(feature):
        theirs = codes[other]
        for cell in range(len(histogram)):
            histogram[cell] = 0
        for row in range(len(own)):
            histogram[np.uint64(own[row] * BINS + theirs[row])] += 1
        for cell in range(len(histogram)):
            total += logs[histogram[cell]]
    return total
