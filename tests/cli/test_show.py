"""margrave show, against the SQL views."""

import csv
import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

from margrave.coordinator import contents
from tests.support.hostile import CLASSES, COLUMNS, write_hostile

VIEWS = {"support": "support_sets", "swarm": "swarms"}
OPTIONS = {
    "svm": ("--chunks", 2),
    "rbfo-psvm": ("--tune-fits", 12),
    "giesvm": ("--as-published",),
    "deep-forest": ("--trees", 8),
}


@pytest.fixture(scope="module")
def trained(tmp_path_factory, cli):
    folder = tmp_path_factory.mktemp("show")
    path = write_hostile(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MARGRAVE_HOME", str(folder))
        results = {name: cli("train", path, "--method", name, *own, "--json") for name, own in OPTIONS.items()}
    return folder, {name: json.loads(result.stdout)["job"] for name, result in results.items()}


@pytest.fixture
def jobs(trained, monkeypatch):
    monkeypatch.setenv("MARGRAVE_HOME", str(trained[0]))
    return trained[1]


def last_with(cli, job, part):
    return json.loads(cli("show", job, "--part", part, "--json").stdout)[-1]["path"]


@pytest.mark.parametrize(
    ("method", "part"),
    [
        ("svm", "support"),
        ("rbfo-psvm", "swarm"),
        ("rbfo-psvm", "feature_weights"),
        ("giesvm", "row_choices"),
        ("deep-forest", "class_vectors"),
    ],
)
def test_every_form_has_the_rows_of_the_view(method, part, trained, jobs, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(contents, "_BLOCK", 50)
    job, path = jobs[method], last_with(cli, jobs[method], part)
    with closing(sqlite3.connect(trained[0] / "ledger.db")) as ledger:
        query = f"SELECT * FROM {VIEWS.get(part, part)} WHERE job_id = ? AND path = ?"
        expected = pd.read_sql(query, ledger, params=(job, path)).drop(columns="job_id")
    assert len(expected)

    for name in "out.csv", "out.parquet":
        written = cli("show", job, path, "--part", part, "-o", tmp_path / name, "--json")
        assert json.loads(written.stdout)["rows"] == len(expected)
    listed = pd.DataFrame(json.loads(cli("show", job, path, "--part", part, "--json").stdout))
    for table in pd.read_csv(tmp_path / "out.csv"), pd.read_parquet(tmp_path / "out.parquet"), listed:
        numbers = [own[expected.columns].drop(columns="path").astype(float) for own in (table, expected)]
        pd.testing.assert_frame_equal(*numbers)
        assert set(table["path"]) == {path}


def test_classes_and_features_are_named_and_safe_in_a_spreadsheet(trained, jobs, cli, tmp_path):
    labels = pd.read_csv(next(trained[0].glob("*/*.csv")))["label"]
    for row in json.loads(cli("show", jobs["svm"], "model", "--json").stdout):
        assert labels[row["row_id"]] == row["first_class" if row["coefficient"] > 0 else "second_class"]
    job = jobs["deep-forest"]
    vectors = pd.DataFrame(json.loads(cli("show", job, last_with(cli, job, "class_vectors"), "--json").stdout))
    votes = vectors.pivot_table("probability", "row_id", "class_name").idxmax(axis=1)
    assert (votes == labels[votes.index]).mean() > 0.8

    job = jobs["rbfo-psvm"]
    cli("show", job, last_with(cli, job, "feature_weights"), "-o", tmp_path / "weights.csv")
    names = pd.read_csv(tmp_path / "weights.csv").sort_values("feature")["feature_name"].tolist()
    assert (names[:3], sorted(names[3:])) == ([*COLUMNS[:2], "'@noise"], ["colour=blue", "colour=red"])
    cli("show", jobs["svm"], "model", "-o", tmp_path / "support.csv")
    cells = {cell for row in csv.reader((tmp_path / "support.csv").read_text().splitlines()) for cell in row}
    assert "'" + CLASSES[1] in cells
    assert CLASSES[1] not in cells


def test_a_round_is_named_by_its_path_its_number_or_a_stage(jobs, cli):
    def rows(path, *options):
        return json.loads(cli("show", jobs["svm"], path, "--json", *options).stdout)

    first = json.loads(cli("show", jobs["svm"], "--json").stdout)[0]
    assert rows(first["path"]) == rows(first["number"]) == rows("pass-1/") != rows("model")
    assert rows("model", "--limit", 3) == rows("model")[:3]
    printed = cli("show", jobs["svm"], "model")
    header, *lines = printed.stdout.splitlines()
    assert (header.split(), len(lines)) == (list(rows("model")[0]), 40)
    assert "the first 40 rows" in printed.stderr
    assert cli("show", jobs["svm"], "model", "--limit", len(rows("model"))).stderr == ""


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("modle", "has no round 'modle'; did you mean model?"),
        ("solve", "did you mean pass-1/solve"),
        ("%", "has no round '%'. `margrave show"),
        ("pass-1/scan", "pass-1/scan keeps nothing in SQL;"),
        ("model --part swarm", "model keeps no swarm, only support"),
        ("model -o out.xlsx", "written as .csv, .tsv or .parquet"),
        ("model -o missing/out.csv", "its folder is missing"),
        ("-o out.csv", "name the round to export"),
    ],
)
def test_a_wrong_call_says_what_would_work(call, message, jobs, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = cli("show", jobs["svm"], *call.split())
    assert (result.exit_code, result.stdout, list(tmp_path.iterdir())) == (2, "", [])
    assert message in result.stderr


def test_feature_names_outlive_the_dataset(cli, home, tmp_path):
    job = json.loads(cli("train", write_hostile(tmp_path), "--select-features", "--json").stdout)["job"]

    def names():
        rows = json.loads(cli("show", job, last_with(cli, job, "feature_weights"), "--json").stdout)
        return {row["feature_name"] for row in rows}

    (home / "blobs/datasets").rename(tmp_path / "datasets")
    assert names() > set(COLUMNS[:3])
    (home / "blobs/models").rename(tmp_path / "models")
    assert names() == {None}


def test_a_stage_after_feature_selection_names_the_features_that_it_saw(cli, tmp_path):
    table = pd.read_csv(write_hostile(tmp_path))
    table[[*COLUMNS[::-1], "label"]].to_csv(tmp_path / "reversed.csv", index=False)
    options = ("--method", "giesvm", "--features-kept", 2, "--json")
    job = json.loads(cli("train", tmp_path / "reversed.csv", *options).stdout)["job"]
    rows = json.loads(cli("show", job, "nc/weights", "--json").stdout)
    assert [(row["feature"], row["feature_name"]) for row in rows] == [(0, COLUMNS[1]), (1, COLUMNS[0])]


def test_a_forest_names_its_features_past_a_constant_one(cli, tmp_path):
    rows = np.random.default_rng(0).normal(size=(200, 4))
    rows[:, 0] = 0
    dump_svmlight_file(rows, rows[:, 2] > 0, str(tmp_path / "rows"), zero_based=False)

    def weights(*options):
        job = json.loads(cli("train", tmp_path / "rows", "--method", "deep-forest", *options, "--json").stdout)["job"]
        listed = json.loads(cli("show", job, "layer-1/ffm-ii", "--json").stdout)
        return {row["feature_name"]: row["weight"] for row in listed}

    plain = weights("--trees", 8)
    assert (list(plain), max(plain, key=plain.get)) == (["index 2", "index 3", "index 4"], "index 3")
    assert "class vector 0" in weights("--trees", 8, "--s-rsee", "on")
