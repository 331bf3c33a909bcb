"""The svm program against scikit-learn and plain numpy, on one chunk and on several."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.svm import SVC

from margrave.algorithms.rows import unpack_rows
from margrave.algorithms.threads import use_threads
from margrave.errors import InputError
from tests.support.oracle import Recorder, audit, curved, fit, reference_objectives, terrain

CHUNKS = pytest.mark.parametrize("chunks", [1, 4])
KERNELS = {"rbf": {}, "linear": {}, "poly": {"coef0": 1.0}, "sigmoid": {"gamma": 0.05, "coef0": -1.0}}


def assert_exact(x, y, chunks, C=1.0, run=None, **params):
    svm, facts = fit(x, y, chunks, run=run, C=C, **params)
    gap, objectives = audit(svm, x, y, C)
    tol = params.get("tol", 1e-3)
    assert facts["converged"]
    assert gap <= tol
    assert facts["kkt_gap"] == pytest.approx(max(gap, 0), abs=tol / 8)
    return svm, objectives


@CHUNKS
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("shape", ["long", "three classes", "wide", "sparse"])
def test_it_reaches_the_optimum_of_scikit_learn(shape, kernel, chunks):
    rows, features, classes = {"long": (5600, 5, 2), "three classes": (1200, 5, 3)}.get(shape, (900, 90, 2))
    x, y = curved(rows + 2000, features, classes, noise=0.15)
    if features > 5:
        x[:, 3:] *= 0.3 * (np.random.default_rng(0).random(x[:, 3:].shape) < (0.05 if shape == "sparse" else 1))
    form = sparse.csr_array if shape == "sparse" else np.asarray
    params = {"kernel": kernel, "C": 2.0, **KERNELS[kernel]}
    svm, objectives = assert_exact(form(x[:rows]), y[:rows], chunks, **params)

    reference = SVC(**params).fit(x[:rows], y[:rows])
    ours, theirs = svm.predict(form(x[rows:])), reference.predict(x[rows:])
    if kernel == "sigmoid":
        assert np.mean(ours == y[rows:]) == pytest.approx(np.mean(theirs == y[rows:]), abs=0.005)
    else:
        assert objectives == pytest.approx(reference_objectives(reference, svm.kernel), rel=1e-4)
        assert np.mean(ours == theirs) >= 0.998


@CHUNKS
@pytest.mark.parametrize(("C", "classes"), [(32, 2), (32, 3), (0.5, 2), (0.001, 2)])
def test_islands_are_solved_side_by_side_to_the_joint_optimum(C, classes, chunks):
    x, y = terrain(19_000 if chunks == 1 and classes == 3 else 13_000 if chunks == 1 else 5000, classes=classes)
    run = Recorder()
    assert_exact(x, y, chunks, C=C, gamma=32, run=run)
    assert run.phases[0] == "apart"
    assert len(run.rounds["pass-1/solve"]) > 1
    if C == 32:
        assert "together" not in run.phases[:-1]


def test_islands_that_the_sample_got_wrong_still_give_the_optimum():
    x, y = terrain(13_000)
    x[1::1000, 3:5] = np.linspace([0.1, 0.9], [0.9, 0.1], 13)  # a bridge between two of them
    x[1::1000, :3] = x[1, :3]
    assert_exact(x, y, 4, C=32, gamma=32)


@CHUNKS
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize(("features", "form"), [(4, np.asarray), (80, np.asarray), (80, sparse.csr_array)])
def test_a_column_offset_by_a_billion_gives_the_float64_result(features, form, kernel, chunks):
    x, y = curved(1500, features)
    x[:, 4:] *= np.random.default_rng(0).random(x[:, 4:].shape) < (0.05 if form is sparse.csr_array else 1)
    x[:, 0] = np.round(x[:, 0] * 1024) / 1024
    far = x + 1e9 * (np.arange(features) == 0)
    svm, _ = assert_exact(form(far[:700]), y[:700], chunks, kernel=kernel, gamma=0.1)
    reference = SVC(kernel=kernel, gamma=0.1, tol=1e-5).fit(x[:700], y[:700])
    assert -svm.decision(form(far[700:]))[:, 0] == pytest.approx(reference.decision_function(x[700:]), abs=0.02)


@CHUNKS
@pytest.mark.parametrize("params", [{"C": 32, "gamma": 32}, {"C": 10, "tol": 1e-8}, {"gamma": 1e-6}, {"gamma": 1e9}])
def test_extreme_parameters_are_certified(params, chunks):
    x, y = curved(2500, features=3)
    assert_exact((x - x.min(0)) / np.ptp(x, axis=0), y, chunks, **params)


@CHUNKS
def test_a_huge_cost_on_overlapping_rows_converges(chunks):
    x, y = curved(2000, features=2, noise=1.5)
    svm, _ = assert_exact(x, y, chunks, C=1e5)
    assert svm.steps.sum() < 3_000_000  # SMO alone takes over 20 million


@pytest.mark.parametrize("features", [4, 120])
@pytest.mark.parametrize("params", [{}, {"C": 300}, {"kernel": "linear"}, {"kernel": "poly", "coef0": 1.0}])
def test_small_classes_beside_a_large_one(params, features):
    x, y = curved(1700, features, classes=12)
    x[:, 4:] *= 0.2
    assert_exact(x, np.minimum(y, 5), 1, **params)


@pytest.mark.parametrize("chunks", [1, 2])
@pytest.mark.parametrize("gamma", ["scale", 1.0])
def test_two_rows_whose_kernel_cancels_come_to_an_end(gamma, chunks):
    x, y = np.array([[1.0, 99999], [2, 99999]]), np.array([0, 1])
    svm, facts = fit(x, y, chunks, kernel="poly", gamma=gamma)
    assert np.isfinite(svm.decision(x)).all()
    assert not facts["converged"] or audit(svm, x, y, 1.0)[0] <= 1e-3


def test_three_positives_at_the_end_of_sorted_rows():
    x, _ = curved(1000)
    y = (np.arange(1000) >= 997).astype(int)
    whole, parted = (assert_exact(x, y, chunks, C=100, tol=1e-6)[0] for chunks in (1, 8))
    assert parted.decision(x) == pytest.approx(whole.decision(x), abs=1e-4)


@CHUNKS
def test_row_and_class_weights_with_three_classes(chunks):
    x, y = curved(2500, classes=3)
    y[(y == 0) & (np.arange(2500) % 3 > 0)] = 1
    weights = np.random.default_rng(0).choice([0, 0.5, 1, 4], 2500)
    svm, _ = fit(x[:1000], y[:1000], chunks, weights[:1000], class_weight="balanced")
    totals = np.bincount(y[:1000], weights[:1000])
    reference = SVC(class_weight=dict(enumerate(totals.mean() / totals))).fit(x[:1000], y[:1000], weights[:1000])
    assert np.mean(svm.predict(x[1000:]) == reference.predict(x[1000:])) >= 0.998
    assert weights[svm.row_ids].all()


@CHUNKS
@pytest.mark.parametrize("absent", [[0], [2], [1, 3]])
def test_a_class_without_weight_keeps_its_place_and_never_wins(absent, chunks):
    x, y = curved(800, classes=4)
    kept = ~np.isin(y, absent)
    svm, facts = fit(x, y, chunks, kept * 1.0, gamma=0.2)
    assert facts["converged"]
    assert np.mean(svm.predict(x) == SVC(gamma=0.2).fit(x[kept], y[kept]).predict(x)) >= 0.997


@CHUNKS
def test_equal_rows_with_different_labels(chunks):
    assert_exact(np.ones((60, 2)), np.arange(60) % 2, chunks)


@CHUNKS
def test_a_step_limit_leaves_a_usable_model_that_is_not_converged(chunks):
    x, y = curved(6000)
    svm, facts = fit(x, y, chunks, max_iter=600)
    assert not facts["converged"]
    assert facts["kkt_gap"] > 1e-3
    assert np.mean(svm.predict(x) == y) > 0.8


@pytest.mark.parametrize("table", [curved, terrain])
def test_the_model_does_not_depend_on_the_threads(table):
    x, y = table(9000, classes=3)
    models = []
    for threads in (1, 3):
        with use_threads(threads):
            models.append(fit(x, y, 3, C=4, gamma=1 if table is curved else 32)[0].to_arrays())
    assert all(np.array_equal(models[0][name], models[1][name]) for name in models[0])


def test_no_working_set_holds_most_of_a_long_table():
    x, y = curved(30_000, noise=0.2)
    run = Recorder()
    assert fit(x, y, 6, run=run)[1]["converged"]
    scans = [results for path, results in run.rounds.items() if path.endswith("scan")]
    sent = [sum(unpack_rows(run.load(scan["nominees-0"])).shape[0] for scan in results) for results in scans]
    assert 0 < max(sent) < 10_000


def test_a_kernel_that_overflows_is_refused():
    x, y = curved(50)
    with pytest.raises(InputError, match="overflows"):
        fit(x * 1e60, y, kernel="poly", gamma=1.0)


@pytest.mark.parametrize("C", [1e-4, 1e-3])
def test_islands_with_every_row_at_a_bound_end_feasible(C):
    x, y = terrain(13_000, classes=10)
    assert_exact(x, (y == 0).astype(int), 1, C=C, gamma=32)


@pytest.mark.parametrize("offset", [1.7e12, 1.7e14])
def test_a_column_of_two_distant_clusters(offset):
    x, y = curved(400)
    x[::3, 0] += offset
    assert_exact(x, y, 1, C=10, gamma=0.5)


@pytest.mark.parametrize("unit", [1e-42, 1e42])
def test_sparse_values_beyond_the_range_of_float32(unit):
    x, y = curved(900, 65)
    assert_exact(unit * x * (np.random.default_rng(0).random(x.shape) < 0.08), y, 1)


def test_many_equal_rows_share_their_rounding_errors():
    rng = np.random.default_rng(0)
    kind = rng.integers(6, size=12_000)
    x, y = rng.normal(size=(6, 3))[kind], (rng.random(12_000) < 0.2 + 0.12 * kind).astype(int)
    assert_exact(x, y, 1, C=0.8, gamma=1e-3)
