import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from margrave.algorithms.forest.bagging import (
    COMPLETELY_RANDOM,
    RANDOM,
    Kind,
    _draw,
    grow_forest,
    importances,
    out_of_bag,
    twin_keys,
)
from margrave.algorithms.forest.trees import INDEX, VOTES, class_vectors
from margrave.algorithms.threads import hurry_at
from tests.support.forests import binned, each, votes_of, walk
from tests.support.oracle import curved

KINDS = [RANDOM, COMPLETELY_RANDOM, Kind(1, True), Kind(0.5, False, lightest=5), Kind(0.5, False, enough=40)]


def grown(table, kind, count=3, **options):
    return grow_forest(table, np.arange(len(table.bins)), kind, count, np.random.default_rng(0), **options)


def drawn_weights(table, seed):
    bag, weights = np.empty(len(table.labels) + 1, np.int64), np.zeros(len(table.labels))
    count = _draw(table.labels, table.weights, table.keys, seed, bag, np.empty(len(bag), np.int32))
    weights[bag[:count].view(np.int32)[::2]] = bag[:count].view(np.float32)[1::2]
    return weights


def coarse(rows=400):
    """Few enough values in a column that every threshold is tried, and some equal rows with different labels."""
    x, y = curved(rows, features=3, classes=4, noise=1)
    return binned(np.round(3 * x), y, np.random.default_rng(1).uniform(0.1, 3, rows))[1]


@pytest.mark.parametrize("kind", KINDS)
def test_a_leaf_votes_by_the_weights_drawn_into_it(kind):
    table = coarse()
    forest, expected = grown(table, kind), np.zeros((400, 4), int)
    assert forest.trees.sound(3, 4)
    for tree, seed in zip(each(forest.trees), forest.seeds, strict=True):
        paths, votes = zip(*(walk(tree, row, 4) for row in table.bins.T), strict=True)
        leaves, totals = [path[-1] for path in paths], np.zeros((len(tree), 4))
        np.add.at(totals, (leaves, table.labels), drawn_weights(table, seed))
        weights = totals[leaves].sum(axis=1, keepdims=True)
        assert weights.min() > kind.lightest - 1e-3
        assert np.abs(votes - VOTES * totals[leaves] / weights).max() < 1.001
        expected += votes
    assert np.array_equal(votes_of(forest.trees, table.bins, 4), expected)
    assert set(expected.sum(axis=1)) == {3 * VOTES}


def test_every_split_is_as_good_as_scikit_learns():
    table = coarse(250)
    forest = grown(table, Kind(1, False), 1)
    [tree], weights, gains = each(forest.trees), drawn_weights(table, forest.seeds[0]), np.zeros(3)
    paths = [walk(tree, row, 4)[0] for row in table.bins.T]

    def impurity(rows):
        totals = np.bincount(table.labels[rows], weights[rows])
        return totals.sum() - np.sum(totals**2) / totals.sum()

    for cell in {cell for path in paths for cell in path}:
        rows = np.flatnonzero(np.array([cell in path for path in paths]) & (weights > 0))
        x = table.bins.T[rows]
        best = DecisionTreeClassifier(max_depth=1).fit(x, table.labels[rows], weights[rows]).tree_
        assert (best.node_count == 1) == (tree[cell] < 0)
        if tree[cell] >= 0:
            left = x[:, tree[cell] >> 8 & INDEX] <= tree[cell] & 255
            after = impurity(rows[left]) + impurity(rows[~left])
            assert after == pytest.approx(best.impurity[1:] @ best.weighted_n_node_samples[1:], abs=1e-3)
            gains[tree[cell] >> 8 & INDEX] += impurity(rows) - after
    assert forest.gains[0] == pytest.approx(gains / gains.sum(), abs=1e-4)


def test_only_trees_that_did_not_draw_a_row_vote_on_it():
    table = coarse(2500)
    forest, votes, expected = grown(table, RANDOM), np.zeros((2500, 4), np.int32), np.zeros((2500, 4), int)
    accuracies = out_of_bag(forest.trees, forest.seeds, table, votes)
    for tree, seed, accuracy in zip(each(forest.trees), forest.seeds, accuracies, strict=True):
        repeats = drawn_weights(table, seed) / table.weights
        assert (repeats.mean(), np.mean(repeats == 0)) == pytest.approx((1, 1 / np.e), abs=0.06)
        unseen = np.flatnonzero(repeats == 0)
        own = np.array([walk(tree, row, 4)[1] for row in table.bins.T[unseen]])
        expected[unseen] += own
        right = own[np.arange(len(unseen)), table.labels[unseen]] / VOTES
        assert accuracy == pytest.approx(np.average(right, weights=table.weights[unseen]))
    assert np.array_equal(votes, expected)


@pytest.mark.parametrize("kind", [RANDOM, RANDOM._replace(enough=200)])
def test_a_forest_is_as_accurate_as_scikit_learns_and_agrees_on_importances(kind):
    x, y = curved(6000, features=9, classes=3)
    bins, table = binned(x[:2000], y[:2000])
    forest = grown(table, kind, 40)
    theirs = RandomForestClassifier(40, random_state=0).fit(x[:2000], y[:2000])
    accuracy = np.mean(votes_of(forest.trees, bins.apply(x[2000:]), 3).argmax(axis=1) == y[2000:])
    assert accuracy > theirs.score(x[2000:], y[2000:]) - 0.01
    weights, estimate = importances(forest, table)
    assert weights == pytest.approx(theirs.feature_importances_, abs=0.03)
    assert estimate == pytest.approx(accuracy, abs=0.04)


@pytest.mark.parametrize("most", [7, 8, 9, 40, 200])
def test_no_tree_has_more_cells_than_allowed(most):
    trees = grown(coarse(2000), RANDOM, 10, most_cells=most).trees
    assert len(trees.starts) == 11
    assert trees.sound(3, 4)
    assert most // 4 <= np.diff(trees.starts).max() <= most


def test_no_tree_is_started_after_the_deadline():
    with hurry_at(-np.inf):
        assert len(grown(coarse(), RANDOM).seeds) == 0


def test_twins_and_only_twins_share_a_key():
    bins = np.random.default_rng(0).integers(0, 3, (8, 3000), np.uint8)
    groups = np.unique(bins[1:], axis=1, return_inverse=True)[1].ravel()
    keys = twin_keys(bins, np.arange(1, 8))
    assert len(set(keys)) == len(set(groups)) == len(set(zip(keys, groups, strict=True)))


def test_a_class_vector_is_never_empty():
    assert class_vectors(np.array([[3, 1, 0], [0, 0, 0]], np.int32)).tolist() == [[191, 64, 0], [85, 85, 85]]
    assert class_vectors(np.ones((1, 900), np.int32)).all()
