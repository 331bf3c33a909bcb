import numpy as np
import pytest
from scipy import sparse
from sklearn.svm import SVC

from margrave.algorithms.threads import hurry_at
from margrave.coordinator.methods.params.svm import SvmParams
from margrave.coordinator.run import MemoryRun
from margrave.coordinator.stages.patchwork import patch
from margrave.coordinator.stages.posing import pose
from margrave.errors import InputError
from margrave.models.patchwork import Patchwork
from margrave.models.predictors import answer
from margrave.workers.svm.whole import fit_rows
from tests.support.cutting import CutRun
from tests.support.oracle import audit, curved, dataset, fit, terrain


def accuracy(predictor, x, y):
    return np.mean(answer(predictor, None, x)["class"] == y)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_each_patch_is_the_svm_of_its_cell(form):
    x, y = curved(21_000, 3, classes=3)
    data = dataset(form(x[:20_000]), y[:20_000], 2)
    patchwork = patch(MemoryRun(0), data, pose(data, SvmParams(gamma=1.0)))
    cells = np.square(x[:, None] - patchwork.centres).sum(axis=2).argmin(axis=1)
    own, tested = np.flatnonzero(cells[:20_000] == cells[-1]), 20_000 + np.flatnonzero(cells[20_000:] == cells[-1])
    reference = SVC(gamma=1.0, decision_function_shape="ovo").fit(x[own], y[own])
    arrays = patchwork.to_arrays()
    decision = Patchwork.from_arrays(arrays).decision(form(x[20_000:]))[tested - 20_000]
    assert np.abs(decision - reference.decision_function(x[tested])).mean() < 0.05
    with pytest.raises(InputError, match="damaged"):
        Patchwork.from_arrays(arrays | {"cells": arrays["cells"] + 1})


@pytest.mark.parametrize(("table", "params"), [(curved, {}), (terrain, {"gamma": 30.0, "C": 5})])
def test_a_cut_at_any_round_leaves_a_model_about_as_good_as_a_samples(table, params):
    x, y = table(14_000, classes=2)
    train, test = slice(12_500), slice(12_500, None)
    floor = SVC(**params).fit(x[:3000], y[:3000]).score(x[test], y[test]) - 0.03
    whole, kinds = CutRun(0, 10**6), set()
    whole.schedule.limit = 1e6
    exact, _ = fit(x[train], y[train], 4, run=whole, **params)
    assert audit(exact, x[train], y[train], params.get("C", 1))[0] < 1e-3
    for after in range(0, len(whole.paths) - 1, 4):
        run = CutRun(0, after)
        run.schedule.limit = 1e6
        predictor, facts = fit(x[train], y[train], 4, run=run, **params)
        assert run.schedule.shortened
        assert not facts["converged"]
        assert accuracy(predictor, x[test], y[test]) > floor, whole.paths[after]
        kinds.add((type(predictor).__name__, facts["kkt_gap"] is None))
    assert kinds == {("Svm", True), ("Patchwork", True), ("Svm", False)}


def test_a_warm_start_from_other_rows_and_costs_reaches_the_optimum():
    x, y = curved(3000, classes=3)
    data = dataset(x, y)
    start, _ = fit(x[:2000], y[:2000], C=8)
    svm, _ = fit_rows(data.chunks[0].arrays, pose(data, SvmParams(C=2)), start)
    again, _ = fit_rows(data.chunks[0].arrays, pose(data, SvmParams(C=2)), svm)
    assert audit(svm, x, y, 2)[0] < 1e-3
    assert again.steps.sum() < svm.steps.sum() / 10


def test_a_hurried_solve_says_so():
    data = dataset(*curved(3000, classes=3))
    with hurry_at(0) as hurry:
        _, facts = fit_rows(data.chunks[0].arrays, pose(data, SvmParams()))
    assert hurry.noticed
    assert not facts["converged"]
