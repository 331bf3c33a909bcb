"""KCS on paper, and RBFO-PSVM from end to end."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import sparse
from sklearn.svm import SVC

from margrave.algorithms.threads import use_threads
from margrave.coordinator.methods.params.rbfo_psvm import RbfoPsvmParams
from margrave.coordinator.methods.rbfo_psvm import program
from margrave.coordinator.run import MemoryRun
from margrave.errors import InputError
from margrave.models.predictors import answer
from margrave.storage.values import ROW_CHOICES, SWARM
from margrave.workers.candidates import find_centres, keep_candidates
from margrave.workers.chunks import of_rows, take
from tests.support.cutting import CutRun
from tests.support.oracle import Recorder, curved, dataset

SMALL = {"tune_fits": 12, "bacteria": 2, "reproductions": 2}


def train(x, y, chunks=1, weights=None, run=None, **params):
    return program(run or MemoryRun(0), dataset(x, y, chunks, weights), RbfoPsvmParams(**SMALL | params))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize(("every", "expected"), [(True, [0, 2, 3, 4, 5, 8, 9]), (False, [0, 2, 4, 5, 9])])
def test_kcs_on_ten_rows(form, every, expected):
    # 0 and 4 are support vectors, and 3 was one once. 1 is near 0 but has three marks; 2 has only two.
    # No fit saw the rest: 5 is near 0, 6 is near the other class's centre, 7 is far, 8 is near 3, 9 has no centre.
    x = form(np.array([[0], [0.1], [0.2], [9], [3], [-1], [3.1], [5], [9.5], [50]]))
    chunk = of_rows(x, np.array([0, 0, 0, 0, 1, 0, 0, 1, 0, 2]))
    evidence = {"support": np.array([4, 0, 0, 1, 2]), "idle": np.array([0, 3, 2, 3, 2])}
    centres = find_centres(take(chunk, slice(5)), evidence, marks=3, radius=1.0, every=every).parts["centres"]
    done = keep_candidates(chunk, centres, 1.0)
    assert done.parts["chunk"]["id"].tolist() == expected == np.flatnonzero(done.parts[ROW_CHOICES]["kept"]).tolist()


def test_the_radius_is_that_which_gives_most_centres_a_neighbour():
    chunk = of_rows(np.array([[0], [1], [3], [6], [10], [15], [0.5]]), np.array([0, 0, 0, 0, 0, 0, 1]))
    evidence = {"support": np.ones(7), "idle": np.zeros(7)}
    assert find_centres(chunk, evidence, 3, None, True).facts["radius"] == approx(4)  # of 1, 1, 2, 3, 4, 5


def test_the_default_ends_at_the_optimum_for_what_it_chose():
    x, y = curved(1600, 12, 3, noise=0.1)
    run = Recorder()
    model, facts = train(x[:800], y[:800], 3, run=run)
    assert model.columns.tolist() == [0, 1, 2]
    assert facts["converged"]
    assert sum(own.facts["rows"] for own in run.rounds["kcs/keep"]) < 700
    exact = SVC(C=facts["chosen"].get("C", 1), gamma=model.inner.kernel.gamma).fit(x[:800, :3], y[:800])
    predicted = answer(model, None, x[800:])["class"]
    assert np.mean(predicted == exact.predict(x[800:, :3])) > 0.995
    assert np.mean(predicted == y[800:]) > SVC().fit(x[:800], y[:800]).score(x[800:], y[800:]) + 0.1


def test_as_published_fits_once_a_generation_within_the_papers_range():
    (x, y), run = curved(400, 8), Recorder()
    model, _ = train(x, y, run=run, as_published=True, bacteria=4)
    merges = [path for path in run.rounds if path.startswith("tune") and path.endswith("merge")]
    assert merges == [f"tune/dispersal-{a}/generation-{b}/merge" for a in (1, 2) for b in (1, 2)]
    tables = [run.load(run.rounds[path][0][SWARM]) for path in merges]
    settings = np.array([[table["c"], table["gamma"]] for table in tables])
    assert settings.shape == (4, 2, 4)
    assert 2**-8 <= settings.min() < settings.max() <= 20
    assert model.inner.kernel.gamma == settings[:, 1].flat[np.argmax([table["fitness"] for table in tables])]
    assert len(model.columns) == 6
    assert set(model.inner.row_ids) <= set(run.load(run.rounds["kcs/keep"][0]["chunk"])["id"])


def awkward():
    x, y = curved(120, 4)
    rare, first = np.where(np.arange(120) == 5, 3, y), np.arange(120) < 60
    yield "two rows", np.array([[0.0, 1], [1, 0]]), np.array([0, 1]), None
    yield "one feature", x[:, :1].copy(), y, None
    yield "constant", np.ones((120, 3)), y, None
    yield "a class of one row, and an absent one", x, rare, None
    yield "a class of weight 0", x, np.where(first, 2, y), 1.0 * ~first
    yield "three positives, sorted", x, (np.arange(120) < 3).astype(int), None
    yield "sparse", sparse.csr_array(np.where(x > 0, x, 0)), y, None
    yield "large offsets", x + 1e9, y, None


@pytest.mark.parametrize("as_published", [False, True])
@pytest.mark.parametrize(("x", "y", "weights"), [pytest.param(*case, id=name) for name, *case in awkward()])
def test_awkward_tables(x, y, weights, as_published):
    model, _ = train(x, y, min(4, len(y)), weights, as_published=as_published)
    counted = np.ones(len(y), bool) if weights is None else weights > 0
    predicted = answer(model, None, x)["class"][counted]
    assert model.classes == y.max() + 1
    assert np.mean(predicted == y[counted]) >= np.bincount(y[counted]).max() / counted.sum() - 0.02


@pytest.mark.parametrize("as_published", [False, True])
def test_threads_change_nothing_and_any_cut_leaves_a_model(as_published):
    (x, y), run = curved(200, 4, noise=0.1), CutRun(0, 10**6)
    model, _ = train(x, y, 2, run=run, as_published=as_published)
    with use_threads(1):
        assert np.array_equal(train(x, y, 2, as_published=as_published)[0].decision(x), model.decision(x))
    for after in range(0, len(run.paths), 5):
        cut, _ = train(x, y, 2, run=CutRun(0, after), as_published=as_published)
        assert np.mean(answer(cut, None, x)["class"] == y) > 0.7


@pytest.mark.parametrize(
    "wrong",
    [{"tune_fits": 0}, {"features_kept": 0}, {"relief_penalty": -1}, {"kcs_radius": np.nan}, {"bacteria": 1}],
    ids=str,
)
def test_wrong_options_are_named(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        RbfoPsvmParams(**wrong)


def test_a_job_keeps_its_choices_in_sql_and_calibrates_with_them(cli, home, tmp_path):
    x, y = curved(300, 10, noise=0.1)
    table, model = tmp_path / "table.csv", tmp_path / "model.safetensors"
    pd.DataFrame(x).add_prefix("x").assign(label=y).to_csv(table, index=False)
    done = cli("train", table, "--method", "rbfo-psvm", "--tune-fits", 12, "--probability", "-o", model, "--json")
    assert done.exit_code == 0, done.stderr
    with closing(sqlite3.connect(home / "ledger.db")) as ledger:
        counts = [
            ledger.execute(f"SELECT COUNT(*) FROM {view}").fetchone()[0]
            for view in (
                "swarms",
                "feature_weights WHERE path = 'features/choose'",
                "row_choices WHERE path = 'kcs/keep'",
            )
        ]
    assert counts == [12, 10, 300]
    assert json.loads(cli("evaluate", model, table, "--json").stdout)["metrics"]["auc"] > 0.97
