import json
import os
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

from margrave.errors import InputError
from margrave.storage.chunks import chunk_sizes
from margrave.storage.datasets import Prepared, fingerprint
from margrave.storage.reading import parquet, spill
from margrave.storage.spec import DataSpec, ReadOptions
from tests.support.tables import HEADER, as_csv, dense, people, read, write

ROWS = people(100)


@pytest.mark.parametrize("name", ["digits", "iris", "wine", "breast_cancer"])
def test_an_example_is_scikit_learns_table(name):
    peer, found = getattr(datasets, f"load_{name}")(), read(f"example:{name}", scale="none", holdout=0)
    np.testing.assert_array_equal(found.x, peer.data)
    assert found.labels == [str(label) for label in peer.target_names[peer.target]]
    assert found.encoding.header.names[:-1] == tuple(peer.feature_names)


def test_an_example_holds_out_a_fifth():
    assert read("example:iris").prepared.test.rows == 30
    with pytest.raises(InputError, match="The examples are digits"):
        read("example:cats")


def test_files_a_glob_and_a_folder_are_one_table(tmp_path):
    whole = read(write(tmp_path / "whole.csv", [HEADER, *ROWS]), holdout=0.2, chunks=3)
    folder = tmp_path / "parts [1]"
    parts = [
        write(folder / "a.csv", [HEADER, *ROWS[:30]]),
        write(folder / "b.csv", as_csv([row[::-1] for row in [HEADER, *ROWS[30:70]]], ";")),
        write(folder / "c.csv", [HEADER]),
        write(folder / "more" / "d.csv", ROWS[70:]),
    ]
    write(folder / "_SUCCESS", "")
    write(folder / ".hidden", "x")
    for paths in parts, folder, tmp_path / "parts*" / "**" / "*.csv":
        found = read(paths, holdout=0.2, chunks=3)
        np.testing.assert_array_equal(found.x, whole.x)
        assert found.train["id"].tolist() == whole.train["id"].tolist()
    with pytest.raises(InputError, match=r"there is no file at .*none\*"):
        read(tmp_path / "none*")


def test_a_pipe_is_read():
    source, sink = os.pipe()
    os.write(sink, as_csv([HEADER, *ROWS]).encode())
    os.close(sink)
    try:
        assert len(read(f"/dev/fd/{source}").x) == 100
    finally:
        os.close(source)


def test_the_dataset_depends_neither_on_batches_nor_on_the_spill(tmp_path, monkeypatch):
    path = tmp_path / "people.parquet"
    pd.read_csv(write(tmp_path / "people.csv", [HEADER, *ROWS])).to_parquet(path)
    whole = read(path, holdout=0.3)
    monkeypatch.setattr(spill, "_IN_MEMORY", 0)
    monkeypatch.setattr(parquet, "batch_rows", lambda width: 7)
    pieces = read(path, holdout=0.3)
    np.testing.assert_array_equal(pieces.x, whole.x)
    assert pieces.prepared.train.variance == whole.prepared.train.variance


def test_chunks_keep_the_order_and_are_near_equal(tmp_path):
    path = write(tmp_path / "people.csv", [HEADER, *ROWS])
    found = read(path, chunks=7)
    assert found.prepared.train.chunk_rows == [15, 15, 14, 14, 14, 14, 14]
    assert found.train["id"].tolist() == list(range(100))
    assert found.labels == [row[-1] for row in ROWS]
    assert read(path, chunks=1000).prepared.train.chunk_rows == [1] * 100


@pytest.mark.parametrize(
    ("rows", "row_bytes", "chunks"), [(60_000, 100, 1), (464_810, 200, 15), (10**7, 100, 64), (60_000, 6300, 3)]
)
def test_the_default_number_of_chunks(rows, row_bytes, chunks):
    sizes = chunk_sizes(rows, row_bytes)
    assert (len(sizes), sum(sizes)) == (chunks, rows)


def test_the_holdout_is_a_seeded_share_of_each_class_and_leaves_every_class_a_row(tmp_path):
    labels = ["a"] * 79 + ["b"] * 20 + ["c"]
    path = write(tmp_path / "sorted.csv", [["x", "label"], *enumerate(labels)])
    found = read(path, holdout=0.25)
    assert np.bincount(found.test["label"]).tolist() == [20, 5]
    assert sorted([*found.train["id"], *found.test["id"]]) == list(range(100))
    assert found.test["id"].tolist() == read(path, holdout=0.25).test["id"].tolist()
    assert found.test["id"].tolist() != read(path, holdout=0.25, seed=1).test["id"].tolist()
    assert set(read(path, holdout=0.99).labels) == {"a", "b", "c"}


def test_a_test_file_gets_the_training_encoding_and_may_hold_other_labels(tmp_path):
    train = write(tmp_path / "train.csv", "x,label\n0,<=50K\n10,>50K\n")
    found = read(train, test=write(tmp_path / "test.csv", "label,x\n>50K.,20\n,1\nother,5\n"), scale="minmax")
    assert dense(found.test["rows"]).tolist() == [[2], [0.5]]
    assert [found.prepared.test_classes[label] for label in found.test["label"]] == [">50K", "other"]
    assert "Counted as wrong: 1 row with a label that training lacked (other)" in found.notes
    with pytest.raises(InputError, match="its labels are 0; the model's classes are <=50K, >50K"):
        read(train, test=write(tmp_path / "coded.csv", "x,label\n1,0\n"))


def test_the_fingerprint_follows_the_content_and_the_options(tmp_path):
    path = write(tmp_path / "table.csv", "x,label\n1,a\n2,b\n")
    spec, before = DataSpec(path), path.stat()
    first = fingerprint(spec)
    assert first == fingerprint(replace(spec, seed=5)) != fingerprint(replace(spec, scale="none"))
    assert fingerprint(replace(spec, holdout=0.5)) != fingerprint(replace(spec, holdout=0.5, seed=5))
    while path.stat().st_ctime_ns == before.st_ctime_ns:  # until the file system's clock has moved
        write(path, "x,label\n1,b\n2,a\n")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert fingerprint(spec) != first


def test_requests_and_results_survive_json():
    spec = DataSpec("example:iris", drop=["a"], reading=ReadOptions(separator=";"))
    assert DataSpec.from_json(json.loads(json.dumps(spec.to_json()))) == spec
    prepared = read("example:iris").prepared
    fields = json.loads(json.dumps(prepared.to_json()))
    assert Prepared.from_json(fields) == prepared
    with pytest.raises(InputError, match="newer version"):
        Prepared.from_json(fields | {"format": 1000})


@pytest.mark.parametrize(
    "options",
    [{"holdout": 1}, {"holdout": np.nan}, {"chunks": 0}, {"encoding": "rot13"}, {"separator": "ab"}, {"skip": -1}],
)
def test_a_wrong_option_is_named(options):
    with pytest.raises(InputError, match=f"--{next(iter(options))}"):
        read("example:iris", **options)


def test_a_test_file_in_the_training_folder_is_not_trained_on(tmp_path):
    write(tmp_path / "data" / "train.csv", [HEADER, *people(40)])
    write(tmp_path / "data" / "test.csv", [HEADER, *people(20, seed=1)])
    found = read(tmp_path / "data", test=tmp_path / "data" / ".." / "data" / "test.csv")
    np.testing.assert_array_equal(found.x, read(tmp_path / "data" / "train.csv").x)
    assert found.prepared.test.rows == 20
    assert "Left out of training, as it is tested on" in found.notes
    assert "the scores are too good" in read(tmp_path / "data", test=tmp_path / "data").notes


def test_a_file_that_is_named_twice_has_no_rows_on_both_sides_of_a_holdout(tmp_path):
    path = write(tmp_path / "people.csv", [HEADER, *people(40)])
    found = read([tmp_path, path], holdout=0.25)
    assert (found.prepared.train.rows, found.prepared.test.rows) == (30, 10)
