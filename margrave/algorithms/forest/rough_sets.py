"""FS-NRS: relevance and redundancy of columns, by neighbourhood rough sets and the Fisher score.

A column's bins are spread over 64 levels, and a row's neighbours are the rows within ``radius`` of that range.
Neighbours are counted from histograms and bit sets, never by comparing rows.
"""

import math

import numpy as np

from margrave.algorithms.compiled import compiled, compiled_sums, inlined
from margrave.algorithms.forest.bagging import Table
from margrave.algorithms.rows import Array
from margrave.algorithms.threads import checkpoint

LEVELS = 64
WITNESSES, ANCHORS = 256, 64
"""Redundancy is judged from the neighbourhoods of every fourth among 256 rows."""
RIVALS = 256
"""A column is compared with this many of the best that were kept."""
_LOGS = np.log(np.maximum(np.arange(WITNESSES + 1), 1) / WITNESSES)


def levels_of(bins: Array) -> Array:
    """uint8 (columns, rows), from 0 to 63."""
    levels = np.empty(bins.shape, np.uint8)
    _stretch(bins, bins.min(axis=1), bins.max(axis=1), levels)
    return levels


def relevance(table: Table, radius: float) -> tuple[Array, Array]:
    """For each column of a table of levels: FSP, which is Fisher * SU(f; C), and NMI(f; C)."""
    rows = len(table.labels)
    ends = np.cumsum([size for size in np.bincount(table.labels) if size])
    shares = np.diff(ends, prepend=0) / rows
    figures, logs = np.empty((3, len(table.bins))), np.log(np.maximum(np.arange(rows + 1), 1) / rows)
    _relevance(table.bins, ends, _reach(radius), logs, np.empty((2, LEVELS + 1), np.int64), figures)
    fisher, entropy, joint = figures
    of_classes = -np.sum(shares * np.log(shares))
    mutual = np.maximum(entropy + of_classes - joint, 0)
    return fisher * 2 * mutual / np.maximum(entropy + of_classes, 1e-12), mutual


def without_redundant(table: Table, ranked: Array, limits: Array, radius: float) -> Array:
    """``ranked``, without each column j for which a kept, better one i has SU(i, j) above ``limits[i]``."""
    witnesses = table.bins.take(np.arange(WITNESSES) * len(table.labels) // WITNESSES, axis=1)[ranked]
    near = np.empty((len(ranked), WITNESSES // 64, ANCHORS), np.uint64)
    _neighbours(witnesses, _reach(radius), np.empty((LEVELS + 1, WITNESSES // 64), np.uint64), near)
    checkpoint()
    kept = np.empty(len(ranked), np.int64)
    return ranked[kept[: _sift(near, limits[ranked], np.empty(len(ranked)), kept)]]


def top(scores: Array, share: float) -> Array:
    """The best share of the columns, best first."""
    return np.argsort(-scores, kind="stable")[: math.ceil(share * len(scores))]


def _reach(radius: float) -> int:
    return int(radius * (LEVELS - 1))


@compiled
def _stretch(bins: Array, lows: Array, highs: Array, levels: Array) -> None:
    for column in range(len(bins)):
        low = np.float32(lows[column])
        scale = np.float32((LEVELS - 1) / max(highs[column] - low, 1))
        for row in range(bins.shape[1]):
            levels[column, row] = np.int32((bins[column, row] - low) * scale + np.float32(0.5))


@inlined
def _entropy(counts: Array, reach: int, logs: Array) -> float:
    """Minus the sum over rows of the logarithm of the share of all rows that are near. This uses up ``counts``."""
    for level in range(LEVELS):
        counts[level + 1] += counts[level]
    total = 0.0
    for level in range(LEVELS):
        near = counts[min(level + reach + 1, LEVELS)] - counts[max(level - reach, 0)]
        total -= (counts[level + 1] - counts[level]) * logs[np.uint64(near)]
    return total


@compiled_sums
def _relevance(levels: Array, ends: Array, reach: int, logs: Array, counts: Array, figures: Array) -> None:
    """Fill in each column's Fisher score, NH(f), and NH(f, C)."""
    rows, own, every = levels.shape[1], counts[0], counts[1]
    for column in range(len(levels)):
        every[:] = 0
        first = total = squares = 0
        explained = joint = 0.0
        for end in ends:
            own[:] = 0
            class_total = 0
            for byte in levels[column][first:end]:
                level = np.intp(byte).item()
                own[level + 1] += 1
                every[level + 1] += 1
                class_total, squares = class_total + level, squares + level * level
            joint += _entropy(own, reach, logs)
            total, explained, first = total + class_total, explained + class_total**2 / (end - first), end
        figures[0, column] = max(explained - total**2 / rows, 0) / max(squares - explained, 1e-6)
        figures[1, column], figures[2, column] = _entropy(every, reach, logs) / rows, joint / rows


@compiled
def _neighbours(levels: Array, reach: int, below: Array, near: Array) -> None:
    """For each column and anchor, a bit for each witness that is near."""
    for column in range(len(levels)):
        below[:] = 0
        for row in range(WITNESSES):
            below[levels[column, row] + 1, row // 64] |= np.uint64(1) << np.uint64(row % 64)
        for word in range(WITNESSES // 64):
            for level in range(LEVELS):
                below[level + 1, word] |= below[level, word]
            for anchor in range(ANCHORS):
                level = np.intp(levels[column, anchor * (WITNESSES // ANCHORS)]).item()
                within = below[min(level + reach + 1, LEVELS), word] ^ below[max(level - reach, 0), word]
                near[column, word, anchor] = within


@inlined
def _ones(bits: np.uint64) -> np.uint64:
    """The number of set bits. LLVM knows this pattern, and uses one instruction."""
    bits = bits - (bits >> np.uint64(1) & np.uint64(0x5555555555555555))
    bits = (bits & np.uint64(0x3333333333333333)) + (bits >> np.uint64(2) & np.uint64(0x3333333333333333))
    bits = (bits + (bits >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return bits * np.uint64(0x0101010101010101) >> np.uint64(56)


@compiled_sums
def _joint_entropy(near: Array, one: int, other: int) -> float:
    total = 0.0
    for anchor in range(ANCHORS):
        count = np.uint64(0)
        for word in range(WITNESSES // 64):
            count += _ones(near[one, word, anchor] & near[other, word, anchor])
        total -= _LOGS[count]
    return total / ANCHORS


@compiled
def _sift(near: Array, limits: Array, entropies: Array, kept: Array) -> int:
    count = 0
    for column in range(len(near)):
        entropies[column] = _joint_entropy(near, column, column)
        for better in kept[: min(count, RIVALS)]:
            both = entropies[better] + entropies[column]
            if 2 * (both - _joint_entropy(near, better, column)) > limits[better] * both + 1e-9:
                break
        else:
            kept[count] = column
            count += 1
    return count
