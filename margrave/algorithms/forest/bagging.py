"""A forest: trees on bootstrap samples, with out-of-bag votes, each tree's accuracy, and importances."""

import math
from typing import NamedTuple

import numpy as np

from margrave.algorithms.compiled import compiled, inlined
from margrave.algorithms.forest.grower import Bench, Rules, grow
from margrave.algorithms.forest.trees import BLOCK, LINK, ROW, VOTES, Trees, cast_votes
from margrave.algorithms.rows import Array, plain
from margrave.algorithms.threads import checkpoint, hurried

_POISSON = np.searchsorted(
    np.cumsum([math.exp(-1) / math.factorial(times) for times in range(8)]), (np.arange(1024) + 0.5) / 1024
).astype(np.float32)
"""Quantiles of how often a bootstrap sample holds a row. Drawn row by row, the counts say nothing of one another."""
PROBE_ROWS = 1000
"""The rows on which the trees' accuracies are measured."""


class Table(NamedTuple):
    """Training rows, sorted by class."""

    bins: Array
    """uint8 (columns, rows)."""
    labels: Array
    """int32."""
    weights: Array
    """float32, above 0 and about 1 on average."""
    keys: Array
    """int64. Rows with the same key are in a bootstrap sample together, or left out together."""
    classes: int

    def take(self, rows: Array | slice) -> "Table":
        bins = self.bins[:, rows] if isinstance(rows, slice) else self.bins.take(rows, axis=1)
        labels, weights, keys = (part[rows].copy() for part in (self.labels, self.weights, self.keys))
        return Table(plain(bins, np.uint8), labels, weights, keys, self.classes)

    def spaced(self, most: int) -> Array:
        """Up to ``most`` evenly spaced rows, which have the class shares of all."""
        count = min(most, len(self.labels))
        return np.arange(count) * len(self.labels) // count


class Kind(NamedTuple):
    """How the trees of a forest split."""

    power: float
    """A node tries the number of columns to this power: 0.5 is the usual root, and 0 is one column."""
    at_random: bool
    """Whether a column is cut at a random threshold instead of its best."""
    lightest: float = 0.0
    """Both sides of a split must weigh more than this."""
    enough: int = ROW
    """A node with n times these rows chooses its split by every n-th."""


RANDOM, COMPLETELY_RANDOM = Kind(0.5, False), Kind(0, True)


class Forest(NamedTuple):
    trees: Trees
    seeds: Array
    """uint64: each tree's. Its bootstrap sample follows from this, so that none is stored."""
    gains: Array
    """(trees, columns of the table): each column's share of a tree's fall in Gini impurity."""


def grow_forest(
    table: Table, columns: Array, kind: Kind, count: int, rng: np.random.Generator, most_cells: int = LINK
) -> Forest:
    """Grow ``count`` trees on the given columns, or fewer if time is up.

    Where a tree would have more than ``most_cells`` cells, it and the later ones leave larger nodes unsplit.
    """
    bins, labels, weights, keys, classes = table
    rows, columns = len(labels), np.array(columns, np.int64)
    bench = Bench.of(rows, classes, int(rng.integers(2**63)))
    tree = np.empty(min(max(most_cells, fewest_cells(classes)), 2 * rows + 3), np.int64)
    tries, smallest = max(1, int(len(columns) ** kind.power)), max(2, int(2 * kind.lightest))
    trees: list[Array] = []
    seeds, gains = np.empty(count, np.uint64), np.zeros((count, len(bins)))
    while (done := len(trees)) < count and not hurried():
        checkpoint()
        seeds[done] = rng.bit_generator.random_raw()
        if drawn := _draw(labels, weights, keys, seeds[done], bench.bag, bench.runs):
            rules = Rules(tries, smallest, kind.at_random, float(kind.lightest), kind.enough)
            if (used := grow(bins, labels, columns, rules, bench, drawn, (tree, gains[done]))) > 0:
                trees.append(tree[:used].copy())
            else:
                smallest, gains[done] = math.ceil(smallest * min(max(drawn / max(-used, 1), 1.25), 4)), 0
    gains /= np.maximum(gains.sum(axis=1, keepdims=True), 1e-300)
    return Forest(Trees.of(trees), seeds[:done], gains[:done])


def fewest_cells(classes: int) -> int:
    """The room that a tree needs in any case."""
    return classes + 3


def out_of_bag(trees: Trees, seeds: Array, table: Table, votes: Array) -> Array:
    """Add to ``votes`` each tree's votes for the rows that it did not draw, and return its accuracy on them."""
    accuracies, spare, cells = np.zeros(len(seeds)), np.empty((2, BLOCK), np.uint32), np.empty(len(votes), np.int64)
    _out_of_bag(trees, seeds, table, votes, spare, cells, accuracies)
    return accuracies


def importances(forest: Forest, table: Table) -> tuple[Array, float]:
    """The trees' gains, averaged by their accuracies; and the accuracy of the trees together."""
    probe = table.take(table.spaced(PROBE_ROWS))
    votes = np.zeros((len(probe.labels), table.classes), np.int32)
    accuracies = out_of_bag(forest.trees, forest.seeds, probe, votes)
    weights = probe.weights * votes.any(axis=1).astype(np.float64)
    right = weights[votes.argmax(axis=1) == probe.labels].sum() / (weights.sum() or 1)
    return np.einsum("t,tc->c", accuracies, forest.gains) / (accuracies.sum() or 1), float(right)


def twin_keys(bins: Array, columns: Array) -> Array:
    """Keys that are equal for the rows that are equal in these columns."""
    keys = np.zeros(bins.shape[1], np.uint64)
    _hash_rows(bins, plain(columns, np.int64), keys)
    return keys.view(np.int64)


@compiled
def _hash_rows(bins: Array, columns: Array, keys: Array) -> None:
    for column in columns:
        own = bins[column]
        for row in range(len(keys)):
            keys[row] = (keys[row] ^ keys[row] >> np.uint64(29) ^ own[row]) * np.uint64(0x9E3779B97F4A7C15)


@inlined
def _repeats(seed: int, key: int) -> float:
    """How often the tree with this seed draws the rows with this key. The mixing is SplitMix64's."""
    mixed = np.uint64(seed) + np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return _POISSON[mixed >> np.uint64(54)]


@compiled
def _draw(labels: Array, weights: Array, keys: Array, seed: int, bag: Array, runs: Array) -> int:
    """Fill the bag with a bootstrap sample. Returns the number of rows in it."""
    drawn = first = 0
    for row in range(len(labels)):
        if row and labels[row] != labels[row - 1]:
            runs[first], first = drawn - first, drawn
        repeats = _repeats(seed, keys[row])
        bag[drawn] = np.int64(np.float32(repeats * weights[row]).view(np.int32)) << 32 | row
        drawn += repeats > 0
    runs[first] = drawn - first
    return drawn


@compiled
def _out_of_bag(
    trees: Trees, seeds: Array, table: Table, votes: Array, spare: Array, cells: Array, accuracies: Array
) -> None:
    bins, labels, weights, keys, _ = table
    for number in range(len(seeds)):
        tree = trees.cells[trees.starts[number] : trees.starts[number + 1]]
        right = total = 0.0
        for first in range(0, len(keys), BLOCK):
            count = 0
            for row in range(first, min(first + BLOCK, len(keys))):
                spare[0, count] = row
                count += _repeats(seeds[number], keys[row]) == 0
            unseen = spare[0][:count]
            for row in unseen:
                right -= np.float64(weights[row]) * votes[row, labels[row]]
            cast_votes(tree, bins, unseen, spare[1], cells, votes)
            for row in unseen:
                right += np.float64(weights[row]) * votes[row, labels[row]]
                total += weights[row]
        accuracies[number] = max(right, 0.0) / (VOTES * total) if total else 0.0
