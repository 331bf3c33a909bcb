"""Folders as Spark, Hive and pandas write them."""

import numpy as np
import pandas as pd
import pytest

from margrave.errors import InputError
from tests.support.tables import HEADER, people, read, write


@pytest.fixture
def table(tmp_path):
    table = pd.read_csv(write(tmp_path / "people.csv", [HEADER, *people()]))
    table.loc[::7, "city"] = None
    table.to_parquet(tmp_path / "run=1" / "people", partition_cols=["city", "label"], index=False)
    return table


@pytest.mark.parametrize("pattern", ["", "*/*/*.parquet"])
def test_the_names_of_folders_give_the_table_that_was_written(pattern, table, tmp_path):
    found = read(tmp_path / "run=1" / "people" / pattern)
    plain = read(write(tmp_path / "plain.csv", table.to_csv(index=False)))
    assert "with city, label from the folders' names" in found.notes
    assert found.encoding.columns[-1].categories == ("", "new york", "paris", "zürich")
    order, plain_order = np.argsort(found.x[:, 3]), np.argsort(plain.x[:, 3])
    np.testing.assert_allclose(found.x[order], plain.x[plain_order], atol=1e-8)
    assert np.array(found.labels)[order].tolist() == np.array(plain.labels)[plain_order].tolist()


def test_one_partition_is_enough_to_predict_for(table, tmp_path, cli):
    model, output, paris = tmp_path / "model", tmp_path / "out.csv", tmp_path / "run=1" / "people" / "city=Paris"
    assert cli("train", write(tmp_path / "plain.csv", table.to_csv(index=False)), "-o", model).exit_code == 0
    assert cli("predict", model, paris, "-o", output, "--keep", "city", "--keep", "label").exit_code == 0
    expected = table[table.city == "Paris"].sort_values("label")[["city", "label"]]
    assert pd.read_csv(output)[["city", "label"]].to_numpy().tolist() == expected.to_numpy().tolist()


def test_a_key_that_all_files_share_or_that_they_hold_is_no_column(tmp_path):
    for part in 1, 2:
        write(tmp_path / "seed=7" / f"x={part}" / "part.csv", "x,label\n5,a\n6,b\n")
    assert read(tmp_path / "seed=7", scale="none").x.tolist() == [[5], [6], [5], [6]]


def test_sparks_parts_need_no_header_and_may_be_empty(tmp_path):
    for name, rows in {"kind=a/part-0": "", "kind=a/part-1": "1,5\n2,6\n", "kind=b/part-0": "3,7\n"}.items():
        write(tmp_path / name, rows)
    write(tmp_path / "_SUCCESS", "")
    for path in tmp_path, tmp_path / "*":
        found = read(path, label="kind", scale="none")
        assert (found.x.tolist(), found.labels) == ([[1, 5], [2, 6], [3, 7]], ["a", "a", "b"])


def test_a_delta_table_is_not_taken_for_the_sum_of_its_files(table, tmp_path):
    write(tmp_path / "run=1" / "people" / "_delta_log" / "00000000000000000000.json", "{}")
    with pytest.raises(InputError, match="holds a Delta table"):
        read(tmp_path / "run=1" / "people")
