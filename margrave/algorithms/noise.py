"""Noise cleaning (NC): rows that lie nearer to another class's centre than to their own, by a weighted distance.

    P(t) = the share of positive rows in which attribute t occurs      H(t) = -log P(t)      w(t) = H(t) / sum H
    d(x, y) = sqrt(sum w(t) (x(t) - y(t))^2)

An attribute *occurs* in a row if its value is above the column's mean, which for a 0/1 column means that it is 1.
"""

import numpy as np
from scipy import sparse

from margrave.algorithms.compiled import compiled
from margrave.algorithms.granules import widest_columns
from margrave.algorithms.nearest import keep_least, scaled
from margrave.algorithms.neighbours import neighbour_order
from margrave.algorithms.rows import Array, Rows, dense, plain
from margrave.algorithms.threads import serial_blas, spread

BLOCK = 384
"""A row's neighbours are sought among this many rows, which are next to it in a k-d tree."""
STRAY = 0.25
"""With no more of a neighbourhood, a row's class has no centre there. Else two stray rows would excuse each other."""
DENSE_SHARE = 0.02
"""Of a sparse block's cells in the columns that it uses, from which a dense product is faster."""


def class_sums(rows: Rows, labels: Array, weights: Array, classes: int) -> Rows:
    """(classes, features): the weighted sum of each class's rows. It is sparse if they are."""
    return sparse.csr_array((weights, (labels, np.arange(len(labels)))), shape=(classes, len(labels))) @ rows


def occurrences(rows: Rows, labels: Array, weights: Array, classes: int, means: Array) -> Rows:
    """(classes, features): the weight of each class's rows in which each attribute occurs, less that if all were 0."""
    in_zero = means < 0
    if not sparse.issparse(rows):
        return class_sums(np.subtract(rows > means, in_zero, dtype=np.float64), labels, weights, classes)
    unlike_zero = rows.copy()
    unlike_zero.data = (rows.data > means[rows.indices]).astype(np.float64) - in_zero[rows.indices]
    return class_sums(unlike_zero, labels, weights, classes)


def entropy_weights(occurring: Rows, totals: Array, means: Array) -> Array:
    """w, from ``occurrences`` and each class's weight. An attribute that never occurs has the least P that does.

    Of two classes the second is positive. Of more, each is in turn, and H is their mean.
    """
    positive, in_zero = np.flatnonzero(totals > 0), means < 0
    positive = positive[1:] if len(positive) == 2 else positive
    cells = sparse.coo_array(occurring[positive])
    shares = np.minimum(cells.data / totals[positive][cells.row] + in_zero[cells.col], 1)
    seen = shares > 1e-12
    least = shares[seen].min(initial=0.5)
    never = (len(positive) - np.bincount(cells.col, minlength=len(means))) * ~in_zero
    entropy = np.bincount(cells.col, -np.log(np.where(seen, shares, least)), len(means)) - never * np.log(least)
    return entropy / entropy.sum() if entropy.sum() > 0 else np.full(len(entropy), 1 / len(entropy))


def far_from_centre(rows: Rows, labels: Array, centres: Rows, present: Array, weights: Array) -> Array:
    """The paper's rule: whether each row is nearer to the centre of another ``present`` class than to its own."""
    centres = sparse.csr_array(centres)
    known = centres[present]
    # Large offsets would cancel. Only the columns that every centre fills can have one, so the others stay sparse.
    filled = np.bincount(known.indices, minlength=len(weights)) == present.sum()
    middle = sparse.csr_array(np.ones((len(present), 1))) @ sparse.csr_array((known.mean(axis=0) * filled)[None])
    towards = scaled(centres - middle, weights)
    with serial_blas:  # each squared distance, less a term that is the same for all classes
        products = dense(rows @ (towards if sparse.issparse(rows) else dense(towards)).T)
    distances = (centres + middle).multiply(towards).sum(axis=1) - 2 * products
    return distances[:, present].min(axis=1) < distances[np.arange(len(labels)), labels]


def far_from_local_centre(rows: Rows, labels: Array, costs: Array, weights: Array, neighbours: int) -> Array:
    """The same rule among each row's nearest rows, where only a class that outweighs the row's own can claim it."""
    rows = scaled(rows, np.sqrt(weights))
    order, noisy = neighbour_order(widest_columns(rows)), np.zeros(len(labels), np.bool_)
    classes = int(labels.max()) + 1

    def judge(index: Array) -> None:
        distances = _squared_distances(rows[index])
        np.fill_diagonal(distances, np.inf)
        near = np.zeros((len(index), min(neighbours, len(index) - 1)), np.int64)
        keep_least(distances, 0, np.full(near.shape, np.inf), near)
        verdicts = np.empty(len(index), np.bool_)
        _claimed(distances, near, labels[index].astype(np.int64), costs[index], np.empty((3, classes)), verdicts)
        noisy[index] = verdicts

    with serial_blas:
        spread(judge, np.array_split(order, -(-len(order) // max(BLOCK, 4 * neighbours))) if len(order) > 1 else [])
    return noisy


def _squared_distances(rows: Rows) -> Array:
    if sparse.issparse(rows):
        used, columns = np.unique(rows.indices, return_inverse=True)
        rows = sparse.csr_array((rows.data, columns, rows.indptr), shape=(rows.shape[0], len(used)))
        rows = rows.toarray() if rows.nnz >= DENSE_SHARE * rows.shape[0] * len(used) else rows
    if not sparse.issparse(rows):
        rows = rows - rows[0]  # or a large offset would cancel
    products = plain(dense(rows @ rows.T), np.float64)
    lengths = products.diagonal().copy()
    products *= -2
    products += lengths
    products += lengths[:, None]
    return products


@compiled
def _claimed(distances: Array, near: Array, labels: Array, costs: Array, scratch: Array, out: Array) -> None:
    """The squared distance to a centre is the mean of those to its rows, less half the mean of those among them."""
    mass, to_rows, among = scratch[0], scratch[1], scratch[2]
    for i in range(len(near)):
        own = labels[i]
        mass[own] = total = 0.0
        for j in near[i]:
            mass[labels[j]] = to_rows[labels[j]] = among[labels[j]] = 0.0
        for j in near[i]:
            mass[labels[j]] += costs[j]
            total += costs[j]
            to_rows[labels[j]] += costs[j] * distances[i, j]
            for k in near[i]:
                if k < j and labels[k] == labels[j]:
                    among[labels[j]] += costs[j] * costs[k] * distances[j, k]
        to_own = (to_rows[own] - among[own] / mass[own]) / mass[own] if mass[own] > STRAY * total else np.inf
        out[i] = False
        for j in near[i]:
            other = labels[j]
            if mass[other] > mass[own] + costs[i]:
                out[i] |= (to_rows[other] - among[other] / mass[other]) / mass[other] <= to_own + 1e-12
