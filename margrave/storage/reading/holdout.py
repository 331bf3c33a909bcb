"""Choosing the rows to hold out."""

import numpy as np

from margrave.algorithms.rows import Array
from margrave.errors import InputError


def held_rows(class_rows: Array, share: float) -> Array:
    """How many rows of each class to hold out: the share of all rows, with at least one of each class left to train."""
    if not share:
        return np.zeros_like(class_rows)
    ideal = class_rows * share
    held = np.minimum(ideal.astype(np.int64), class_rows - 1)
    wanted = max(round(class_rows.sum() * share), 1)
    takers = [index for index in np.argsort(held - ideal, kind="stable") if held[index] < class_rows[index] - 1]
    held[takers[: wanted - held.sum()]] += 1
    if not held.any():
        raise InputError("no row can be held out, because no class has more than one")
    return held


class Holdout:
    """Marks rows as they come. The choice depends on the seed and the labels, and not on how rows are batched."""

    def __init__(self, class_rows: Array, held: Array, seed: int) -> None:
        generator = np.random.default_rng(seed)
        self._next = np.cumsum(class_rows) - class_rows
        self._marks = np.zeros(class_rows.sum(), bool)
        for start, rows, count in zip(self._next, class_rows, held, strict=True):
            if count:
                self._marks[start : start + count] = True
                generator.shuffle(self._marks[start : start + rows])

    def take(self, class_rows: Array) -> Array:
        """The marks for the next block, which has this many rows of each class; class by class."""
        marks = [self._marks[start : start + rows] for start, rows in zip(self._next, class_rows, strict=True)]
        self._next = self._next + class_rows
        return np.concatenate(marks)


def mark(labels: Array, marks: Array) -> Array:
    """Put the marks from ``Holdout.take`` in the order of the block's rows. A row with no class is not marked."""
    held = np.zeros(len(labels), bool)
    if marks.any():
        held[np.argsort(labels.astype(np.int16), kind="stable")[len(labels) - len(marks) :]] = marks
    return held
