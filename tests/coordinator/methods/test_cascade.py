from itertools import pairwise

import numpy as np
import pytest
from scipy import sparse
from sklearn.svm import SVC

from margrave.coordinator.methods.cascade import program
from margrave.coordinator.methods.params.cascade import CascadeParams
from margrave.coordinator.methods.params.svm import SvmParams
from margrave.coordinator.run import MemoryRun
from margrave.coordinator.stages.cross_fusion import cross_fuse
from margrave.errors import InputError
from margrave.storage.values import ROW_CHOICES, SUPPORT
from tests.support.oracle import Recorder, audit, curved, dataset, reference_objectives


def assert_optimal(svm, facts, x, y, weights=None, **params):
    reference = SVC(**params, tol=1e-5, decision_function_shape="ovo").fit(x, y, sample_weight=weights)
    costs = reference.C * reference.class_weight_[y] * (1 if weights is None else weights)
    gap, objectives = audit(svm, x, y, costs)
    assert facts["converged"]
    assert gap <= 1e-3
    assert facts["kkt_gap"] == pytest.approx(gap, abs=1.5e-4)
    assert objectives == pytest.approx(reference_objectives(reference, svm.kernel), rel=1e-4)
    expected = reference.decision_function(x).reshape(len(y), -1) * (-1 if svm.classes == 2 else 1)
    assert svm.decision(x) == pytest.approx(expected, abs=0.02)


def ids(result, part=SUPPORT):
    return set(result[part].arrays["row_id" if part in (SUPPORT, ROW_CHOICES) else "id"].tolist())


@pytest.mark.parametrize("published", [False, True])
@pytest.mark.parametrize(
    ("classes", "params"),
    [
        (2, {"C": 10}),
        (2, {"C": 1e-3}),
        (2, {"kernel": "linear"}),
        (3, {"kernel": "poly", "coef0": 1}),
        (4, {"C": 3, "gamma": 0.5}),
    ],
)
def test_it_reaches_scikit_learns_optimum(classes, params, published):
    x, y = curved(700, classes=classes)
    x, y, weights = x[np.argsort(y)], np.sort(y), np.random.default_rng(1).uniform(0.5, 2, len(y))
    settings = CascadeParams(**params, as_published=published, leaves=5)
    assert_optimal(*program(MemoryRun(0), dataset(x, y, 3, weights), settings), x, y, weights, **params)


def test_sparse_rows_and_balanced_classes():
    x, y = curved(500, features=80, classes=3)
    x, y = sparse.csr_array(np.where(np.abs(x) > 1.3, x, 0)), y // 2
    svm, facts = program(MemoryRun(0), dataset(x, y), CascadeParams(class_weight="balanced"))
    assert_optimal(svm, facts, x.toarray(), y, class_weight="balanced")


def test_the_published_tree_joins_support_sets_in_pairs():
    x, y = curved(800)
    y[y.argsort()[400:600]] = 0
    run = Recorder()
    program(run, dataset(x[np.argsort(y)], np.sort(y), 8), CascadeParams(C=10, as_published=True))
    for leaf in run.rounds["deal/join"]:
        assert leaf["chunk"].arrays["label"].mean() == pytest.approx(0.25, abs=0.02)
    layers = [run.rounds[f"pass-1/{name}"] for name in ("leaves", "layer-1", "layer-2", "layer-3")]
    assert [len(layer) for layer in layers] == [8, 4, 2, 1]
    for below, above in pairwise(layers):
        for at, merged in enumerate(above):
            offered = ids(below[2 * at]) | ids(below[2 * at + 1])
            assert ids(merged) <= offered
            assert merged.facts["rows"] == len(offered)
    first_top, violators = ids(layers[-1][0]), [own for own in run.rounds["pass-2/check"] if own.facts["violators"]]
    for leaf, check in zip(run.rounds["pass-2/leaves"], violators, strict=True):
        assert leaf.facts["rows"] == len(first_top | ids(check, ROW_CHOICES))


def test_cross_fusion_gives_each_block_the_other_halfs_support_vectors():
    x, y = curved(800)
    run = Recorder()
    svm, facts = cross_fuse(run, dataset(x, y, 2), SvmParams(C=5), passes=20)
    blocks, first = [ids(own, "chunk") for own in run.rounds["deal/join"]], run.rounds["pass-1/leaves"]
    for at, leaf in enumerate(run.rounds["pass-2/leaves"]):
        others = first[2:] if at < 2 else first[:2]
        assert leaf.facts["rows"] == len(blocks[at] | ids(others[0]) | ids(others[1]))
    before, after = run.rounds["pass-1/layer-1"], run.rounds["pass-2/layer-1"]
    changed = [len(ids(old) ^ ids(new)) for old, new in zip(before, after, strict=True)]
    assert run.rounds["pass-2/compare"][0].facts["changed"] == changed
    assert 2 < facts["passes"] < 20
    assert facts["converged"]
    assert np.mean(svm.predict(x) == SVC(C=5).fit(x, y).predict(x)) > 0.995
    assert cross_fuse(MemoryRun(0), dataset(x, y, 2), SvmParams(C=5), settled=max(changed) + 1)[1]["passes"] == 2


def test_taking_back_repairs_a_bad_choice_of_rows():
    x, y = curved(600, classes=3)
    x, y = x[np.argsort(y)], np.sort(y)
    whole, params, run = dataset(x, y, 4), SvmParams(C=5, gamma=0.3), Recorder()
    kept = dataset(x[:150], y[:150])  # all of one class
    kept = type(whole)(kept.chunks, kept.chunk_rows, whole.features, whole.class_weights, whole.variance)
    svm, facts = cross_fuse(run, kept, params, whole=whole)
    assert_optimal(svm, facts, x, y, C=5, gamma=0.3)
    listed = [ids(own, ROW_CHOICES) for path, done in run.rounds.items() if path.endswith("check") for own in done]
    assert sum(map(len, listed)) == facts["taken_back"]
    assert set(svm.row_ids[svm.row_ids >= 150].tolist()) <= set().union(*listed)


@pytest.mark.parametrize("x", [np.ones((200, 2)), curved(200)[0].round()], ids=["equal", "different"])
def test_published_passes_end_where_no_row_is_free(x):
    y = (np.arange(200) % 5 < 2).astype(int)
    svm, facts = program(MemoryRun(0), dataset(x, y), CascadeParams(C=1e-3, gamma=0.1, as_published=True))
    assert facts["converged"]
    assert facts["passes"] < 8
    assert 0 < svm.steps[0] < 1000
    assert svm.decision(x)[:, 0] == pytest.approx(-SVC(C=1e-3, gamma=0.1).fit(x, y).decision_function(x), abs=2e-3)


@pytest.mark.parametrize("wrong", [{"leaves": 0}, {"fan_in": 1}, {"leaves": 2.5}])
def test_wrong_parameters_are_named(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        CascadeParams(**wrong)


@pytest.mark.parametrize("chunks", [1, 2])
def test_many_small_classes_need_no_tree(chunks):
    x, y = curved(360, classes=12)
    run = Recorder()
    assert_optimal(*program(run, dataset(x, y, chunks), CascadeParams()), x, y)
    assert ("pass-1/leaves" in run.rounds) == (chunks > 1)
