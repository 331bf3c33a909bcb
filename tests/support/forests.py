"""Binned tables, and a walk down a tree in plain Python, for tests of the deep forest."""

import numpy as np

from margrave.algorithms.forest.bagging import Table
from margrave.algorithms.forest.bins import find_bins
from margrave.algorithms.forest.trees import INDEX, LINK


def binned(x, y, weights=None):
    """The bins, and the rows as the grower takes them."""
    order, (bins, _) = np.argsort(y, kind="stable"), find_bins(x)
    weights = (np.ones(len(y)) if weights is None else weights)[order].astype(np.float32)
    return bins, Table(bins.apply(x[order]), y[order].astype(np.int32), weights, np.arange(len(y)), y.max() + 1)


def each(trees):
    return [tree.tolist() for tree in np.split(trees.cells, trees.starts[1:-1])]


def walk(tree, row, classes):
    """The cells on a row's way to its leaf, and the leaf's votes."""
    path, votes = [0], np.zeros(classes, int)
    while (cell := tree[path[-1]]) >= 0:
        path.append((cell >> 32) + int(row[cell >> 8 & INDEX] > cell & 255))
    while True:
        votes[cell >> 8 & INDEX] += cell & 255
        if not cell >> 32 & LINK:
            return path, votes
        cell = tree[cell >> 32 & LINK]


def votes_of(trees, table, classes):
    votes = np.zeros((table.shape[1], classes), np.int32)
    trees.vote(table, votes)
    return votes
