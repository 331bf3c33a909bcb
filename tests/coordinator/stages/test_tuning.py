"""--tune: its trials against scikit-learn, its budgets, and what it chooses."""

import numpy as np
import pytest
from pytest import approx
from sklearn.svm import SVC

from margrave.algorithms.kernels import Kernel
from margrave.storage.values import SWARM
from margrave.workers.chunks import of_rows
from margrave.workers.svm.problem import Problem
from margrave.workers.trials import Split, queue_rows, try_setting
from tests.support.cutting import CutRun
from tests.support.oracle import Recorder, curved, fit


def chessboard(rows, seed=0):
    x = np.random.default_rng(seed).random((rows, 2))
    return x, (4 * x).astype(int).sum(axis=1) % 2


def pool_of(x, y, weights=None):
    return queue_rows(of_rows(x, y, weights), np.random.default_rng(0)).parts["pool"]


def trial(pool, split, c, gamma, start=None):
    problem = Problem(Kernel("rbf", gamma), [c] * (pool["label"].max() + 1), 1e-3, -1)
    return try_setting(pool, list(split), problem.to_json(), start)


def swarms(run):
    return [run.load(results[0][SWARM]) for path, results in run.rounds.items() if path.endswith("merge")]


@pytest.mark.parametrize(("size", "rows", "wanted"), [(20, 500, 2000), (103, 500, 5000), (3000, 500, 2000)])
def test_folds_hold_out_different_rows_with_the_class_shares(size, rows, wanted):
    y = (np.arange(size) < size // 4).astype(int)
    pool, split = pool_of(np.zeros((size, 1)), y), Split.of(size, rows, wanted)
    folds = [split.fold(pool, fold) for fold in range(split.folds)]
    for train, held in folds:
        assert (len(train), len(held), set(train) & set(held)) == (split.rows, split.held, set())
        assert y[held].sum() == approx(len(held) / 4, abs=1.5)
    assert len({row for _, held in folds for row in held}) == split.folds * split.held


def test_a_trial_is_scikit_learns_weighted_cross_validation():
    (x, y), weights = curved(500), np.random.default_rng(0).uniform(0.2, 3, 500)
    pool, split = pool_of(x, y, weights), Split(400, 100, 5)
    right, support = np.zeros(500), np.zeros(500)
    for train, held in (split.fold(pool, fold) for fold in range(5)):
        model = SVC(C=3, gamma=0.4).fit(x[train], y[train], weights[train])
        right[held] = model.predict(x[held]) == y[held]
        support[train[model.support_]] += 1
    for start in (None, trial(pool, split._replace(rows=200), 30, 0.1).parts["start"]):
        done = trial(pool, split, 3, 0.4, start)
        assert done.facts["accuracy"] == approx(np.average(right, weights=weights), abs=0.01)
        assert done.facts["support_share"] == approx(support.sum() / 2000, abs=0.02)
        assert np.mean(done.parts["trial"]["support"] == support) > 0.9
        assert np.all(done.parts["trial"]["support"] + done.parts["trial"]["idle"] == 4)


def test_an_extreme_setting_is_cut_short():
    rng = np.random.default_rng(0)
    pool = pool_of(rng.normal(size=(2500, 4)), rng.integers(0, 2, 2500))
    assert trial(pool, (2000, 500, 1), 1e7, 0.3).facts["cut"]
    assert not trial(pool, (2000, 500, 1), 1, 0.3).facts["cut"]


def test_the_search_goes_on_past_cut_fits_and_never_chooses_one():
    run = Recorder()
    _, facts = fit(*curved(300), run=run, tune=True, tune_fits=30, max_iter=150, C=0.01)
    last, cut = swarms(run)[-1], np.concatenate([np.isnan(table["fitness"]) for table in swarms(run)])
    assert cut.any() and not cut.all()
    assert np.isfinite(last["swarm_fitness"]).all()
    assert facts["chosen"]["C"] == last["swarm_c"][0]


def test_it_finds_what_a_chessboard_needs_on_growing_samples():
    (x, y), (x_test, y_test), run = chessboard(1500), chessboard(2000, 1), Recorder()
    model, facts = fit(x, y, 2, run=run, tune=True)
    assert SVC().fit(x, y).score(x_test, y_test) < 0.85
    assert np.mean(model.predict(x_test) == y_test) > 0.95
    assert model.kernel.gamma == facts["chosen"]["gamma"]
    tables = swarms(run)
    assert sorted({int(table["sample_rows"][0]) for table in tables}) == [500, 600, 1125]
    top = [table for table in tables if table["sample_rows"][0] == 1125]
    assert top[-1]["swarm_fitness"][0] == max(np.nanmax(table["fitness"]) for table in top)
    assert top[0]["fitness"] == approx(0.99 * top[0]["accuracy"] + 0.01 * (1 - top[0]["support_share"]))


@pytest.mark.parametrize("fits", [1, 2, 3, 7, 20, 100])
def test_it_keeps_to_its_budget(fits):
    run = Recorder()
    fit(*curved(40), run=run, tune=True, tune_fits=fits)
    assert 0.7 * fits <= sum(len(table["c"]) for table in swarms(run)) <= fits


def test_a_given_setting_that_cannot_be_beaten_stays():
    y = np.arange(100) % 2
    model, facts = fit(np.random.default_rng(0).normal(size=(100, 2)) + 20 * y[:, None], y, tune=True, gamma=0.01)
    assert (facts["chosen"], model.kernel.gamma) == ({"tune": False}, 0.01)


@pytest.mark.parametrize(
    ("kernel", "searched"),
    [
        ({"kernel": "linear"}, 1),
        ({"kernel": "poly"}, 1),
        ({"kernel": "poly", "coef0": 1}, 2),
        ({"kernel": "sigmoid"}, 2),
    ],
)
def test_every_kernel_is_rescued_from_a_hopeless_setting_at_any_scale(kernel, searched):
    x, y = curved(600, 3, noise=0.1)
    x *= 1000
    model, facts = fit(x[:300], y[:300], tune=True, tune_fits=24, C=1e-12, **kernel)
    assert len(facts["chosen"]) == 1 + searched
    assert np.mean(model.predict(x[300:]) == y[300:]) > 0.75


def test_balanced_classes_are_scored_as_balanced():
    rng, y = np.random.default_rng(0), (np.arange(600) < 30).astype(int)
    x = rng.normal(size=(600, 2)) + y[:, None]
    model, _ = fit(x, y, tune=True, tune_fits=24, class_weight="balanced")
    assert np.mean(model.predict(rng.normal(size=(500, 2)) + 1)) > 0.5


@pytest.mark.parametrize("after", [0, 2, 4, 5, 12])
def test_out_of_time_it_takes_the_best_so_far(after):
    model, facts = fit(*chessboard(300), run=CutRun(0, after), tune=True, C=0.01)
    assert facts["choices"][0].startswith("Chose" if after >= 5 else "Kept the given C and gamma: there was no time")
    assert len(model.row_ids)
