from itertools import combinations

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from benchmarks.poker import deal_hands, rank_hands
from margrave.algorithms.nearest import nearest
from margrave.algorithms.trials import compare
from margrave.coordinator.methods.hsvm_knn import program
from margrave.coordinator.methods.params.hsvm_knn import HsvmKnnParams
from margrave.coordinator.run import MemoryRun
from margrave.errors import InputError
from margrave.models.svm import Svm
from margrave.models.svm_knn import SvmKnn
from tests.support.oracle import audit, curved, dataset


def fit(x, y, **params):
    return program(MemoryRun(0), dataset(x, y), HsvmKnnParams(**params))


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("forms", [(np.asarray,) * 2, (sparse.csr_array,) * 2, (np.asarray, sparse.csr_array)])
def test_nearest_is_scipys_order(metric, forms):
    rng = np.random.default_rng(0)
    x, z, factors = rng.normal(size=(250, 6)), rng.normal(size=(1700, 6)), rng.uniform(0.1, 1, 1700)
    expected = np.argsort(cdist(x, z, metric) * factors, axis=1)[:, :7]
    assert np.array_equal(nearest(forms[0](x), forms[1](z), factors, 7, metric == "cosine"), expected)


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_nearest_among_a_billion_sparse_columns(metric):
    rng = np.random.default_rng(0)
    x, z = (rng.normal(size=(rows, 12)) * (rng.random((rows, 12)) < 0.7) for rows in (40, 90))
    z[:, [0, 5, 11]], factors = 0, rng.uniform(0.1, 1, 90)
    wide = [
        sparse.csr_array((own[at], (at[0], at[1] * 10**8)), (len(own), 2 * 10**9))
        for own in (x, z)
        for at in [own.nonzero()]
    ]
    expected = np.argsort(cdist(x, z, metric) * factors, axis=1)[:, :5]
    assert np.array_equal(nearest(*wide, factors, 5, metric == "cosine"), expected)


def test_nearest_by_hand():
    z, query = np.array([[1.0, 0], [1, 1], [0, 0], [1, 0]]), np.array([[3.0, 1]])
    # 1 - cos is 0.051, 0.106, 1 and 0.051.
    assert nearest(query, z, np.ones(4), 9, True).tolist() == [[0, 3, 1, 2]]
    assert nearest(query, z, np.array([0.9, 0.1, 0.9, 0.9]), 1, True).tolist() == [[1]]
    assert nearest(query + 1e9, z + 1e9, np.ones(4), 4, False).tolist() == [[1, 0, 3, 2]]


def test_the_published_rule_is_the_papers_row_by_row():
    x, y = curved(400, classes=5)
    y = np.array([0, 0, 0, 1, 2])[y]
    model, _ = fit(x, y, C=5, as_published=True)
    svm, rows = model.svm, curved(150, seed=1)[0]
    plain, coef, wins = svm.decision(rows), svm.coef.as_csr().toarray(), np.zeros((150, 3), int)
    for pair, (first, second) in enumerate(combinations(range(3), 2)):
        voters = svm.row_ids[coef[:, pair] != 0]
        for at, row in enumerate(rows):
            winner = first if plain[at, pair] > 0 else second
            if abs(plain[at, pair]) < 0.6:
                distances = cdist([row], x[voters], "cosine")[0] * np.array([0.6, 0.2, 0.2])[y[voters]]
                winner = np.bincount(y[voters[np.argsort(distances)[:5]]]).argmax()
            wins[at, winner] += 1
    assert np.array_equal(model.vote(model.decision(rows)), wins.argmax(axis=1))
    assert np.any(wins.argmax(axis=1) != svm.predict(rows))


def test_the_default_lets_neighbours_mend_a_stiff_svm_and_still_fits_all_rows():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (3000, 2))
    y = (x[:, 1] > 0.3 * np.sin(12 * x[:, 0])).astype(int)
    model, facts = fit(x[:2000], y[:2000])
    assert facts["chosen"]["xi"] == model.xi > 0
    assert (
        np.mean(model.vote(model.decision(x[2000:])) == y[2000:])
        > np.mean(model.svm.predict(x[2000:]) == y[2000:]) + 0.03
    )
    assert facts["converged"]
    assert audit(model.svm, x[:2000], y[:2000], 1.0)[0] <= 1e-3


def test_the_default_leaves_a_good_svm_alone():
    model, facts = fit(*curved(1500, features=12))
    assert isinstance(model, Svm)
    assert "decides alone" in facts["choices"][0]


def test_a_comparison_by_hand():
    labels = np.repeat([0, 1], [60, 40])
    guess, plain = labels.copy(), labels.copy()
    guess[:2], plain[-6:] = 1, 0
    # Eight rows differ, each by 1/100; the mean takes 100 * 0.04^2 from their squares, and one is added.
    expected = {"score": 0.98, "gain": 0.04, "error": (8 - 0.16 + 1) ** 0.5 / 100, "recall_gain": (6 / 40 - 2 / 60) / 2}
    assert compare(guess, plain, labels, np.full(100, 3.0)) == pytest.approx(expected)


@pytest.mark.parametrize(
    "damage", [{"rule": np.array([0.6, 0, 1])}, {"rule": np.array([np.nan, 5, 1])}, {"factors": np.ones(3)}]
)
def test_damaged_arrays_are_refused(damage):
    model, _ = fit(*curved(60), xi=0.5)
    with pytest.raises(InputError, match="damaged"):
        SvmKnn.from_arrays(model.to_arrays() | damage)


def test_the_poker_labeller_counts_hands_as_the_textbooks_do():
    ranks = np.array(list(combinations(range(1, 14), 5)))
    plain, suited = (
        np.stack([np.tile(suits, (len(ranks), 1)), ranks], 2).reshape(-1, 10) for suits in ([1, 1, 1, 1, 2], [3] * 5)
    )
    assert np.bincount(rank_hands(plain)).tolist() == [1277, 0, 0, 0, 10]
    assert np.bincount(rank_hands(suited)).tolist() == [0] * 5 + [1277, 0, 0, 9, 1]
    textbook = np.array([1302540, 1098240, 123552, 54912, 10200, 5108, 3744, 624]) / 2598960
    counts = np.bincount(rank_hands(deal_hands(100_000)))[:8]
    assert np.all(np.abs(counts - 1e5 * textbook) < 4 * np.sqrt(1e5 * textbook))
