"""MI-Relief against skrebate, scikit-learn and paper, and --select-features as a whole."""

import numpy as np
import pytest
from pytest import approx
from scipy import sparse
from sklearn.metrics import mutual_info_score
from sklearn.svm import SVC
from skrebate import ReliefF

from margrave.algorithms import redundancy
from margrave.coordinator.methods.params.svm import SvmParams
from margrave.coordinator.methods.svm import program
from margrave.coordinator.run import MemoryRun
from margrave.coordinator.stages.features import mi_relief
from margrave.coordinator.stages.pool import draw_pool
from margrave.errors import InputError
from margrave.models.predictors import answer, kind_of, restore_predictor
from margrave.models.selected import Selected
from margrave.storage.values import FEATURE_WEIGHTS, Dataset, Held
from margrave.workers.chunks import of_rows
from margrave.workers.columns import final_weights
from tests.support.cutting import CutRun
from tests.support.oracle import Recorder, curved, dataset, fit


def weigh(x, y, chunks=1, weights=None, **params):
    run, data = MemoryRun(0), dataset(x, y, chunks, weights)
    return run.load(mi_relief(run, data, SvmParams(**params), draw_pool(run, data, len(y)))["weights"])


def hidden_xor(rows, features=30, seed=0):
    x = np.random.default_rng(seed).normal(size=(rows, features))
    return x, (x[:, 3] * x[:, 7] > 0).astype(int)


def test_relief_on_four_rows():
    # The spans are 10 and 4. The hits differ by (.2, 1), (.2, 1), (.1, .5), (.1, .5), and the nearest misses by
    # (.9, 0), (.8, .5), (.9, 0), (.8, .5).
    x, y = np.array([[0, 0], [2, 4], [9, 0], [10, 2.0]]), np.array([0, 0, 1, 1])
    assert weigh(x, y, relief_neighbours=1)["weight"] == approx([(3.4 - 0.6) / 4, (1 - 3) / 4])


@pytest.mark.parametrize(("classes", "neighbours", "chunks"), [(2, 1, 1), (2, 10, 5), (3, 4, 3)])
def test_relief_is_skrebates(classes, neighbours, chunks):
    x, y = curved(150, 6, classes)
    x = np.where(np.abs(x) < 0.5, 0, x) * [1, 10, 100, 0.1, 1, 1] + [0, 0, 1e6, 0, 0, 0]
    x, y = x[np.argsort(y)], np.sort(y)  # so that most chunks have one class
    expected = ReliefF(n_neighbors=neighbours).fit(x.copy(), y).feature_importances_
    for rows in (x, sparse.csr_array(x)):
        assert weigh(rows, y, chunks, relief_neighbours=neighbours)["weight"] == approx(expected, abs=1e-9)


def test_misses_count_by_their_class_and_probes_by_their_weight():
    # The classes weigh 2, 1 and 3, and the span is 10. Only the first two rows have a hit.
    x, y, weights = np.array([[0], [1], [4], [10.0]]), np.array([0, 0, 1, 2]), np.array([1, 1, 1, 3.0])
    each = [(0.4 + 3 * 1) / 4 - 0.1, (0.3 + 3 * 0.9) / 4 - 0.1, (2 * 0.3 + 3 * 0.6) / 5, (2 * 0.9 + 0.6) / 3]
    assert weigh(x, y, 1, weights, relief_neighbours=1)["weight"] == approx([weights @ each / 6])


def test_rows_of_weight_0_are_not_there():
    x, y = curved(120)
    x[:40] *= 50
    assert weigh(x, y, 3, 1.0 * (np.arange(120) >= 40))["weight"] == approx(weigh(x[40:], y[40:])["weight"])


def test_penalty_is_the_normalised_mutual_information_with_better_features():
    rng = np.random.default_rng(0)
    x = rng.integers(0, [2, 5, 8, 3, 3], (300, 5)).astype(float)
    x[:, 4] = np.where(rng.random(300) < 0.8, x[:, 3], x[:, 4])
    found = weigh(x, (x[:, 3] + x[:, 0] > 1).astype(int))
    w = found["weight"]
    sums = [sum(mutual_info_score(x[:, i], x[:, j]) / np.log(2) for j in range(5) if w[j] > w[i]) for i in range(5)]
    assert redundancy.redundancy(x, w) == approx(sums)
    assert final_weights(found, 1) == approx(w - sums / np.linalg.norm(sums))


def test_a_copy_of_a_continuous_feature_tells_three_bits_again_and_the_tail_gets_the_most(monkeypatch):
    monkeypatch.setattr(redundancy, "MOST_FEATURES", 2)
    column = np.random.default_rng(0).normal(size=(800, 1))
    assert redundancy.redundancy(column * [1, -2, 0], np.array([0.5, 0.9, 0.1])) == approx([3, 0, 3])


def test_selection_finds_features_that_matter_only_together():
    (x, y), (x_test, y_test), run = hidden_xor(500), hidden_xor(500, seed=1), Recorder()
    model, facts = fit(x, y, 3, run=run, select_features=True)
    assert model.columns.tolist() == [3, 7]
    table = run.load(run.rounds["features/choose"][0][FEATURE_WEIGHTS])
    assert table["feature"][table["kept"]].tolist() == [3, 7] == sorted(np.argsort(-table["weight"])[:2])
    expected = SVC().fit(x[:, [3, 7]], y)
    assert -model.decision(x_test)[:, 0] == approx(expected.decision_function(x_test[:, [3, 7]]), abs=0.01)
    assert np.mean(answer(model, None, x_test)["class"] == y_test) > 0.9
    again, _ = fit(x, y, 3, select_features=True, **facts["chosen"])
    assert np.array_equal(again.decision(x_test), model.decision(x_test))


def test_all_features_stay_where_all_matter():
    x = np.random.default_rng(0).normal(size=(400, 8))
    model, facts = fit(x, (x.sum(axis=1) > 0).astype(int), select_features=True)
    assert kind_of(model) == "svm"
    assert facts["choices"][0].startswith("Kept all 8 features")


def test_held_rows_take_no_part_in_the_ranking_that_they_judge():
    rng, run = np.random.default_rng(0), Recorder()
    fit(rng.normal(size=(100, 1000)), np.arange(100) % 2, run=run, select_features=True)
    assert np.mean([trial.facts["accuracy"] for trial in run.rounds["features/counts"]]) < 0.6


def test_a_million_sparse_columns():
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    columns = np.column_stack([y, rng.integers(2, 1000, (200, 5)) + 1000 * np.arange(5) * 200])
    x = sparse.csr_array((np.ones(1200), columns.ravel(), np.arange(201) * 6), shape=(200, 10**6))
    data = Dataset([Held(of_rows(x, y))], [200], 10**6, [100, 100], 6e-6)
    model, _ = program(MemoryRun(0), data, SvmParams(select_features=True))
    assert set(model.columns) <= {0, 1}
    assert np.array_equal(answer(model, None, x)["class"], y)


@pytest.mark.parametrize("after", [0, 4, 10, 13, 14])
def test_out_of_time_it_keeps_all_features_or_its_choice(after):
    x, y = hidden_xor(150, 8)
    model, facts = fit(x, y, run=CutRun(0, after), select_features=True)
    assert model.features == 8
    assert isinstance(model, Selected) != ("no time" in facts["choices"][0])


@pytest.fixture(scope="module")
def selected():
    return fit(*hidden_xor(200, 8), features_kept=3)[0]


def test_a_stored_selection_decides_the_same_for_dense_and_sparse_rows(selected):
    x, _ = hidden_xor(50, 8, seed=1)
    restored = restore_predictor(kind_of(selected), selected.to_arrays())
    assert restored.decision(sparse.csr_array(x)) == approx(selected.decision(x))


@pytest.mark.parametrize("columns", [[0, 1, 8], [-1, 2, 3], [2, 1, 3], [1, 2], [1.0, 2.0, 3.0]])
def test_damaged_columns_are_refused(selected, columns):
    with pytest.raises(InputError, match="damaged"):
        Selected.from_arrays(selected.to_arrays() | {"columns": np.array(columns)})
