"""From a file, through train, to predict and evaluate."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.svm import SVC

import margrave
from margrave.models.model import Model
from margrave.storage.reading import parquet
from tests.support.cluster import Cluster
from tests.support.tables import HEADER, people, write


@pytest.fixture(scope="module")
def files(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("people")
    write(folder / "train.csv", [HEADER, *people(200)])
    write(folder / "new.csv", [["who", *HEADER], *([f"{at:03}", *row] for at, row in enumerate(people(90, seed=1)))])
    for name, options in ("plain", []), ("calibrated", ["--probability"]):
        assert cli("train", folder / "train.csv", "-o", folder / name, *options).exit_code == 0
    return folder


@pytest.fixture
def succeed(cli):
    def succeed(*arguments):
        result = cli(*arguments)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if "--json" in arguments else result

    return succeed


@pytest.fixture
def round_trip(succeed, tmp_path):
    """Train on a table and predict it."""

    def round_trip(table, *options):
        path = write(tmp_path / "table.csv", table)
        succeed("train", path, "-o", tmp_path / "model", *options)
        proba = ["--proba"] if "--probability" in options else []
        succeed("predict", tmp_path / "model", path, "-o", tmp_path / "out.csv", *proba)
        return pd.read_csv(tmp_path / "out.csv", dtype={"prediction": str}, keep_default_na=False)

    return round_trip


def test_predictions_are_scikit_learns_and_need_no_ledger(succeed, files, tmp_path, home):
    succeed("predict", files / "plain", files / "new.csv", "-o", tmp_path / "out.csv", "--keep", "WHO")
    model, train, new = margrave.load(files / "plain"), pd.read_csv(files / "train.csv"), pd.read_csv(files / "new.csv")
    expected = SVC().fit(model.transform(train), train["label"]).predict(model.transform(new))
    lines = ["who,prediction", *(f"{at:03},{label}" for at, label in enumerate(expected))]
    assert (tmp_path / "out.csv").read_text().splitlines() == lines
    assert not any(home.iterdir())


@pytest.mark.parametrize("name", ["out.csv", "out.tsv.gz", "out.PARQUET"])
@pytest.mark.parametrize("way", ["--job", "--no-job"])
def test_the_output_is_the_same_in_every_form(name, way, succeed, files, tmp_path):
    call = ["predict", files / "calibrated", files / "new.csv", files / "train.csv", "-o", tmp_path / name]
    assert succeed(*call, "--proba", "--keep", "city", way, "--json")["rows"] == 290
    separator = "\t" if "tsv" in name else ","
    found = pd.read_parquet(tmp_path / name) if "PARQUET" in name else pd.read_csv(tmp_path / name, sep=separator)
    given = pd.concat([pd.read_csv(files / "new.csv"), pd.read_csv(files / "train.csv")])
    assert list(found) == ["city", "prediction", "proba_no", "proba_yes"]
    assert found["city"].tolist() == given["city"].tolist()
    np.testing.assert_allclose(found.iloc[:, 2:], margrave.load(files / "calibrated").predict_proba(given), atol=1e-5)
    assert found["prediction"].tolist() == np.where(found["proba_yes"] > 0.5, "yes", "no").tolist()


def test_a_job_that_failed_is_resumed_without_predicting_a_chunk_twice(cli, succeed, files, tmp_path, monkeypatch):
    pd.read_csv(files / "new.csv").to_parquet(tmp_path / "new.parquet")
    monkeypatch.setattr(parquet, "batch_rows", lambda width: 7)
    answer, answered, broken = Model.answer, [], [True]

    def fail_on_the_last_chunk(self, rows):
        if broken and rows.shape[0] == 90 % 7:
            raise OSError("out of order")
        answered.append(rows.shape[0])
        return answer(self, rows)

    monkeypatch.setattr(Model, "answer", fail_on_the_last_chunk)
    call = ["predict", files / "plain", tmp_path / "new.parquet", "--keep", "who", "-o"]
    assert cli(*call, tmp_path / "out.csv", "--job").exit_code == 1
    assert [path.name for path in tmp_path.iterdir()] == ["new.parquet"]
    [job] = succeed("jobs", "--json")
    broken.clear()
    answered.clear()
    succeed("resume", job["job"])
    assert sum(answered) < 45
    succeed(*call, tmp_path / "direct.csv")
    assert (tmp_path / "out.csv").read_text() == (tmp_path / "direct.csv").read_text()


def test_a_job_id_stands_for_its_model_and_a_changed_file_is_read_again(succeed, tmp_path):
    for labels in "ab", "ba":
        path = write(tmp_path / "table.csv", [["x", "label"], *zip([0, 1], labels, strict=True)])
        succeed("predict", succeed("train", path, "--json")["job"], path, "-o", tmp_path / "out.csv")
        assert (tmp_path / "out.csv").read_text().split() == ["prediction", *labels]


def test_files_and_models_in_s3(succeed, files, s3_url, tmp_path):
    import fsspec

    bucket, _ = fsspec.url_to_fs(s3_url, skip_instance_cache=True)
    bucket.put_file(str(files / "train.csv"), f"{s3_url}/table/part-0.csv")
    bucket.pipe_file(f"{s3_url}/table/_SUCCESS", b"done")
    succeed("train", f"{s3_url}/table", "-o", f"{s3_url}/model")
    succeed("predict", f"{s3_url}/model", f"{s3_url}/table/*.csv", "-o", f"{s3_url}/out.csv")
    succeed("predict", files / "plain", files / "train.csv", "-o", tmp_path / "out.csv")
    assert bucket.cat_file(f"{s3_url}/out.csv") == (tmp_path / "out.csv").read_bytes()
    bucket.pipe_file(f"{s3_url}/table/part-0.csv", b"x,label\n1,a\n2,b\n")
    assert succeed("train", f"{s3_url}/table/part-0.csv", "--json")["rows"] == 2
    assert succeed("train", f"{s3_url}/table", "--json")["rows"] == 2


def test_text_stays_text_in_a_spreadsheet(succeed, tmp_path):
    cells = ["=1+1", "+A1", "-1+2", "@SUM(A1)", "-1.5", "+1", "-", "a,b", 'say "x"', "two\nlines"]
    path = write(
        tmp_path / "table.csv",
        [["=note", "x", "label"], *([cell, at % 2, ("=a", "+1")[at % 2]] for at, cell in enumerate(cells))],
    )
    succeed("train", path, "-o", tmp_path / "model")
    for name in "out.csv", "out.parquet":
        report = succeed("predict", tmp_path / "model", path, "-o", tmp_path / name, "--keep", "=note", "--json")
        assert any("'=a' is written with an apostrophe" in note for note in report["notes"]) == (name == "out.csv")
    escaped = {"'=note": [f"'{cell}" for cell in cells[:4]] + cells[4:], "prediction": ["'=a", "+1"] * 5}
    assert pd.read_csv(tmp_path / "out.csv", dtype=str).to_dict("list") == escaped
    assert pd.read_parquet(tmp_path / "out.parquet").to_dict("list") == {"=note": cells, "prediction": ["=a", "+1"] * 5}


def test_control_characters_do_not_reach_the_terminal(cli, tmp_path):
    path = write(tmp_path / "table.csv", "x,\x1b[31mempty,label\n0,,\x1b[2Ja\n1,,b\n")
    output = cli("train", path, "-o", tmp_path / "model").output + cli("evaluate", tmp_path / "model", path).output
    assert "\x1b" not in output
    assert output.count(r"\x1b[2Ja") > 1


def test_labels_come_back_as_typed_whichever_class_is_first(round_trip):
    labels = ["yes", "007", "None", "+1", "ü", "NA"]
    rows = [[at % 6 + at / 1000, labels[at % 6]] for at in range(120)]
    first, second = (round_trip([["x", "label"], *own], "--probability", "-C", 100) for own in (rows, rows[::-1]))
    assert first["prediction"].tolist() == second["prediction"].tolist()[::-1] == labels * 20
    assert list(first) == list(second) == ["prediction", *(f"proba_{label}" for label in sorted(labels))]


def test_a_class_of_one_row_and_a_class_of_no_weight_keep_their_columns(round_trip):
    rows = [[3 * (at % 3) + at / 100, at % 3 != 1, "abc"[at % 3]] for at in range(60)] + [[20, 1, "d"]]
    found = round_trip([["x", "w", "label"], *rows], "--probability", "--weight", "w", "-C", 10)
    shares = found.drop(columns="prediction")
    assert list(shares) == ["proba_a", "proba_b", "proba_c", "proba_d"]
    assert (shares["proba_b"] == 0).all()
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert ("proba_" + found["prediction"]).tolist() == shares.idxmax(axis=1).tolist()


@pytest.mark.parametrize("options", [[], ["--probability"]])
def test_two_rows_with_a_large_constant(options, round_trip):
    found = round_trip("a,b,label\n1,99999,x\n2,99999,y\n", "--kernel", "poly", "--scale", "none", *options)
    assert len(found) == 2


def test_rows_sorted_by_label_in_eight_chunks_give_the_one_chunk_model(round_trip):
    x = np.random.default_rng(0).normal(size=(1000, 2)) + 5 * (np.arange(1000) >= 997)[:, None]
    table = [["a", "b", "label"], *([*row, int(at >= 997)] for at, row in enumerate(x.tolist()))]
    for chunks in 1, 8:
        assert round_trip(table, "--chunks", chunks, "--probability")["prediction"].tolist() == ["0"] * 997 + ["1"] * 3


def test_a_file_of_no_rows_gives_a_header(succeed, files, tmp_path):
    for way in "--job", "--no-job":
        succeed("predict", files / "plain", write(tmp_path / "none.csv", [HEADER]), "-o", tmp_path / "out.csv", way)
        assert (tmp_path / "out.csv").read_text() == "prediction\n"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("plain new.csv -o old.csv --proba", "train it with --probability"),
        ("plain new.csv -o old.csv --keep nobody", "--keep: there is no column 'nobody'"),
        ("plain new.csv bad.csv -o old.csv", "bad.csv, line 2, column 'age'"),
        ("plain bad.csv -o old.csv --job", "bad.csv, line 2, column 'age'"),
        ("plain old.csv -o out.csv", "are missing"),
        ("plain new.csv -o new.csv", "is one of the inputs"),
        ("plain new.csv -o plain", "is one of the inputs"),
        ("plain new.csv -o nowhere/out.csv", "its folder is missing"),
        ("plain new.csv -o out.xlsx", "written as .csv, .tsv or .parquet"),
        ("plain absent.csv -o old.csv", "there is no file at absent.csv"),
        ("plain s3://key:secret@bucket/new.csv -o old.csv", "s3://key:***@bucket/new.csv is neither"),
        ("new.csv new.csv -o old.csv", "this is not a Margrave model file"),
        ("absent new.csv -o old.csv", "there is no file absent"),
        ("short new.csv -o old.csv", "cut short"),
    ],
)
def test_a_wrong_call_is_named_and_loses_nothing(call, message, cli, files, tmp_path, monkeypatch):
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "old.csv", "prediction\nprecious\n")
    write(tmp_path / "bad.csv", [HEADER, ["old", *people(1)[0][1:]]])
    write(tmp_path / "short", (files / "plain").read_bytes()[:-9])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = cli("predict", *call.split())
    assert result.exit_code == 2
    assert message in result.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("name", ["plain", "calibrated"])
def test_evaluate_gives_scikit_learns_scores(name, succeed, files):
    report = succeed("evaluate", files / name, files / "new.csv", "--json")
    model, new = margrave.load(files / name), pd.read_csv(files / "new.csv")
    truth, guess = new["label"], model.predict(new)
    assert report["rows"] == 90
    assert report["confusion"] == metrics.confusion_matrix(truth, guess).tolist()
    assert report["metrics"]["f1"] == pytest.approx(metrics.f1_score(truth, guess, pos_label="yes"))
    assert report["metrics"]["auc"] == pytest.approx(metrics.roc_auc_score(truth, model.decision_function(new)))
    expected = pytest.approx(metrics.log_loss(truth, model.predict_proba(new))) if model.calibration else None
    assert report["metrics"].get("log_loss") == expected
    last = succeed("evaluate", files / name, files / "new.csv").stdout.splitlines()[-1]
    assert last.split() == ["yes", *map(str, report["confusion"][1])]


def test_train_scores_its_test_file_as_evaluate_does(succeed, files):
    trained = succeed("train", files / "train.csv", "--test", files / "new.csv", "--probability", "--json")
    assert trained["metrics"] == succeed("evaluate", trained["job"], files / "new.csv", "--json")["metrics"]


def test_workers_calibrate_and_predict_as_this_process_does(succeed, files, redis, tmp_path):
    call = [files / "new.csv", files / "train.csv", "--proba", "--keep", "joined", "-o"]
    succeed("predict", files / "calibrated", *call, tmp_path / "here.csv")
    with Cluster(tmp_path, MARGRAVE_BROKER_URL=redis.url) as cluster:
        [worker] = cluster.workers(1)
        job = cluster.result(cluster.start("train", files / "train.csv", "--probability", "--json"))["job"]
        cluster.result(cluster.start("predict", job, *call, tmp_path / "there.csv", "--json"))
        assert [pid for path, _, pid in cluster.attempts() if path == "predict"] == [worker.child.pid] * 2
    here, there = (pd.read_csv(tmp_path / name) for name in ("here.csv", "there.csv"))
    pd.testing.assert_frame_equal(there, here, atol=1e-6)


def test_row_and_class_weights_give_scikit_learns_predictions(round_trip):
    generator = np.random.default_rng(0)
    labels = generator.choice(3, 400, p=[0.6, 0.3, 0.1])
    x, weights = generator.normal(size=(400, 2)) + labels[:, None], 3 * generator.random(400)
    table = [["a", "b", "w", "label"], *zip(*x.T.tolist(), weights.tolist(), labels.tolist(), strict=True)]
    found = round_trip(table, "--weight", "w", "--class-weight", "balanced", "--scale", "none", "--tol", 1e-6)
    balance = dict(enumerate(weights.sum() / 3 / np.bincount(labels, weights)))
    expected = SVC(class_weight=balance, tol=1e-6).fit(x, labels, weights).predict(x)
    assert found["prediction"].astype(int).tolist() == expected.tolist()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_million_sparse_columns_need_little_memory(tmp_path):
    generator, lines = np.random.default_rng(0), []
    for row in range(5000):
        indices = [1 + row % 2, *np.unique(generator.integers(3, 10**6, 20)), 10**6]
        lines.append(f"{row % 2} " + " ".join(f"{index}:1" for index in indices))
    path = write(tmp_path / "wide", "\n".join(lines))
    # Resident pages, and not reserved ones. A child's ru_maxrss would include this process's.
    script = (
        "import sys; from margrave.cli.main import main; main(sys.argv[1:], standalone_mode=False); "
        "print(open('/proc/self/status').read(), file=sys.stderr)"
    )
    call = [sys.executable, "-c", script, "train", path, "--test", path, "--json"]
    done = subprocess.run(call, capture_output=True, text=True, check=True)
    assert int(re.search(r"VmHWM:\s*(\d+) kB", done.stderr)[1]) * 1024 < 1e9
    assert json.loads(done.stdout)["metrics"]["accuracy"] == 1


def test_an_examples_columns_can_be_kept(succeed, tmp_path):
    succeed("train", "example:digits", "-o", tmp_path / "model")
    succeed("predict", tmp_path / "model", "example:digits", "-o", tmp_path / "out.csv", "--keep", "label")
    assert pd.read_csv(tmp_path / "out.csv")["label"][:3].tolist() == [0, 1, 2]
