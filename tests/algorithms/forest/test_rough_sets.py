"""The counts from histograms and bit sets, against the definitions on all pairs of rows."""

import numpy as np
import pytest

from margrave.algorithms.forest.rough_sets import levels_of, relevance, top, without_redundant
from tests.support.forests import binned
from tests.support.oracle import curved


@pytest.fixture
def table():
    x, y = curved(256, features=6, classes=3)
    _, table = binned(np.column_stack([x, 2 * x[:, 0], x[:, 1] + 0.3 * x[:, 3], x[:, 2] > 1]), 2 * y)
    return table._replace(bins=levels_of(table.bins))


def near(levels, radius):
    return np.abs(levels[:, None] / 63 - levels / 63) <= radius + 1e-9


def entropy(neighbours):
    return -np.mean(np.log(neighbours.mean(axis=1)))


@pytest.mark.parametrize("radius", [0, 0.15, 0.9])
def test_relevance(table, radius):
    alike, (scores, mutual) = table.labels[:, None] == table.labels, relevance(table, radius)
    for column, levels in enumerate(table.bins):
        assert (levels.min(), levels.max()) == (0, 63)
        own, classes = near(levels, radius), [levels[table.labels == label] for label in (0, 2, 4)]
        shared = max(-np.mean(np.log(own.sum(1) * alike.sum(1) / (256 * (own & alike).sum(1)))), 0)
        between = sum(len(rows) * (rows.mean() - levels.mean()) ** 2 for rows in classes)
        fisher = between / sum(len(rows) * rows.var() for rows in classes)
        assert mutual[column] == pytest.approx(shared, abs=1e-9)
        assert scores[column] == pytest.approx(fisher * 2 * shared / (entropy(own) + entropy(alike)), abs=1e-9)


@pytest.mark.parametrize(("limit", "count"), [(0.9, 8), (0.2, 7), (1.5, 9)])
def test_redundancy(table, limit, count):
    def uncertainty(one, other):
        first, second = (near(table.bins[column], 0.15)[::4] for column in (one, other))
        return 2 - 2 * entropy(first & second) / (entropy(first) + entropy(second))

    ranked, kept = top(relevance(table, 0.15)[0], 1), []
    for column in ranked:
        if all(uncertainty(better, column) <= limit for better in kept):
            kept.append(column)
    assert without_redundant(table, ranked, np.full(9, limit), 0.15).tolist() == kept
    assert len(kept) <= count
    assert (6 in kept) == (limit > 1)
