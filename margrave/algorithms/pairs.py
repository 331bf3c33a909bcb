"""One against one: how pairs of classes are numbered, and how they vote."""

from functools import lru_cache

import numpy as np

from margrave.algorithms.rows import Array


def pair_count(classes: int) -> int:
    return classes * (classes - 1) // 2


@lru_cache(4)
def class_pairs(classes: int) -> Array:
    """(pairs, 2): (0, 1), (0, 2) ... (1, 2) ... The first class of a pair is its positive one."""
    return np.stack(np.triu_indices(classes, 1), axis=1)


@lru_cache(4)
def pair_table(classes: int) -> Array:
    """(classes, classes): the number of each pair, in either order."""
    table = np.zeros((classes, classes), np.int64)
    table[tuple(class_pairs(classes).T)] = np.arange(pair_count(classes))
    return table + table.T


def slot(own: Array | int, other: Array | int) -> Array:
    """The place of class ``other`` among the classes that are not ``own``, as in LIBSVM's coefficients."""
    return other - np.greater(other, own)


def rows_by_class(labels: Array, classes: int) -> list[Array]:
    """For each class, where it is in ``labels``, rising."""
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels, minlength=classes))[:-1])


def votes(decision: Array, classes: int) -> Array:
    """(rows, classes): the pairs that each class wins, from decision values of shape (rows, pairs)."""
    wins, first = np.zeros((classes, len(decision)), np.int32), 0
    for own in range(classes - 1):
        won = decision.T[first : first + classes - own - 1] > 0
        wins[own] += won.sum(axis=0, dtype=np.int32)
        wins[own + 1 :] += ~won
        first += len(won)
    return wins.T
