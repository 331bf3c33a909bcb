import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from margrave.errors import InputError
from margrave.models import svm as svm_module
from margrave.models.svm import Svm
from tests.support.oracle import curved, fit, kernel_matrix


def plain_decision(svm, x):
    return kernel_matrix(svm.kernel, x, svm.vectors) @ svm.coef.as_csr() + svm.bias


@pytest.mark.parametrize("classes", [2, 4])
def test_decisions_match_numpy_in_blocks_and_alone(classes, monkeypatch):
    monkeypatch.setattr(svm_module, "BLOCK_CELLS", 64 * 700)
    x, y = curved(5500, classes=classes, noise=2)
    svm, _ = fit(x[:3500], y[:3500], gamma=1)
    assert len(svm.row_ids) > svm_module.WORTH_ORDERING
    expected = plain_decision(svm, x[3500:])
    assert svm.decision(x[3500:]) == pytest.approx(expected, abs=1e-4)
    assert svm.decision(sparse.csr_array(x[3500:3501])) == pytest.approx(expected[:1], abs=1e-10)
    assert svm.decision(x[:0]).shape == (0, len(svm.bias))
    assert svm.predict(x[:0]).shape == (0,)


def test_rows_on_the_boundary_get_the_float64_side():
    x, y = curved(1500)
    svm, _ = fit(x, y, C=30)
    side = plain_decision(svm, x)[:, 0] > 0
    inside, outside = x[side][:500], x[~side][:500]
    for _ in range(30):
        middle = (inside + outside) / 2
        positive = plain_decision(svm, middle) > 0
        inside, outside = np.where(positive, middle, inside), np.where(positive, outside, middle)
    clear = np.abs(plain_decision(svm, inside)[:, 0]) > 1e-11
    assert clear.sum() > 400
    assert not svm.predict(inside)[clear].any()


@pytest.mark.parametrize("features", [4, 80])
def test_a_row_far_from_everything_gets_the_bias(features):
    x, y = curved(900, features)
    svm, _ = fit(x, y)
    x[0] = 1e100
    decision = svm.decision(x)
    assert decision[0] == pytest.approx(svm.bias)
    assert decision[1:] == pytest.approx(plain_decision(svm, x[1:]), abs=1e-4)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("coef_pairs", lambda array: array + 1),
        ("coef_starts", lambda array: array[::-1].copy()),
        ("coef", lambda array: array * np.nan),
        ("coef", lambda array: array.astype(np.float32)),
        ("bias", lambda array: array[1:]),
        ("kernel", lambda array: array + 9),
        ("x_indices", lambda array: array + 100),
        ("x_indptr", lambda array: array[:-1]),
        ("origin", lambda array: np.ones(2)),
    ],
)
def test_arrays_that_do_not_fit_together_are_refused(name, damage):
    x, y = curved(100, classes=3)
    svm, _ = fit(sparse.csr_array(x), y)
    arrays = svm.to_arrays()
    assert np.array_equal(Svm.from_arrays(arrays).decision(x), svm.decision(x))
    with pytest.raises(InputError, match="damaged"):
        Svm.from_arrays(arrays | {name: damage(arrays[name])})


def test_sparse_rows_for_a_dense_model_are_made_dense_in_small_blocks():
    svm, _ = fit(*curved(60, 4000))
    rows = sparse.random_array((10_000, 4000), density=1e-3, format="csr", rng=np.random.default_rng(0))
    svm.predict(rows[:1500])
    tracemalloc.start()
    try:
        svm.predict(rows)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()
