"""Islands: groups of rows between which the RBF kernel is all but zero.

A column whose values leave a gap several kernel widths across, as a 0/1 column does when gamma is large, parts the rows
on its two sides. Islands share nothing but the bias, so they can be solved side by side.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from margrave.algorithms.rows import Array, Rows, dense

APART = 14.0
"""gamma * gap^2 from which a gap parts rows: the kernel across it is below 1e-6."""
MOST_FEATURES = 256
MOST_CUTS = 512
FEW = 3
"""So few rows beyond a gap are outliers, and the whole table is likely to fill it."""


class Islands(NamedTuple):
    columns: Array
    cuts: Array
    keys: Array
    """Rising. Each island with a key here is a group of its own; the small ones are hashed into the other groups."""
    shares: Array
    """Each group's share of the rows."""

    def groups(self, rows: Rows) -> Array:
        return _groups(_keys(rows, self.columns, self.cuts), self.keys, len(self.shares))

    def shores(self, rows: Rows) -> Array:
        """(2, cuts): how near these rows come to each cut, from below and from above."""
        nearest = np.full((2, len(self.cuts)), np.inf)
        for beyond in _beyond(rows, self.columns, self.cuts):
            sides = np.where(beyond > 0, np.inf, -beyond), np.where(beyond > 0, beyond, np.inf)
            nearest = np.minimum(nearest, [side.min(axis=0) for side in sides])
        return nearest


def find_islands(sample: Rows, gamma: float, least_share: float) -> Islands | None:
    """Groups of about ``least_share`` of the rows or more, or None if most rows hang together."""
    values = np.sort(dense(sample), axis=0)
    gaps = np.diff(values, axis=0)
    gaps[:FEW], gaps[-FEW:] = 0, 0
    places, columns = np.nonzero(gaps >= np.sqrt(APART / max(gamma, 1e-300)))
    even = np.argsort(np.abs(2 * places - len(values)), kind="stable")[:MOST_CUTS]
    places, columns = places[even], columns[even]
    cuts = values[places, columns] + gaps[places, columns] / 2

    sample_keys = _keys(sample, columns, cuts)
    keys, counts = np.unique(sample_keys, return_counts=True)
    large = counts >= least_share * len(values)
    if counts.max() > 0.7 * len(values):
        return None
    count = int(large.sum()) + max(1, int(counts[~large].sum() / len(values) / least_share))
    shares = np.bincount(_groups(sample_keys, keys[large], count), minlength=count) / len(values)
    return Islands(columns, cuts, keys[large], shares)


def reach(low: Array, high: Array, gamma: float) -> Array:
    """(boxes, boxes): the largest kernel value between two boxes, from their corners of shape (boxes, features)."""
    apart = (np.maximum(np.maximum(low - top, bottom - high), 0) for bottom, top in zip(low, high, strict=True))
    with np.errstate(over="ignore"):
        return np.exp([-gamma * np.sum(gaps**2, axis=1) for gaps in apart])


def _keys(rows: Rows, columns: Array, cuts: Array) -> Array:
    """A hash of the side of each cut on which a row lies."""
    marks = np.random.default_rng(0).integers(2**52, size=len(cuts))
    return np.concatenate([(beyond > 0) @ marks for beyond in _beyond(rows, columns, cuts)])


def _beyond(rows: Rows, columns: Array, cuts: Array) -> Iterator[Array]:
    return (dense(rows[first : first + 2048])[:, columns] - cuts for first in range(0, rows.shape[0], 2048))


def _groups(keys: Array, own: Array, count: int) -> Array:
    return np.where(np.isin(keys, own), np.searchsorted(own, keys), len(own) + keys % (count - len(own)))
