import inspect
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

import margrave
from margrave.coordinator.methods import METHODS
from tests.support.oracle import curved

KINDS = {
    "svm": margrave.SVC,
    "cascade": margrave.CascadeSVC,
    "hsvm-knn": margrave.HsvmKnnClassifier,
    "rbfo-psvm": margrave.RbfoPsvmClassifier,
    "giesvm": margrave.GiesvmClassifier,
    "deep-forest": margrave.DeepForestClassifier,
}
EXCUSED = {
    f"check_sample_weight_equivalence_on_{form}_data": "as scikit-learn's own SVC is" for form in ("dense", "sparse")
}
QUICK = {"rbfo-psvm": {"tune_fits": 6}}
every_method = pytest.mark.parametrize("method", METHODS)


def make(method, **params):
    return KINDS[method](**QUICK.get(method, {}), **params)


@pytest.mark.filterwarnings("ignore:Can't check dok sparse matrix")
@every_method
def test_it_passes_the_checks_of_scikit_learn(method):
    results = check_estimator(make(method), expected_failed_checks=EXCUSED, on_skip=None, on_fail=None)
    assert {own["check_name"]: own["exception"] for own in results if own["status"] == "failed"} == {}
    assert sum(own["status"] == "passed" for own in results) > 50
    check_dataframe_column_names_consistency(method, make(method))


@every_method
def test_its_parameters_are_those_of_the_method(method):
    signature = inspect.signature(KINDS[method]).parameters
    assert all(signature[own.name].default == own.default for own in fields(METHODS[method].params))
    assert clone(KINDS[method](random_state=3, cluster=True)).get_params().items() >= {"random_state": 3}.items()


@every_method
def test_a_parallel_search_over_a_pipeline_scores_as_a_serial_one(method):
    x, y = curved(150)
    pipeline = make_pipeline(StandardScaler(), make(method, random_state=0))
    grid = {f"{pipeline.steps[1][0]}__class_weight": [{0: 1, 1: 1e-4}, None]}
    serial, parallel = (GridSearchCV(pipeline, grid, cv=2, n_jobs=jobs).fit(x, y) for jobs in (1, 2))
    assert list(serial.cv_results_["mean_test_score"]) == list(parallel.cv_results_["mean_test_score"])
    assert parallel.best_score_ > 0.7


@every_method
@pytest.mark.parametrize("form", [sparse.csc_matrix, lambda x: pd.DataFrame(x, columns=list("abcde"))])
def test_it_learns_from_any_table_and_saves_what_it_learnt(method, form, tmp_path, home):
    x, y = curved(500, classes=3, noise=0.1)
    y = np.array(["no", "007", "ü"])[y]
    fitted = make(method, random_state=0, n_jobs=1).fit(form(x[:300]), y[:300])
    assert fitted.score(form(x[300:]), y[300:]) > 0.7
    assert not list(home.iterdir())
    fitted.save(tmp_path / "model")
    assert list(margrave.load(tmp_path / "model").predict(form(x))) == list(fitted.predict(form(x)))


@every_method
def test_a_time_limit_leaves_a_model_and_a_warning(method):
    x, y = curved(3000, noise=0.1)
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        fitted = KINDS[method](time_limit=1e-6, random_state=0).fit(x, y)
    assert not fitted.converged_ and fitted.score(x, y) > 0.7


def test_the_cascade_has_the_attributes_of_the_exact_solution():
    x, y = curved(600, classes=3)
    cascade, exact = (kind(tol=1e-7).fit(x, y) for kind in (margrave.CascadeSVC, margrave.SVC))
    assert np.array_equal(cascade.support_, exact.support_)
    assert cascade.dual_coef_ == pytest.approx(exact.dual_coef_, abs=1e-3)
