"""What every method promises, by default and as published."""

import json
from dataclasses import fields, replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.svm import SVC

from margrave.algorithms.threads import use_threads
from margrave.coordinator.methods import METHODS
from margrave.coordinator.run import MemoryRun
from margrave.coordinator.stages.calibration import fit_calibrated
from margrave.errors import InputError
from margrave.models.predictors import answer, kind_of, restore_predictor
from margrave.settings import Settings
from margrave.storage.site import Site
from tests.support.cluster import Cluster, write_rings
from tests.support.cutting import CutRun
from tests.support.oracle import audit, curved, dataset
from tests.support.toy_jobs import add_job, running

SMALL = {"tune_fits": 6, "bacteria": 2, "chemotaxis_steps": 1, "reproductions": 1, "dispersals": 1}
SMALL |= {"trees": 12, "forests": 2, "max_layers": 2, "scan_pieces": 1}


class Way:
    """A method with small loops."""

    def __init__(self, name, published):
        self.name, self.published, self.method = name, published, METHODS[name]
        known = {field.name: field for field in fields(self.method.params)}
        self.values = {own: value for own, value in SMALL.items() if own in known}
        self.options = ["--method", name, *["--as-published"] * published]
        self.options += [text for own, value in self.values.items() for text in (known[own].metadata["flag"], value)]
        self.params = self.method.params(**self.values, **{"as_published": True} if published else {})

    def __repr__(self):
        return self.name + "-published" * self.published

    def fit(self, data, run=None, **params):
        return self.method.program(run or MemoryRun(0), data, replace(self.params, **params))


WAYS = [Way(name, False) for name in METHODS]
WAYS += [Way(name, True) for name, method in METHODS.items() if hasattr(method.params, "as_published")]
every_way = pytest.mark.parametrize("way", WAYS, ids=repr)
every_svm = pytest.mark.parametrize("way", [way for way in WAYS if hasattr(way.params, "kernel")], ids=repr)
EXACT = {
    "svm": {},
    "cascade": {},
    "cascade-published": {},
    "hsvm-knn": {"xi": 0},
    "giesvm": {"noise_margin": "off", "bags": 1},
    "rbfo-psvm": {"tune": False, "select_features": False},
}
"""The ways that end at the plain SVM's optimum, once they have nothing to choose."""
every_exact = pytest.mark.parametrize(
    ("way", "fixed"), [(way, EXACT[repr(way)]) for way in WAYS if repr(way) in EXACT], ids=EXACT
)


def table(rows=600, classes=3):
    """With some wrong labels, so that the stages that drop rows have work."""
    x, y = curved(rows, features=3, classes=classes, noise=0.1)
    y[::17] = (y[::17] + 1) % classes
    return x, y


def content(predictor):
    return {name: array.tobytes() for name, array in predictor.to_arrays().items()}


def classes_for(predictor, x):
    """As the model file would give them."""
    return answer(restore_predictor(kind_of(predictor), predictor.to_arrays()), None, x)["class"]


class Crash(BaseException):
    pass


@every_way
def test_a_crash_after_every_round_and_any_number_of_threads_give_one_model(way):
    data, finished = dataset(*table(), chunks=2), set()
    with use_threads(1):
        expected, facts = way.fit(data)
    with use_threads(5):
        assert content(way.fit(data)[0]) == content(expected)

    def one_more_round(run):
        fresh = []

        class Crashing(type(run)):
            def map(self, name, *arguments, **shared):
                if self.path + name not in finished:
                    if fresh:
                        raise Crash
                    fresh.append(name)
                    finished.add(self.path + name)
                return super().map(name, *arguments, **shared)

        run.__class__ = Crashing
        chunks = [run.keep(f"chunk-{at}", chunk.arrays) for at, chunk in enumerate(data.chunks)]
        try:
            return way.fit(replace(data, chunks=chunks), run)
        except Crash:
            return None

    with Site(Settings.from_environment()) as site:
        job_id, result = add_job(site), None
        while result is None:
            with running(site, job_id) as run:
                result = one_more_round(run)
    assert len(finished) > 2
    assert (content(result[0]), result[1]) == (content(expected), facts)


@every_way
def test_a_cut_after_any_round_gives_a_usable_model(way):
    x, y = table(450)
    data, whole = dataset(x, y, chunks=2), CutRun(0, np.inf)
    uncut = np.mean(classes_for(way.fit(data, whole)[0], x) == y)
    for after in range(len(whole.paths)):
        run = CutRun(0, after)
        predictor, facts = way.fit(data, run)
        assert np.mean(classes_for(predictor, x) == y) > min(uncut - 0.15, 0.7), run.paths
        json.dumps(facts, allow_nan=False)


def test_workers_give_the_models_of_one_process(cli, redis, tmp_path, monkeypatch):
    path = write_rings(tmp_path / "rings.csv", 500)

    def train(way, name):
        result = cli("train", path, "--chunks", 2, *way.options, "-o", tmp_path / name, "--json")
        assert result.exit_code == 0, result.stderr
        return (tmp_path / name).read_bytes()

    alone = {way: train(way, "alone") for way in WAYS}
    monkeypatch.setenv("MARGRAVE_BROKER_URL", redis.url)
    with Cluster(tmp_path) as cluster:
        cluster.workers(2)
        assert [way for way in WAYS if train(way, "shared") != alone[way]] == []
        assert len({pid for *_, pid in cluster.attempts()}) == 2


@every_way
def test_rare_absent_and_weightless_classes_keep_their_columns(way):
    x, y = table(120)
    y = np.array([0, 2, 5])[y]
    y[7], y[20:30] = 1, 3
    weights = np.where(y == 3, 0.0, 1 + np.arange(len(y)) % 2)
    data = dataset(x, y, 2, weights)
    predictor, calibration, _ = fit_calibrated(MemoryRun(0), data, way.method.program, way.params, True)
    found = answer(predictor, calibration, x)
    assert found["probabilities"].shape == (120, 6)
    assert found["probabilities"].sum(axis=1) == pytest.approx(1)
    assert not found["probabilities"][:, [3, 4]].any()
    assert np.array_equal(found["class"], found["probabilities"].argmax(axis=1))
    assert not np.isin(classes_for(predictor, x), [3, 4]).any()


@every_way
def test_rows_of_weight_zero_have_no_say(way):
    x, y = table(200)
    weights = (np.arange(200) % 4 > 0).astype(float)
    others = np.where(weights > 0, y, (y + 1) % 3)
    first, second = (classes_for(way.fit(dataset(x, own, 2, weights))[0], x) for own in (y, others))
    assert np.array_equal(first, second)


@every_way
def test_three_positives_in_sorted_chunks(way):
    x, y = np.random.default_rng(0).normal(size=(1000, 3)), (np.arange(1000) >= 997).astype(int)
    x[y == 1] += 6
    guesses = classes_for(way.fit(dataset(x, y, 8))[0], x)
    assert np.mean(guesses == y) >= 0.99
    assert way.published or guesses[-3:].all()


@every_way
@pytest.mark.parametrize("x", [[[1.0, 99999], [2, 99999]], [[3.0, 3], [3, 3]]], ids=["different", "equal"])
def test_two_rows(way, x):
    x, poly = np.array(x), {"kernel": "poly"} if hasattr(way.params, "kernel") else {}
    assert classes_for(way.fit(dataset(x, np.arange(2)), **poly)[0], x).shape == (2,)


@every_way
def test_a_constant_column_and_a_large_offset_change_little(way):
    x, y = table(300, classes=2)
    near, gamma = np.column_stack([x, np.zeros(300)]), {"gamma": 0.5} if hasattr(way.params, "gamma") else {}
    plain, far = (
        np.mean(classes_for(way.fit(dataset(own, y), **gamma)[0], own) == y)
        for own in (near, near + np.array([0, 1.7e9, 0, 5]))
    )
    # The published cosine distance depends on the origin.
    assert far == pytest.approx(plain, abs=0.15 if repr(way) == "hsvm-knn-published" else 0.03)
    assert way.published or far > 0.85


@every_exact
def test_sorted_rows_with_weights_and_an_offset_give_scikit_learns_decisions(way, fixed):
    x, y = table(300)
    y[:3] = 3
    x, y = x[np.argsort(y)], np.sort(y)
    weights, far = np.random.default_rng(0).uniform(0.2, 3, 300), x + np.array([0, 1.7e9, 0])
    balance = dict(enumerate(weights.sum() / 4 / np.bincount(y, weights)))
    peer = SVC(gamma=0.5, class_weight=balance, decision_function_shape="ovo", tol=1e-6).fit(x, y, weights)
    svm, facts = way.fit(dataset(far, y, 8, weights), gamma=0.5, class_weight="balanced", **fixed)
    assert facts["converged"]
    assert svm.decision(far) == pytest.approx(peer.decision_function(x), abs=5e-3)


@every_exact
def test_a_huge_cost_on_overlapping_rows_is_solved(way, fixed):
    x, y = curved(300, noise=2)
    svm, facts = way.fit(dataset(x, y), C=1e5, **fixed)
    assert facts["converged"]
    assert audit(svm, x, y, 1e5)[0] <= 1e-3


@every_svm
def test_a_million_sparse_columns(way):
    rng, y = np.random.default_rng(0), np.arange(420) % 2
    columns = np.column_stack([y, rng.integers(2, 9, 420), rng.integers(9, 10**6, 420)])
    x = sparse.csr_array((np.ones(columns.size), columns.ravel(), 3 * np.arange(421)), shape=(420, 10**6))
    data = replace(dataset(x[:, :1], y), features=10**6)
    data.chunks[0].arrays.update(x_data=x.data, x_indices=x.indices, x_indptr=x.indptr, x_shape=np.array(x.shape))
    assert np.mean(classes_for(way.fit(data, gamma=0.3)[0], x) == y) > (0.45 if way.published else 0.95)


@every_svm
def test_a_small_step_budget_ends_unconverged(way):
    _, facts = way.fit(dataset(*curved(300, noise=2)), C=1e5, max_iter=3)
    assert not facts["converged"]


@pytest.mark.parametrize("name", METHODS)
def test_no_parameter_takes_text_or_a_negative_number(name):
    for field in fields(kind := METHODS[name].params):
        for wrong in ["no", float("nan"), *[-2] * (field.name != "coef0")]:
            with pytest.raises(InputError, match=field.name):
                kind(**{field.name: wrong})


@pytest.mark.parametrize(
    ("options", "warned"),
    [
        ("--tune-fits 4 --relief-rows 50 --features-kept 1", ["--tune-fits"]),
        (
            "--method rbfo-psvm --no-tune --no-select-features --kcs-marks 2 --relief-rows 9",
            ["--relief-rows", "--kcs-marks"],
        ),
        ("--method giesvm --as-published --noise-neighbours 5 --bags 1", ["--noise-neighbours"]),
        ("--method deep-forest --trees 2 --nrs-share 0.5 --scan-pieces 1", ["--nrs-share"]),
    ],
)
def test_an_option_without_effect_is_warned_of(cli, tmp_path, options, warned):
    result = cli("train", write_rings(tmp_path / "rings.csv", 60), *options.split())
    assert result.exit_code == 0, result.stderr
    assert [line.split()[1] for line in result.stderr.splitlines() if "has no effect" in line] == warned
    assert "tune/" not in result.stderr
