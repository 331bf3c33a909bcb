import numpy as np
import pytest
from scipy import sparse

from margrave.algorithms.forest.bins import find_bins


@pytest.fixture
def x():
    rng = np.random.default_rng(0)
    tailed = np.where(rng.random(3000) < 0.8, rng.integers(0, 4, 3000), rng.normal(50, 9, 3000))
    filled = rng.normal(size=3000) * (rng.random(3000) < 0.3)
    few = rng.choice([-1e308, -0.0, 0.0, 5e-324, 1, np.nextafter(1, 2), 1e308], 3000)
    return np.column_stack([rng.normal(size=3000), np.full(3000, 7), tailed, filled, few, rng.integers(0, 256, 3000)])


def test_a_bin_counts_the_edges_below_a_value(x):
    bins, varying = find_bins(x)
    assert (bins.features.tolist(), varying) == ([0, 2, 3, 4, 5], 5)
    for column, edges in enumerate(np.split(bins.edges, bins.starts[1:-1])):
        values = np.concatenate([edges, np.nextafter(edges, np.inf), x[:, bins.features[column]], [-1e300, 1e300]])
        assert np.array_equal(bins.apply(np.tile(values[:, None], 6))[column], np.searchsorted(edges, values))


def test_few_or_common_values_have_a_bin_each_and_others_share_evenly(x):
    smooth, tailed, _, few, whole = find_bins(x)[0].apply(x)
    assert np.array_equal(few, np.unique(x[:, 4], return_inverse=True)[1])
    assert np.array_equal(whole, x[:, 5])
    assert np.array_equal(tailed[x[:, 2] < 4], x[x[:, 2] < 4, 2])
    assert tailed.max() == 255
    assert set(np.bincount(smooth, minlength=256)) <= {11, 12, 13}


def test_sparse_rows_get_the_bins_of_dense_ones(x):
    (dense, _), (stored, _) = find_bins(x), find_bins(sparse.csr_array(x))
    assert all(map(np.array_equal, dense, stored))
    assert np.array_equal(dense.apply(sparse.csr_array(x)), dense.apply(x))


def test_of_too_many_sparse_features_the_fullest_are_kept():
    bins, varying = find_bins(sparse.csr_array(np.triu(np.ones((6, 5)))), most_sparse=2)
    assert (bins.features.tolist(), varying) == ([3, 4], 5)
