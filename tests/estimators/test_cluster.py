import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone

import margrave
from margrave.errors import InputError
from margrave.storage import queries
from tests.support.cluster import Cluster, write_rings
from tests.support.oracle import curved


def test_a_fit_on_workers_gives_the_model_of_one_in_memory(redis, home, tmp_path, cli):
    x, y = curved(400, classes=3)
    table, labels = pd.DataFrame(x, columns=list("abcde")), np.array(["no", "007", "ü"])[y]
    settings = margrave.Settings(f"sqlite:///{home}/ledger.db", str(home / "blobs"), redis.url)
    cases = [
        (margrave.SVC(C=np.int64(3), chunks=3, probability=True, class_weight={"no": 2}, random_state=1), table),
        (margrave.DeepForestClassifier(random_state=1), sparse.csr_array(x)),
    ]
    with Cluster(tmp_path, MARGRAVE_BROKER_URL=redis.url) as cluster:
        cluster.workers(1)
        for estimator, rows in cases:
            here, there = estimator.fit(rows, labels), clone(estimator).set_params(cluster=settings).fit(rows, labels)
            assert np.array_equal(here.predict_proba(rows), there.predict_proba(rows))
            assert there.report_["executor"] == "celery"
            assert cli("export", there.report_["job"], "-o", tmp_path / "model").exit_code == 0
            assert list(margrave.load(tmp_path / "model").predict(rows)) == list(here.predict(rows))
        assert cluster.attempts()


def test_the_settings_of_the_environment_record_a_fit(site):
    x, y = curved(100)
    fitted = margrave.SVC(cluster=True).fit(x, y)
    [job] = queries.list_jobs(site.database)
    assert (job["job"], job["state"], job["support_vectors"]) == (fitted.report_["job"], "done", len(fitted.support_))
    assert np.array_equal(fitted.dual_coef_, margrave.SVC().fit(x, y).dual_coef_)


def test_an_estimator_shows_no_password():
    settings = margrave.Settings("postgresql://me:secret@localhost/db", "blobs", "redis://:secret@localhost")
    assert "secret" not in repr(margrave.SVC(cluster=settings)) + margrave.SVC(cluster=settings)._repr_html_()


def test_train_gives_the_model_of_the_command(tmp_path, cli):
    path = write_rings(tmp_path / "rings.csv", 400)
    model = margrave.train(path, 4, drop="c", holdout=0.25, C=5, separator=",", seed=2, output=tmp_path / "ours")
    options = "--label", 4, "--drop", "c", "--holdout", 0.25, "-C", 5, "--seed", 2, "--json", "-o", tmp_path / "theirs"
    assert model.report["metrics"] == json.loads(cli("train", path, *options).stdout)["metrics"]
    table = pd.read_csv(path)
    for name in "ours", "theirs":
        assert np.array_equal(margrave.load(tmp_path / name).decision_function(table), model.decision_function(table))
    assert "300 rows to train on" in model.report["notes"][0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "magic"}, "method must be one of svm"),
        ({"colour": 1}, "has no option colour"),
        ({"placement": "best"}, "placement must be"),
        ({"label": "absent"}, "absent"),
        ({"data": np.eye(2)}, "use an estimator"),
    ],
)
def test_train_names_what_is_wrong(options, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        margrave.train(**{"data": write_rings(tmp_path / "rings.csv", 50)} | options)
