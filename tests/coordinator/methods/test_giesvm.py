import json
import sqlite3
import tracemalloc
from collections import defaultdict
from contextlib import closing

import numpy as np
import pytest
from scipy import sparse
from sklearn.svm import SVC

from margrave.algorithms import granules, noise
from margrave.algorithms.rows import dense
from margrave.coordinator.methods.giesvm import program
from margrave.coordinator.methods.params.giesvm import GiesvmParams
from margrave.coordinator.run import MemoryRun
from margrave.coordinator.stages.cleaning import profile
from margrave.errors import InputError
from margrave.models.bagged import BaggedSvm
from margrave.storage.values import ROW_CHOICES, Dataset, Held
from margrave.workers.chunks import of_rows
from margrave.workers.giesvm.fitting import resample
from margrave.workers.giesvm.sifting import drop_noise
from tests.support.cluster import write_rings
from tests.support.oracle import Recorder, audit, curved, dataset

forms = pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])


def fit(x, y, run=None, **params):
    return program(run or MemoryRun(0), dataset(x, y, 2), GiesvmParams(**params))


@forms
def test_entropy_weights_by_hand(form):
    x = np.array([[1.0, 1, 0, -4], [1, 0, 0, 0], [1, 0, 0, 0], [1, 0, 0, -4], [0, 1, 1, 0], [0, 1, 1, 0]])
    y = np.array([1, 1, 1, 1, 0, 0])
    counts = noise.occurrences(form(x), y, np.ones(6), 2, x.mean(axis=0))
    # The last attribute occurs where it is 0, so two rows of the second class lack it.
    assert dense(counts).tolist() == [[0, 2, 2, 0], [4, 1, 0, -2]]
    # P = 1, 1/4, 0 (taken as 1/4) and 1/2, so H = 0, 2, 2 and 1 bits.
    assert noise.entropy_weights(counts, np.array([2.0, 4]), x.mean(axis=0)) == pytest.approx([0, 0.4, 0.4, 0.2])


@forms
def test_published_noise_is_nearer_to_another_centre(form):
    x, y = curved(200, classes=3)
    weights, centres = np.array([0.5, 0.3, 0.1, 0.1, 0]), np.array([x[y == own].mean(axis=0) for own in range(3)])
    assert dense(noise.class_sums(form(x), y, np.ones(200), 3)) / np.bincount(y)[:, None] == pytest.approx(centres)
    expected = np.sqrt((weights * (x[:, None] - centres) ** 2).sum(axis=2)).argmin(axis=1) != y
    for offset in (0, 1e9):
        found = noise.far_from_centre(form(x + offset), y, form(centres + offset), np.ones(3, bool), weights)
        assert np.array_equal(found, expected)


@forms
def test_local_noise_is_nearer_to_a_heavier_classs_local_centre(form):
    x, y = curved(300, classes=3, noise=1)
    weights, costs = np.array([0.4, 0.3, 0.1, 0.1, 0.1]), np.random.default_rng(0).uniform(0.5, 2, 300)
    expected = []
    for at, row in enumerate(x):
        near = np.argsort((weights * (x - row) ** 2).sum(axis=1))[1:10]
        mass, away = np.bincount(y[near], costs[near], 3), np.full(3, np.inf)
        for own in np.unique(y[near]):
            members = near[y[near] == own]
            away[own] = weights @ (np.average(x[members], 0, costs[members]) - row) ** 2
        away[y[at]] = away[y[at]] if mass[y[at]] > mass.sum() / 4 else np.inf
        expected.append(np.any((mass > mass[y[at]] + costs[at]) & (away < away[y[at]])))
    assert 20 < sum(expected) < 150
    assert noise.far_from_local_centre(form(x), y, costs, weights, 9).tolist() == expected


def test_many_classes_of_a_million_sparse_columns_take_little_memory():
    y = np.arange(400) % 40
    chunk = of_rows(sparse.csr_array((np.ones(400), 1000 * y, np.arange(401)), shape=(400, 10**6)), y)
    tracemalloc.start()
    try:
        known = profile(MemoryRun(0), Dataset([Held(chunk)], [400], 10**6, [10.0] * 40, 1.0))
        assert drop_noise(chunk, known["profile"].arrays).facts["kept"] == 400
        assert tracemalloc.get_traced_memory()[1] < 10**8
    finally:
        tracemalloc.stop()


def test_granules_by_hand():
    x, y = np.array([[0.0], [1], [2], [4.5], [5], [5.5], [7], [8], [6.5]]), np.array([0, 0, 0, 0, 1, 0, 1, 1, 1])
    # [0, 4) is pure; [4, 8] is mixed and has six rows; of its halves, [4, 6) is mixed and small, and [6, 8] is pure.
    assert np.flatnonzero(granules.in_mixed_cells(x, y, 4)).tolist() == [3, 4, 5]
    kept = granules.near_borders(x, y, 4)
    assert (kept[:3].sum(), kept[3:6].sum(), kept[6:].sum()) == (1, 3, 1)
    for rule in (granules.in_mixed_cells, granules.near_borders):
        assert rule(np.ones((9, 2)), y, 4).all(), "equal rows cannot be parted"


@forms
def test_published_granules_are_those_of_a_plain_recursion(form):
    x, y = curved(900, features=3, classes=3)
    x[np.abs(x) < 0.3] = 0

    def kept(rows, low, high):
        middle, cells = (low + high) / 2, defaultdict(list)
        for at in rows:
            cells[tuple(x[at] >= middle)].append(at)
        for upper, own in cells.items():
            if 1 - np.bincount(y[own]).max() / len(own) > 0:
                equal = not np.ptp(x[own], axis=0).any()
                corners = np.where(upper, middle, low), np.where(upper, high, middle)
                yield from own if len(own) <= 4 or equal else kept(own, *corners)

    expected = sorted(kept(range(900), x.min(axis=0), x.max(axis=0)))
    assert 50 < len(expected) < 800
    assert np.flatnonzero(granules.in_mixed_cells(form(x), y, 4)).tolist() == expected


@pytest.mark.parametrize(("bootstrap", "drawn", "distinct"), [(True, 2010, 1 - 1 / np.e), (False, 1005, 0.5)])
def test_a_bag_has_its_size_and_misses_no_class(bootstrap, drawn, distinct):
    labels = np.append(np.zeros(2000, int), np.arange(1, 11))
    bag = resample(of_rows(np.zeros((2010, 1)), labels, np.full(2010, 0.5)), bootstrap, np.random.default_rng(0))
    assert drawn <= 2 * bag["weight"].sum() <= drawn + 10
    assert len(bag["id"]) / 2010 == pytest.approx(distinct, abs=0.03)
    assert len(np.unique(bag["label"])) == 11


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_published_bags_are_svms_of_the_kept_rows_and_vote_by_majority(kernel):
    x, y = curved(1500, features=3, noise=0.6)
    run = Recorder()
    model, _ = fit(x, y, run, as_published=True, kernel=kernel, C=10)
    choices = [own[ROW_CHOICES].arrays for name in ("nc", "gdc") for own in run.rounds[f"{name}/sift"]]
    dropped = np.concatenate([own["row_id"][~own["kept"]] for own in choices])
    assert len(dropped) == len(set(dropped)) > 750
    assert not any(np.isin(member.row_ids, dropped).any() for member in model.members)
    votes = np.array([member.predict(x) for member in model.members])
    assert len(votes) == 5
    assert np.any(votes != votes[0])
    assert np.array_equal(model.vote(model.decision(x)), votes.sum(axis=0) >= 3)


def test_without_cleaning_the_default_is_the_exact_svm():
    x, y = curved(900, classes=3)
    svm, facts = fit(x, y, noise_margin="off", bags=1)
    assert facts["converged"]
    assert audit(svm, x, y, 1.0)[0] <= 1e-3


def test_the_default_drops_flipped_labels_and_beats_the_plain_svm():
    x, truth = curved(5000, features=3, classes=3, noise=0)
    wrong = np.random.default_rng(1).random(3000) < 0.15
    y, run = np.where(wrong, (truth[:3000] + 1) % 3, truth[:3000]), Recorder()
    svm, facts = fit(x[:3000], y, run, C=100, gamma=4, bags=1)
    plain = SVC(C=100, gamma=4).fit(x[:3000], y)
    assert facts["chosen"]["noise_margin"] != "off"
    assert np.mean(svm.predict(x[3000:]) == truth[3000:]) > plain.score(x[3000:], truth[3000:]) + 0.01

    suspects = [own["chunk"].arrays for own in run.rounds["nc/sift"]]
    noisy = set(np.concatenate([own["id"][own["suspect"]] for own in suspects]))
    for choices in (own[ROW_CHOICES].arrays for path, done in run.rounds.items() if "check" in path for own in done):
        noisy -= set(choices["row_id"][choices["kept"]])
    assert len(noisy) == facts["noise_rows"] > 0.5 * wrong.sum()
    assert wrong[list(noisy)].mean() > 0.85
    assert audit(svm, x[:3000], y, np.where(np.isin(np.arange(3000), list(noisy)), 0, 100))[0] <= 1e-3


def test_the_default_bags_an_svm_that_overfits():
    x, y = curved(5000, features=6, noise=1.2)
    model, facts = fit(x, y, C=100, gamma=0.3, noise_margin="off", tol=0.1)
    assert facts["chosen"]["bags"] == len(model.members) == 9
    assert model.decision(x[:99]) == pytest.approx(
        np.mean([own.decision(x[:99]) for own in model.members], 0), abs=0.01
    )


def test_members_that_do_not_fit_together_are_refused():
    two, three = (fit(*curved(90, classes=classes), bags=3)[0].members for classes in (2, 3))
    for members in ([], [two[0], three[0]]):
        with pytest.raises(InputError, match="damaged"):
            BaggedSvm.from_arrays(BaggedSvm(members, True).to_arrays())


def test_sql_has_every_rows_fate_and_every_support_set(cli, home, tmp_path):
    result = cli("train", write_rings(tmp_path / "rings.csv", 900), "--method", "giesvm", "--as-published", "--json")
    with closing(sqlite3.connect(home / "ledger.db")) as ledger:
        fates = ledger.execute("SELECT path, count(*), sum(kept) FROM row_choices GROUP BY path ORDER BY path")
        (_, cleaned, kept), (_, rows, clean) = fates.fetchall()
        [supports] = ledger.execute("SELECT count(DISTINCT position), count(DISTINCT row_id) FROM support_sets")
        [total] = ledger.execute("SELECT sum(weight) FROM feature_weights").fetchone()
    assert rows == 900 > clean == cleaned > kept >= supports[1]
    assert supports == (5, json.loads(result.stdout)["support_vectors"])
    assert total == pytest.approx(1)


@pytest.mark.parametrize(
    "wrong", [{"noise_margin": -1}, {"noise_margin": 1, "as_published": True}, {"bags": 0}, {"granule_rows": 1}]
)
def test_wrong_parameters_are_named(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        GiesvmParams(**wrong)
