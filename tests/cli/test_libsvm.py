"""LIBSVM's own programs are the judges."""

import json
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

import margrave
from tests.support import servers
from tests.support.oracle import curved


@pytest.fixture
def libsvm(needed, tmp_path, monkeypatch):
    with needed():
        if not shutil.which("svm-predict"):
            raise servers.Missing("install libsvm-tools")
    monkeypatch.chdir(tmp_path)

    def predict(rows, *options):
        subprocess.run(["svm-predict", *options, rows, "model.txt", "out"], check=True, capture_output=True)
        return np.loadtxt("out", skiprows=int(bool(options)), ndmin=2)

    return predict


def exported(cli, *options):
    """Train, export the job, and return our own model with what the export said."""
    job = json.loads(cli("train", *options, "-o", "model", "--json").stdout)["job"]
    result = cli("export", job, "--format", "libsvm", "-o", "model.txt")
    assert result.exit_code == 0, result.output
    return margrave.load("model"), result.stderr


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid"])
@pytest.mark.parametrize(("labels", "zero_based"), [([1, -1], False), ([7, 0, 30, 2], True)])
def test_it_predicts_the_same_from_the_same_file(libsvm, cli, tmp_path, kernel, labels, zero_based):
    x, y = curved(300, classes=len(labels))
    dump_svmlight_file(x + 1, np.take(labels, y), "rows", zero_based=zero_based)
    model, _ = exported(cli, "rows", "--scale", "none", "--kernel", kernel, "--coef0", -0.5, "--degree", 2)
    assert np.array_equal(libsvm("rows")[:, 0], model.predict(x + 1))
    assert [path.name for path in tmp_path.glob("model.txt*")] == ["model.txt"]


@pytest.mark.parametrize(("scale", "zero_based"), [("standard", False), ("minmax", True)])
def test_svm_scale_scales_as_the_model_does(libsvm, cli, tmp_path, scale, zero_based):
    x, y = curved(300, classes=3)
    x = np.column_stack([np.maximum(x, -0.5) * [1, 50, 0.01, 1, 1] + [0.5, 100, 0, 0, 0], np.full(300, 4)])
    dump_svmlight_file(x, y, "rows", zero_based=zero_based)
    model, said = exported(cli, "rows", "--scale", scale)
    assert "svm-scale -r model.txt.range" in said
    (tmp_path / "scaled").write_bytes(subprocess.check_output(["svm-scale", "-r", "model.txt.range", "rows"]))
    assert np.array_equal(libsvm("scaled")[:, 0], model.predict(x))
    assert not np.array_equal(libsvm("rows")[:, 0], model.predict(x))


def test_encoded_rows_carry_categories_gaps_and_named_classes(libsvm, cli, tmp_path):
    x, y = curved(300, classes=3)
    table = pd.DataFrame({"a": x[:, 0], "b": np.where(x[:, 3] > 1, np.nan, x[:, 1]), "c": np.take(["u", "v"], y % 2)})
    table.assign(label=np.take(["no", "007", 'ü "x"'], y)).to_csv("table.csv", index=False)
    model, said = exported(cli, "table.csv")
    assert "margrave encode" in said and not (tmp_path / "model.txt.range").exists()
    names = json.loads((tmp_path / "model.txt.labels").read_text())
    for options, written in ([], {"3"}), (["--labels"], set(names)):
        assert cli("encode", "model", "table.csv", "-o", "rows", *options).exit_code == 0
        assert [names[f"{label:.0f}"] for label in libsvm("rows")[:, 0]] == list(model.predict(table))
        assert {line.split()[0] for line in (tmp_path / "rows").read_text().splitlines()} == written


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_linear_model_far_from_zero_with_a_class_of_no_weight(libsvm, cli, form):
    x, y = curved(300, classes=3)
    dump_svmlight_file(x := np.round(x, 3) + 1e9, y, "rows", zero_based=False)
    fitted = margrave.SVC(kernel="linear", class_weight={0: 0}).fit(form(x), y)
    fitted.save("model")
    assert cli("export", "model", "--format", "libsvm", "-o", "model.txt").exit_code == 0
    assert np.array_equal(libsvm("rows")[:, 0], fitted.predict(x))


@pytest.mark.parametrize("classes", [2, 3])
def test_a_calibrated_model_predicts_the_most_probable_class(libsvm, cli, classes):
    x, y = curved(300, classes=classes, noise=1)
    dump_svmlight_file(x, y, "rows", zero_based=False)
    model, said = exported(cli, "rows", "--scale", "none", "--probability")
    assert ("-b 1" in said) == (classes > 2)
    if classes == 2:
        assert np.array_equal(libsvm("rows")[:, 0], model.predict(x))
    ours, theirs = model.predict_proba(x), libsvm("rows", "-b", "1")
    assert np.mean(theirs[:, 0] == model.predict(x)) > 0.99
    sharpened = theirs[:, 1:] ** model.calibration.power
    assert sharpened / sharpened.sum(1, keepdims=True) == pytest.approx(ours, abs=0.01)


def test_another_kind_of_model_is_refused(cli, tmp_path):
    margrave.SVC(select_features=True, features_kept=2).fit(*curved(100)).save(tmp_path / "model")
    result = cli("export", tmp_path / "model", "--format", "libsvm", "-o", tmp_path / "model.txt")
    assert result.exit_code == 2 and "one plain SVM" in result.stderr
    assert not (tmp_path / "model.txt").exists()
