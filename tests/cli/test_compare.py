import json

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import matthews_corrcoef

from margrave.algorithms.intervals import Scores
from margrave.coordinator.methods import METHODS
from margrave.estimators import baselines
from margrave.estimators.comparison import judge
from tests.support.cluster import write_rings
from tests.support.oracle import curved

SIMPLER = {"largest class", "linear", "svm on a sample", "boosting"}


def test_every_model_is_scored_on_the_same_rows(cli, tmp_path):
    train, test = write_rings(tmp_path / "train.csv", 300), write_rings(tmp_path / "test.csv", 200, seed=1)
    result = cli("compare", train, "--test", test, "--scale", "none", "-C", 3, "--tune-fits", 8, "--json")
    report = json.loads(result.stdout)
    models = {model["model"]: model for model in report["models"]}
    assert models.keys() == SIMPLER | METHODS.keys() and (report["rows"], report["test_rows"]) == (300, 200)
    for model in models.values():
        assert model["interval"][0] < model["score"] < model["interval"][1]
        assert min(model["seconds"], model["bytes"], model["rows_per_second"]) > 0
    seen, new = (np.loadtxt(path, delimiter=",", skiprows=1) for path in (train, test))
    assert models["linear"]["score"] == LogisticRegression().fit(seen[:, :3], seen[:, 3]).score(new[:, :3], new[:, 3])
    for method in "svm", "deep-forest":
        scores = json.loads(cli("evaluate", models[method]["job"], test, "--json").stdout)
        assert models[method]["score"] == scores["metrics"]["accuracy"]
    assert json.loads(cli("status", models["cascade"]["job"], "--json").stdout)["params"]["C"] == 3


def test_it_says_when_a_simpler_model_wins_and_why_one_is_missing(cli, tmp_path, monkeypatch):
    x, _ = curved(400)
    dump_svmlight_file(sparse.csr_array(x * (x > 1.2)), x[:, 0] > 1.2, str(tmp_path / "rows"))
    monkeypatch.setattr(baselines, "MOST_DENSE_CELLS", 100)
    result = cli("compare", tmp_path / "rows", "--method", "svm", "-C", 1e-4, "--metric", "mcc")
    assert "The MCC on 80 test rows" in result.stdout and "dense rows only" in result.stdout
    assert "A simpler model wins: linear leads the best of Margrave's methods, svm" in result.stdout


def test_it_warns_that_accuracy_hides_a_rare_class(cli, tmp_path):
    (tmp_path / "rows.csv").write_text("x,label\n" + "".join(f"{at},{at >= 95}\n" for at in range(100)))
    assert "One class has 95% of the test rows" in cli("compare", tmp_path / "rows.csv", "--method", "svm").stdout


@pytest.mark.parametrize(("options", "cause"), [(["--holdout", 0], "no rows to test"), (["--xi", 1], "no option --xi")])
def test_a_wrong_call_is_refused(cli, tmp_path, options, cause):
    result = cli("compare", write_rings(tmp_path / "rows.csv", 50), "--method", "svm", *options)
    assert result.exit_code == 2 and cause in result.stderr


@pytest.mark.parametrize(
    ("errors", "winner", "words"),
    [
        ((200, 100, 99), "quick", "It is quicker"),
        ((200, 150, 100), "slow", "Take"),
        ((101, 150, 100), "plain", "may be chance"),
    ],
)
def test_a_method_wins_only_by_a_clear_lead(errors, winner, words):
    truth = np.zeros(1000, int)
    scores = Scores(truth, [(np.arange(1000) < wrong).astype(int) for wrong in errors], "accuracy", 2, 0)
    records = [{"model": name, "simpler": not at, "seconds": at} for at, name in enumerate(["plain", "quick", "slow"])]
    records = [record | {"score": scores.of(at).value} for at, record in enumerate(records)]
    verdict = judge(records, np.argsort(errors).tolist(), scores, "accuracy")
    assert verdict["winner"] == winner and words in verdict["verdict"]


def test_intervals_are_those_of_resampling_rows():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=400)
    predicted = np.where(rng.random(400) < 0.3, rng.integers(3, size=400), truth)
    resampled = [matthews_corrcoef(truth[at], predicted[at]) for at in rng.integers(400, size=(300, 400))]
    expected = (matthews_corrcoef(truth, predicted), *np.quantile(resampled, [0.025, 0.975]))
    assert Scores(truth, [predicted], "mcc", 3, 0).of(0) == pytest.approx(expected, abs=0.015)
    assert Scores(truth, [truth], "accuracy", 3, 0).of(0) == pytest.approx((1, 400 / (400 + 1.96**2), 1), abs=1e-5)
