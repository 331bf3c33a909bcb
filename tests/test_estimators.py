import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

import margrave
from margrave.algorithms.rows import dense
from tests.support.oracle import curved

# scikit-learn's own SVC is excused from the same two.
EXCUSED = ("check_sample_weight_equivalence_on_dense_data", "check_sample_weight_equivalence_on_sparse_data")
CHECKS = [check for _, check in estimator_checks_generator(margrave.SVC()) if check.func.__name__ not in EXCUSED]


@pytest.mark.filterwarnings("ignore:Can't check dok sparse matrix")
@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.func.__name__)
def test_it_passes_the_checks_of_scikit_learn(check):
    check(margrave.SVC())


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("classes", [2, 4])
def test_attributes_have_the_layout_and_signs_of_scikit_learn(classes, kernel, form):
    x, y = curved(240, classes=classes)
    x, y, weights = form(x + 1), np.array(["d", "b", "c", "a"])[y], 1 + np.arange(240) % 3
    params = {"kernel": kernel, "tol": 1e-8, "class_weight": "balanced", "break_ties": True}
    ours, theirs = (kind(**params).fit(x, y, weights) for kind in (margrave.SVC, svm.SVC))
    for name in ("classes_", "support_", "n_support_", "support_vectors_", "class_weight_", "shape_fit_"):
        assert np.array_equal(dense(getattr(ours, name)), dense(getattr(theirs, name))), name
    for name in ("dual_coef_", "intercept_", *["coef_"] * (kernel == "linear")):
        assert dense(getattr(ours, name)) == pytest.approx(dense(getattr(theirs, name)), abs=2e-3), name
    assert hasattr(ours, "coef_") == (kernel == "linear")
    assert np.array_equal(ours.predict(x), theirs.predict(x))
    for shape in ("ovr", "ovo"):
        ours.decision_function_shape = theirs.decision_function_shape = shape
        assert ours.decision_function(x) == pytest.approx(theirs.decision_function(x), abs=1e-3)


def test_a_search_over_a_pipeline_picks_what_it_picks_with_scikit_learn():
    x, y = curved(400)
    grid = {"svc__C": [0.01, 10], "svc__gamma": [0.1, 5]}
    ours = GridSearchCV(make_pipeline(StandardScaler(), margrave.SVC()), grid, cv=3, n_jobs=2).fit(x, y)
    theirs = GridSearchCV(make_pipeline(StandardScaler(), svm.SVC()), grid, cv=3).fit(x, y)
    assert ours.best_params_ == theirs.best_params_
    assert ours.best_score_ == pytest.approx(theirs.best_score_, abs=0.005)


@pytest.mark.parametrize("probability", [False, True])
def test_a_saved_model_predicts_the_same_by_column_name(probability, tmp_path, home):
    x, y = curved(300, classes=3)
    table, labels = pd.DataFrame(x, columns=list("abcde")), np.array(["007", "no", "ü"])[y]
    fitted = margrave.SVC(probability=probability, random_state=0).fit(table, labels)
    assert not list(home.iterdir())
    fitted.save(tmp_path / "model.margrave")
    loaded = margrave.load(tmp_path / "model.margrave")
    assert list(loaded.predict(table[list("edcba")])) == list(fitted.predict(table))
    assert hasattr(fitted, "predict_proba") == probability
    if probability:
        assert loaded.predict_proba(table) == pytest.approx(fitted.predict_proba(table))
        assert np.array_equal(fitted.classes_[fitted.predict_proba(table).argmax(1)], fitted.predict(table))


def test_a_fit_that_stops_early_warns():
    with pytest.warns(ConvergenceWarning, match="KKT gap"):
        fitted = margrave.SVC(max_iter=5).fit(*curved(200))
    assert (fitted.converged_, fitted.fit_status_, list(fitted.n_iter_)) == (False, 1, [5])


@pytest.mark.parametrize(
    "params", [{"C": 0}, {"gamma": -1}, {"gamma": "big"}, {"kernel": "precomputed"}, {"tol": np.nan}]
)
def test_a_bad_parameter_is_named(params):
    with pytest.raises(ValueError, match=f"^{next(iter(params))} must be"):
        margrave.SVC(**params).fit(*curved(20))


def test_a_million_sparse_columns():
    rng = np.random.default_rng(0)
    y = np.arange(1000) % 2
    columns = np.hstack([rng.integers(10, 10**6, (1000, 20)), y[:, None] * 5 + rng.integers(5, size=(1000, 1))])
    x = sparse.csr_array((np.ones(columns.size), columns.ravel(), np.arange(1001) * 21), shape=(1000, 10**6))
    assert margrave.SVC(C=10).fit(x[:800], y[:800]).score(x[800:], y[800:]) == 1
