import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import RFE
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import margrave
from margrave.algorithms.rows import dense
from tests.support.oracle import curved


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
    for name in ("support_vectors_", "dual_coef_", "intercept_"):
        assert type(getattr(ours, name)) is type(getattr(theirs, name)), name
    assert kernel == "linear" or ours._gamma == pytest.approx(theirs._gamma)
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
    "params",
    [
        {"C": 0},
        {"gamma": -1},
        {"gamma": "big"},
        {"kernel": "precomputed"},
        {"tol": np.nan},
        {"n_jobs": 0},
        {"time_limit": -1},
        {"chunks": 0},
        {"cluster": "redis://"},
    ],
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


def test_it_takes_the_parameters_and_defaults_of_scikit_learn():
    theirs = svm.SVC().get_params()
    assert {name: margrave.SVC().get_params()[name] for name in theirs} == theirs | {"probability": False}
    assert not hasattr(margrave.SVC(**theirs).fit(*curved(40)), "predict_proba")


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_an_infinite_cost_gives_the_hard_margin(kernel):
    x, _ = curved(200)
    x = x[np.abs(x[:, 0] + x[:, 1]) > 0.3]
    ours, theirs = (kind(kernel=kernel, C=np.inf).fit(x, x[:, 0] + x[:, 1] > 0) for kind in (margrave.SVC, svm.SVC))
    assert ours.decision_function(x) == pytest.approx(theirs.decision_function(x), abs=0.02)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda kind: OneVsRestClassifier(kind(tol=1e-6)),
        lambda kind: RFE(kind(kernel="linear", tol=1e-6), n_features_to_select=2),
        lambda kind: CalibratedClassifierCV(kind(tol=1e-6), cv=2),
        lambda kind: BaggingClassifier(kind(gamma=0.2, tol=1e-6), 3, bootstrap=False, max_samples=0.7, random_state=0),
    ],
)
def test_it_stands_in_inside_other_estimators(wrap):
    x, y = curved(200, classes=3)
    ours, theirs = (wrap(kind).fit(x.tolist(), y).predict(x.astype(np.float32)) for kind in (margrave.SVC, svm.SVC))
    assert np.array_equal(ours, theirs)


def test_the_curves_of_probability_have_the_signs_of_libsvm():
    x, y = curved(300)
    fitted = margrave.SVC(probability=True, random_state=0).fit(x, y)
    first = 1 / (1 + np.exp(fitted.probA_ * -fitted.decision_function(x) + fitted.probB_))
    assert first == pytest.approx(fitted.predict_proba(x)[:, 0], abs=0.1)


def test_the_short_way_for_plain_arrays_refuses_what_the_long_way_does():
    x, y = curved(60)
    named = margrave.SVC().fit(pd.DataFrame(x, columns=list("abcde")), y)
    with pytest.warns(UserWarning, match="feature names"):
        named.predict(x)
    assert not hasattr(named.fit(x, y), "feature_names_in_")
    for rows, cause in (x[:, :4].copy(), "4 features"), (x[:0], "0 sample"), (x + np.nan, "NaN"):
        with pytest.raises(ValueError, match=cause):
            named.predict(rows)
    with pytest.raises(ValueError, match="inconsistent"):
        named.fit(x, y[1:])


def test_a_subclass_keeps_its_own_parameters():
    class Stiff(margrave.SVC):
        def __init__(self, gamma=0.5):
            super().__init__(C=100, gamma=gamma)

    x, y = curved(60)
    assert Stiff().get_params() == {"gamma": 0.5}
    assert np.array_equal(Stiff().fit(x, y).predict(x), svm.SVC(C=100, gamma=0.5).fit(x, y).predict(x))
