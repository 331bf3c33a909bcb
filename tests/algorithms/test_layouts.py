import numpy as np
import pytest
from scipy import sparse

from margrave.algorithms import precision
from margrave.algorithms.kernels import Kernel, into_matrix
from margrave.algorithms.layouts import NarrowPoints, SparsePoints, WidePoints, lay_out, middle
from margrave.algorithms.layouts.points import Weights
from margrave.algorithms.simd import padded
from margrave.algorithms.threads import use_threads
from tests.support.oracle import kernel_matrix, terrain

KERNELS = [Kernel("rbf", 0.3), Kernel("linear"), Kernel("poly", 0.2, 3, 1.5), Kernel("sigmoid", 0.1, coef0=-0.5)]


def table(rows=517, features=21, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, features)) * (rng.random((rows, features)) < 0.3)
    x[:, 0], x[:, 1], x[5] = 2.0, rng.normal(3, 1, rows), 0
    return x


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("layout", [NarrowPoints, WidePoints, SparsePoints])
@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_values_and_sums_match_numpy_within_their_stated_error(kernel, layout, dtype, form):
    x, rng = table(), np.random.default_rng(1)
    origin = middle(form(x), kernel)
    points = layout(form(x), kernel, origin)
    targets, sources = rng.permutation(len(x))[:403], rng.permutation(len(x))[:275]
    expected = kernel_matrix(kernel, x[sources] - origin, x[targets] - origin)

    matrix = np.empty((len(sources), padded(len(targets))), dtype)
    points.tiles(targets, dtype)(points, sources, into_matrix(matrix), 0)
    bound = 4 * np.finfo(dtype).eps * np.outer(points.grain[1][sources], points.grain[0][targets])
    assert np.all(np.abs(matrix[:, : len(targets)] - expected) <= bound + 1e-15)
    assert points.diagonal(sources) == pytest.approx(np.diag(kernel_matrix(kernel, *[x[sources] - origin] * 2)))

    several = sparse.random_array((len(sources), 4), density=0.4, format="csr", rng=rng)
    several = Weights(several.indptr.astype(np.int64), several.indices.astype(np.int64), several.data - 0.5, 4)
    for weights in (Weights.single(rng.normal(size=len(sources))), several):
        error = np.abs(points.sums(targets, points, sources, weights, dtype) - weights.as_csr().T @ expected)
        norms = precision.weight_norms(points, sources, weights)
        assert np.all(error <= precision.doubts(points, targets, norms[:, None], dtype) + 1e-13)


@pytest.mark.parametrize("targets", [1, 17, 33, 65])
def test_wide_rows_that_fill_no_panel_or_block(targets):
    x, kernel = table(101, features=300), Kernel("rbf", 0.005)
    points, index = WidePoints(x, kernel, x[0]), np.arange(len(x))
    expected = kernel_matrix(kernel, x[:targets], x) @ x[:, 1]
    for dtype, error in ((np.float32, 1e-6), (np.float64, 1e-13)):
        [sums] = points.sums(index[:targets], points, index, Weights.single(x[:, 1].copy()), dtype)
        assert sums == pytest.approx(expected, rel=error)


def test_skipping_far_sources_and_constant_columns_changes_no_sum():
    x, _ = terrain(4000)
    x[:, 0] *= 5
    points, weights = lay_out(x, Kernel("rbf", 32)), np.random.default_rng(0).normal(size=len(x))
    order = points.order()
    assert sorted(order) == list(range(len(x)))
    expected = kernel_matrix(points.kernel, x[order], x[order]) @ weights
    for dtype, error in ((np.float32, 1e-4), (np.float64, 1e-12)):
        assert points.sums(order, points, order, Weights.single(weights), dtype)[0] == pytest.approx(
            expected, abs=error
        )


def test_sums_do_not_depend_on_the_threads():
    x, index = table(5000), np.arange(5000)
    points, sums = lay_out(x, KERNELS[0]), []
    for threads in (1, 3):
        with use_threads(threads):
            sums.append(points.sums(index, points, index[:900], Weights.single(x[:900, 1].copy()), np.float32))
    assert np.array_equal(*sums)


def test_the_layout_follows_the_values_and_not_their_container():
    rng, kernel = np.random.default_rng(0), Kernel("rbf", 0.01)
    full, hot = rng.normal(size=(200, 100)), np.eye(100)[rng.integers(100, size=200)]
    assert isinstance(lay_out(sparse.csr_array(full), kernel), WidePoints)
    assert isinstance(lay_out(hot, kernel), SparsePoints)
    assert isinstance(lay_out(hot * 9 - 0.1, kernel), SparsePoints)
    assert isinstance(lay_out(sparse.csr_array(hot[:, :30]), kernel), NarrowPoints)


@pytest.mark.parametrize("features", [3, 100])
def test_a_column_of_epoch_seconds_does_not_cancel(features):
    rng = np.random.default_rng(0)
    x = 0.1 * rng.normal(size=(300, features))
    x[:, 0] += np.repeat(rng.integers(10**9, 2 * 10**9, size=100), 3)
    points, index, weights = lay_out(x, Kernel("rbf", 1)), np.arange(300), rng.normal(size=300)
    dtype = precision.precision_for(points, index, 1.0)
    expected = kernel_matrix(points.kernel, x, x) @ weights
    assert points.sums(index, points, index, Weights.single(weights), dtype)[0] == pytest.approx(expected, abs=1e-5)
