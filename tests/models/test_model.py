"""A loaded model, from Python."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_iris
from sklearn.svm import SVC

import margrave
from margrave.errors import InputError
from margrave.models import predictors
from margrave.models.model import Model
from tests.support.tables import HEADER, people, write

IRIS = load_iris()


@pytest.fixture(scope="module")
def train(cli, tmp_path_factory):
    def train(*arguments):
        path = tmp_path_factory.mktemp("model") / "model"
        assert cli("train", *arguments, "-o", path).exit_code == 0
        return margrave.load(path)

    return train


@pytest.fixture(scope="module")
def iris(train):
    return train("example:iris", "--holdout", 0, "--scale", "none", "--tol", 1e-6)


def test_every_kind_of_table_gives_scikit_learns_decisions(iris, monkeypatch):
    monkeypatch.setattr(predictors, "_DECISION_CELLS", 500)
    peer = SVC(tol=1e-6, decision_function_shape="ovo").fit(IRIS.data, IRIS.target_names[IRIS.target])
    frame = pd.DataFrame(IRIS.data, columns=IRIS.feature_names).iloc[:, ::-1].assign(other="x")
    arrays = [IRIS.data, IRIS.data.tolist(), sparse.coo_matrix(IRIS.data), pd.DataFrame(IRIS.data)]
    for table in [*arrays, frame, frame.astype(str), pa.table(frame), frame.to_dict("list")]:
        np.testing.assert_allclose(iris.decision_function(table), peer.decision_function(IRIS.data), atol=1e-3)
        assert iris.predict(table).tolist() == peer.predict(IRIS.data).tolist()
    assert iris.score(frame, peer.predict(IRIS.data)) == 1
    assert iris.predict(frame[:0]).shape == iris.predict(IRIS.data[:0]).shape == (0,)


def test_words_dates_and_gaps_in_a_data_frame(train, tmp_path):
    path = write(tmp_path / "people.csv", [HEADER, *people()])
    model, frame = train(path), pd.read_csv(path)
    typed = pd.read_csv(path, parse_dates=["joined"], dtype={"city": "category", "age": "Int64"})
    for table in typed, frame.to_numpy(), frame.to_numpy()[:, :-1]:
        np.testing.assert_array_equal(model.transform(table), model.transform(frame))
    mixed = frame[:3].assign(age=[None, "?", frame["age"].mean()])
    np.testing.assert_allclose(model.transform(mixed)[:, 0], 0, atol=1e-8)


def test_a_libsvm_model_takes_arrays_and_gives_numbers(train, tmp_path):
    dump_svmlight_file(IRIS.data, IRIS.target, str(tmp_path / "iris"), zero_based=False)
    model, rows = train(tmp_path / "iris"), sparse.csr_array(IRIS.data)
    assert model.classes_.tolist() == [0, 1, 2]
    assert (model.predict(rows) == IRIS.target).mean() > 0.95
    assert model.predict(rows).tolist() == model.predict(IRIS.data).tolist()
    np.testing.assert_array_equal(rows.toarray(), IRIS.data)


@pytest.mark.parametrize("classes", [[3, 5, 9], ["a", "b", "c"], [0.5, 1.0, 2.0]])
def test_a_model_for_arrays_changes_neither_features_nor_labels(classes, iris):
    model = Model.for_arrays(iris.predictor, classes)
    assert model.predict(IRIS.data[::50]).tolist() == classes
    assert sparse.issparse(model.transform(sparse.csr_array(IRIS.data)))
    with pytest.raises(InputError, match="a value is missing"):
        model.predict([[1, 2, np.nan, 4]])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([1, 2, 3, 4], "must have the shape"),
        ([[1, 2, 3]], "3 columns where 5 or 4 are needed"),
        ([[1, 2, 3, np.inf]], "infinite"),
        ([[1, 2, 3, 4], [1, 2, 3, "x"]], r"row 1 \(from 0\), column 'petal width \(cm\)': 'x' is no number"),
        ({"petal width (cm)": [1]}, "are missing"),
    ],
)
def test_a_wrong_table_is_named(table, message, iris):
    with pytest.raises(InputError, match=message):
        iris.predict(table)
