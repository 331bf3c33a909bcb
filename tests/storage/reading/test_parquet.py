from datetime import date, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from margrave.errors import InputError
from tests.support.tables import HEADER, people, read, write


def parquet(tmp_path, **columns):
    pq.write_table(pa.table({"label": ["a", "b", "a"]} | columns), tmp_path / "table")
    return tmp_path / "table"


def test_parquet_and_csv_of_one_table_are_the_same_and_stand_in_for_each_other(tmp_path):
    text = write(tmp_path / "people.csv", [HEADER, *people()])
    table = pd.read_csv(text, parse_dates=["joined"], dtype={"city": "category"})
    table.set_axis(np.arange(60) ** 2).to_parquet(tmp_path / "people.parquet", row_group_size=7)
    from_text, from_parquet = read(text), read(tmp_path / "people.parquet")
    for x in from_parquet.x, from_parquet.encode(text)[0], from_text.encode(tmp_path / "people.parquet")[0]:
        np.testing.assert_array_equal(x, from_text.x)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (pa.array([1, None, 3], pa.int8()), [1, 2, 3]),
        (pa.array([2**63, 0, 1], pa.uint64()), [2.0**63, 0, 1]),
        (pa.array([0.5, np.nan, 1.5], pa.float32()), [0.5, 1, 1.5]),
        ([True, None, False], [1, 0.5, 0]),
        ([Decimal("1.25"), Decimal("2.50"), Decimal(0)], [1.25, 2.5, 0]),
        ([date(1970, 1, 2), None, date(1970, 1, 4)], [1, 2, 3]),
        (
            pa.array([datetime(1970, 1, 1, hour) for hour in (0, 6, 12)], pa.timestamp("ns", "Asia/Tokyo")),
            [0, 0.25, 0.5],
        ),
        ([timedelta(seconds=count) for count in (1, 2, 60)], [1, 2, 60]),
        (["1.5", "n/a", "2.5"], [1.5, 2, 2.5]),
    ],
)
def test_each_type_gives_its_numbers(cells, values, tmp_path):
    assert read(parquet(tmp_path, x=cells), scale="none").x[:, 0].tolist() == values


@pytest.mark.parametrize("labels", [[3, 1, 3], [1.0, 0.5, 1.0], [True, False, True], ["1", "2", "1"]])
def test_labels_keep_their_type(labels, tmp_path):
    found = read(parquet(tmp_path, x=[1, 2, 3], label=labels))
    assert repr(found.encoding.labels.values[found.train["label"]].tolist()) == repr(labels)


def test_a_nested_column_is_refused_unless_it_is_dropped(tmp_path):
    path = parquet(tmp_path, nested=[[1], [2], []], x=[1, 2, 3])
    with pytest.raises(InputError, match="column 'nested': its type is list"):
        read(path)
    assert read(path, drop=["nested"], scale="none").x.tolist() == [[1], [2], [3]]


def test_infinity_and_damage_are_named(tmp_path):
    path = parquet(tmp_path, x=[1, 2, np.inf])
    with pytest.raises(InputError, match="table, row 3, column 'x': 'inf' is infinite"):
        read(path)
    with pytest.raises(InputError, match="cut short or damaged"):
        read(write(path, path.read_bytes()[:-20]))


def test_sparks_timestamps_reach_the_year_9999(tmp_path):
    table = pa.table({"until": [datetime(9999, 12, 31), datetime(1970, 1, 2)], "label": ["a", "b"]})
    pq.write_table(table, tmp_path / "table", use_deprecated_int96_timestamps=True, store_schema=False)
    assert read(tmp_path / "table", scale="none").x[:, 0].tolist() == [(date.max - date(1970, 1, 1)).days, 1]


def test_uuids_are_text(tmp_path):
    first, second = UUID(int=2**127), UUID(int=255)
    found = read(parquet(tmp_path, shop=pa.array([first.bytes, None, second.bytes], pa.uuid())))
    assert found.encoding.columns[0].categories == ("", str(second), str(first))
