import json
import math

import numpy as np
import pytest
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score

from margrave.coordinator.methods.deep_forest import program
from margrave.coordinator.methods.params.deep_forest import DeepForestParams
from margrave.coordinator.run import MemoryRun
from margrave.errors import InputError
from margrave.storage.values import CLASS_VECTORS, FEATURE_WEIGHTS, Dataset, Held
from margrave.workers.chunks import of_rows
from margrave.workers.forest import tables
from tests.support.cluster import Cluster, write_rings
from tests.support.oracle import Recorder, curved, dataset


def fit(x, y, chunks=1, run=None, **params):
    return program(run or MemoryRun(0), dataset(x, y, chunks), DeepForestParams(**{"trees": 30} | params))


def accuracy(model, x, y):
    return np.mean(model.probabilities(x).argmax(axis=1) == y)


def content(model):
    return {name: array.tobytes() for name, array in model.to_arrays().items()}


def test_it_is_no_worse_than_a_random_forest_and_knows_its_score():
    x, y = curved(8000, features=8, classes=4)
    run = Recorder()
    model, facts = fit(x[:2000], y[:2000], run=run)
    forest = RandomForestClassifier(50, random_state=0).fit(x[:2000], y[:2000])
    assert accuracy(model, x[2000:], y[2000:]) > forest.score(x[2000:], y[2000:])
    assert facts["score"] == pytest.approx(accuracy(model, x[2000:], y[2000:]), abs=0.04)
    assert facts["layers"] == len(model.layers) > 1
    for layer, score in enumerate(facts["layer_scores"], 1):
        vectors = [task[CLASS_VECTORS].arrays for task in run.rounds[f"layer-{layer}/vectors"]]
        guesses = sum(own["shares"][:, 0].astype(int) for own in vectors).argmax(axis=1)
        assert score == pytest.approx(np.mean(guesses == y[vectors[0]["row_id"]]))


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.normal(size=(4000, 8)),
        lambda rng: rng.normal(size=(4000, 40)),
        lambda rng: rng.normal(size=(4000, 1)),
        lambda rng: rng.integers(0, 2, (4000, 10)) * 1.0,
    ],
    ids=["narrow", "wide", "one column", "equal rows"],
)
def test_on_random_labels_every_layer_scores_at_chance(draw):
    rng = np.random.default_rng(0)
    scores = fit(draw(rng), rng.integers(0, 2, 4000))[1]["layer_scores"]
    assert len(scores) > 1
    assert max(scores) < 0.53


def test_fs_nrs_is_on_where_it_pays_and_off_where_it_does_not():
    x, y = curved(2500, features=200)
    run = Recorder()
    chosen, every = (fit(x[:900], y[:900], **own)[0] for own in ({"run": run}, {"fs_nrs": "off"}))
    kept = run.rounds["fs-nrs/select"][0][FEATURE_WEIGHTS].arrays["kept"]
    assert kept[:2].all()
    assert kept.sum() <= 50
    assert accuracy(chosen, x[900:], y[900:]) > accuracy(every, x[900:], y[900:]) - 0.02

    _, facts = fit(x[:900, :40], (x[:900, :40].sum(axis=1) > 0).astype(int))
    assert facts["choices"][0].startswith("FS-NRS keeps all features")


def test_the_published_stages():
    x, y = curved(600, features=24, classes=3)
    x[:, 23], run, strict = x[:, 0], Recorder(), {"nrs_share": 0.5, "nrs_redundancy": 2}
    model, facts = fit(x, y, run=run, as_published=True, scan_repeats=2, scan_pieces=3, scan_width=5, **strict)
    kept = set(run.rounds["fs-nrs/select"][0]["inputs"].arrays["columns"])
    assert len(kept) < 12
    assert kept & {0, 23} == {0}

    [plan] = run.rounds["s-rsee/plan"]
    sets = [plan[str(number)].arrays["columns"] for number in range(12)]
    assert all(len(own) == min(5, len(kept)) and set(own) <= kept for own in sets[:3] + sets[6:9])
    assert np.concatenate(sets[3:6]).tolist() == sorted(kept)
    assert plan["inputs"].arrays["columns"].tolist() == list(range(24, 24 + 2 * 2 * 3 * 3))

    parts, weights = run.rounds["layer-1/grow"], run.rounds["layer-1/ffm-ii"][0][FEATURE_WEIGHTS].arrays
    shares = [part.facts["accuracy"] for part in parts]
    index = np.average([part["importances"].arrays["weight"] for part in parts], axis=0, weights=shares)
    assert not index[:24].any()
    assert weights["weight"] == pytest.approx(index[24:])
    assert np.sum(~weights["kept"]) == int(36 / (2 * (1 + 1 / math.log2(36))))
    assert index[24:][~weights["kept"]].max() <= index[24:][weights["kept"]].min()
    assert facts["score"] == max(facts["layer_scores"])
    assert len(model.layers) == facts["layers"] + 1


def test_the_default_filter_drops_only_what_carries_little():
    x, y = curved(1000, features=3, noise=0)
    run = Recorder()
    fit(np.hstack([x, np.eye(1000)[:, :9]]), y, run=run)
    kept = run.rounds["layer-1/ffm-ii"][0][FEATURE_WEIGHTS].arrays["kept"]
    assert (kept[:3].all(), np.sum(~kept)) == (True, 4)


def test_chunks_and_sparse_storage_do_not_change_the_model():
    x, y = curved(1000)
    x, y = np.maximum(x, 0)[np.argsort(y)], np.sort(y)
    assert content(fit(x, y)[0]) == content(fit(x, y, chunks=8)[0]) == content(fit(sparse.csr_array(x), y, 3)[0])


def test_a_large_table_puts_like_rows_together_and_keeps_them_whole(monkeypatch):
    monkeypatch.setattr(tables, "WORTH_ORDERING", 1000)
    rng = np.random.default_rng(0)
    bins, labels = rng.integers(256, size=(2, 4000), dtype=np.uint8), rng.integers(3, size=4000)
    table = tables.join_table([{"bins": bins, "label": labels, "id": np.arange(4000)}]).parts["table"]
    assert sorted(table["id"]) == list(range(4000))
    assert np.array_equal(table["bins"], bins[:, table["id"]])
    assert np.array_equal(table["label"], labels[table["id"]])
    assert np.array_equal(table["label"], np.sort(labels))
    assert np.abs(np.diff(table["bins"].astype(int))).mean() < 20  # 85 in a random order


def test_a_feature_that_the_sample_misses_is_still_used():
    x, y = np.zeros((60_000, 20)), np.zeros(60_000, int)
    x[range(20), range(20)] = y[:20] = 1
    one, many = (fit(x, y, chunks, trees=2, max_layers=1)[0] for chunks in (1, 3))
    assert len(one.bins.features) == 20
    assert content(one) == content(many)


def test_above_the_task_memory_sub_forests_grow_on_samples_of_every_chunk():
    x, y = curved(9000, classes=3)
    order, run = np.argsort(y[:6000]), Recorder()
    model, facts = fit(x[order], y[order], 4, run, task_memory=0.5, s_rsee="off")
    for task in run.rounds["layer-1/join"]:
        assert 2 * task["table"].arrays["bins"].nbytes < 0.5e6
        assert np.bincount(task["table"].arrays["label"]).min() > 300
    assert "one of 4 samples" in facts["choices"][0]
    ids = np.concatenate([task[CLASS_VECTORS].arrays["row_id"] for task in run.rounds["layer-1/vectors"]])
    assert np.bincount(ids).tolist() == [4] * 6000
    assert accuracy(model, x[6000:], y[6000:]) > accuracy(fit(x[:6000], y[:6000])[0], x[6000:], y[6000:]) - 0.02


@pytest.mark.parametrize("options", [[], ["--as-published"]])
def test_the_model_file_stays_within_the_size(cli, tmp_path, options):
    rings, common = write_rings(tmp_path / "rings.csv"), ["--method", "deep-forest", "--trees", 30, "--json", *options]
    report = json.loads(cli("train", rings, *common, "--model-size", 0.1, "-o", tmp_path / "model").stdout)
    assert 30_000 < (tmp_path / "model").stat().st_size < 100_000
    assert report["score"] > 0.78
    refused = cli("train", rings, *common, "--model-size", 0.01)
    assert refused.exit_code == 2
    assert "model_size must be at least" in refused.stderr


def test_balanced_weights_find_more_of_a_rare_class():
    x, y = curved(12_000, classes=20, noise=0.7)
    y = (y == 19).astype(int)
    plain, balanced = (
        balanced_accuracy_score(y[4000:], fit(x[:4000], y[:4000], **own)[0].probabilities(x[4000:]).argmax(axis=1))
        for own in ({}, {"class_weight": "balanced"})
    )
    assert balanced > plain + 0.08


def test_a_million_sparse_columns():
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    columns = np.column_stack([y, rng.integers(2, 9, 400), rng.integers(9, 10**6, 400)])
    x = sparse.csr_array((np.ones(columns.size), columns.ravel(), 3 * np.arange(401)), shape=(400, 10**6))
    data = Dataset([Held(of_rows(x[:300], y[:300]))], [300], 10**6, [150, 150], 1)
    assert accuracy(program(MemoryRun(0), data, DeepForestParams(trees=10))[0], x[300:], y[300:]) == 1


def test_a_time_limit_keeps_the_trees_that_were_grown():
    x, y = curved(30_000, classes=3)
    fit(x[:200], y[:200])
    run = MemoryRun(0, 0.5)
    model, facts = fit(x, y, run=run, trees=10_000)
    assert run.schedule.shortened
    assert facts["trees"] < 40_000
    assert accuracy(model, x[:2000], y[:2000]) > 0.75


def test_a_kill_in_mid_layer_changes_nothing(cli, tmp_path):
    arguments = write_rings(tmp_path / "rings.csv", 1000), "--method", "deep-forest", "--trees", 30, "--json"
    with Cluster(tmp_path, MARGRAVE_LEASE_SECONDS="1") as cluster:
        cluster.set_traps({"layer-2/grow": "kill"})
        assert cluster.start("train", *arguments).wait() == -9
    [job] = json.loads(cli("jobs", "--json").stdout)
    for command, name in ((("resume", job["job"]), "resumed"), (("train", *arguments), "whole")):
        result = cli(*command, "-o", tmp_path / name)
        assert result.exit_code == 0, result.stderr
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "whole").read_bytes()


@pytest.mark.parametrize(
    "wrong", [{"trees": 0}, {"forests": 1.5}, {"model_size": math.nan}, {"nrs_share": 0}, {"s_rsee": True}]
)
def test_a_wrong_parameter_is_named(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        DeepForestParams(**wrong)
