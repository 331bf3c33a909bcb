"""What is learnt of columns and labels."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

from margrave.errors import InputError
from tests.support.tables import HEADER, dense, people, read, write


def column(tmp_path, cells, labels=("a", "b"), **options):
    """Read the cells as the column ``x``, beside one of plain numbers."""
    rows = [[cell, at % 7, labels[at % len(labels)]] for at, cell in enumerate(cells)]
    return read(write(tmp_path / "table.csv", [["x", "n", "label"], *rows]), **{"scale": "none"} | options)


def labelled(tmp_path, labels, **options):
    return column(tmp_path, range(len(labels)), labels, **options)


@pytest.mark.parametrize(("scale", "scaler"), [("standard", StandardScaler()), ("minmax", MinMaxScaler())])
def test_the_encoding_is_scikit_learns_fitted_on_training_rows_only(scale, scaler, tmp_path):
    rows = people(200)
    for row in rows[::9]:
        row[1] = ""
    path = write(tmp_path / "people.csv", [HEADER, *rows])
    found = read(path, scale=scale, holdout=0.3, drop=["joined"])
    table = pd.read_csv(path)
    numbers = make_pipeline(SimpleImputer(), scaler), ["age", "height", "income"]
    peer = make_column_transformer(numbers, (OneHotEncoder(), ["city"])).fit(table.iloc[found.train["id"]])
    for part in found.train, found.test:
        np.testing.assert_allclose(dense(part["rows"]), peer.transform(table.iloc[part["id"]]), atol=1e-8)
    assert found.prepared.train.variance == pytest.approx(found.x.var(), rel=1e-8)


def test_a_column_of_large_offsets_keeps_every_digit(tmp_path):
    values = 1e9 + np.random.default_rng(0).random(50)
    assert column(tmp_path, values.tolist()).x[:, 0].tolist() == values.tolist()
    small = values - 1e9
    scaled = column(tmp_path, values.tolist(), scale="standard").x[:, 0]
    np.testing.assert_allclose(scaled, (small - small.mean()) / small.std(), atol=1e-6)


@pytest.mark.parametrize(
    ("cells", "note"),
    [
        ([5] * 30, "Left out, as it is constant: x"),
        (["same"] * 30, "Left out, as it is constant: x"),
        (["", "NA"] * 15, "Left out, as it is empty: x"),
        ([f"user-{at}" for at in range(30)], "Left out, as its text differs on most rows: x"),
        ([f"user-{at}" for at in range(60_000)], "Left out, as it has over 50,000 different texts: x"),
    ],
)
def test_a_useless_column_is_left_out_and_named(cells, note, tmp_path):
    found = column(tmp_path, cells, scale="standard")
    assert note in found.notes
    assert found.x.shape[1] == 1
    assert found.encode(write(tmp_path / "new.csv", "n\n3\n"))[0].shape == (1, 1)


def test_without_scaling_a_constant_column_stays_and_is_named(tmp_path):
    found = column(tmp_path, [99999, 99999])
    assert found.x[:, 0].tolist() == [99999, 99999]
    assert "Constant: x" in found.notes


@pytest.mark.parametrize("gap", ["", " ", "?", "NA", "n/a", "#N/A", "NaN"])
def test_a_missing_number_is_filled_in_and_counted(gap, tmp_path):
    found = column(tmp_path, [1, gap, 2, 6])
    assert found.x[:, 0].tolist() == [1, 3, 2, 6]
    assert "with the column's mean: x (1)" in found.notes
    x, notes = found.encode(write(tmp_path / "new.csv", [["x", "n"], [gap, 1], [5, gap], [5, gap]]))
    assert x.tolist() == [[3, 1], [5, 1.5], [5, 1.5]]
    assert "Filled in missing cells: x (1), n (2)" in notes


@pytest.mark.parametrize("line", [2, 90_000])
@pytest.mark.parametrize("stray", ["Infinity", "-inf", "twelve"])
def test_one_stray_among_many_numbers_is_refused_by_its_line(stray, line, tmp_path):
    cells = [f"{at / 7:.45f}" for at in range(100_000)]
    cells[line - 2] = stray
    with pytest.raises(InputError, match=f"table.csv, line {line}, column 'x': '{stray}'"):
        column(tmp_path, cells)


@pytest.mark.parametrize(
    ("early", "late", "value"), [("1", "2.5", 2.5), ("1", "2,5", 2.5), ("", "2.5", 2.5), ("", "b", 1)]
)
def test_a_column_may_show_what_it_holds_only_far_down(early, late, value, tmp_path):
    rows = [[early, at, "ab"[at % 2] * 100] for at in range(45_000)] + [[late, 0, "a" * 100]]
    found = read(write(tmp_path / "late.csv", [["x", "n", "label"], *rows]), scale="none")
    assert found.x[-1].tolist() == ([0, 0, 1] if late == "b" else [value, 0])


def test_codes_that_are_partly_numbers_are_categories_and_text_makes_any_column_so(tmp_path):
    assert column(tmp_path, ["2", "3", "4", "5more"] * 10).encoding.columns[0].kind == "text"
    assert column(tmp_path, ["01", "1"] * 2, text=["x"]).encoding.columns[0].categories == ("01", "1")
    assert column(tmp_path, ["AA", "Aa", "aa"] * 2).encoding.columns[0].categories == ("AA", "Aa", "aa")
    with pytest.raises(InputError, match="line 2, column 'x': 'unknown' is no number"):
        column(tmp_path, ["unknown"] * 50 + list(range(50)))


def test_rare_and_new_categories_are_counted(tmp_path):
    found = column(tmp_path, ["red", "red", "blue", "", "red"])
    assert "Categories seen only once: x (1)" in found.notes
    x, notes = found.encode(write(tmp_path / "new.csv", "x,n\nteal,0\nBLUE,0\n,0\n"))
    assert x.tolist() == [[0, 0, 0, 0], [0, 0, 1, 0], [0, 1, 0, 0]]
    assert "a category that training lacked: x (1)" in notes


def test_columns_match_by_name(tmp_path):
    rows = people()
    found = read(write(tmp_path / "train.csv", [HEADER, *rows]))
    shuffled = [[*row[4::-1], "more"] for row in [[name.upper() for name in HEADER], *rows]]
    np.testing.assert_array_equal(found.encode(write(tmp_path / "new.csv", shuffled))[0], found.x)
    with pytest.raises(InputError, match=r"less.csv: the column 'age' is missing"):
        found.encode(write(tmp_path / "less.csv", [row[1:] for row in [HEADER, *rows]]))


def test_of_two_names_that_differ_in_case_neither_stands_in_for_the_other(tmp_path):
    found = read(write(tmp_path / "train.csv", "x,X,label\n1,2,a\n3,5,b\n"), scale="none")
    assert found.encode(write(tmp_path / "new.csv", "X,x\n8,9\n"))[0].tolist() == [[9, 8]]
    with pytest.raises(InputError, match="the column 'X' is missing"):
        found.encode(write(tmp_path / "less.csv", "x,other\n8,9\n"))


def test_labels_stay_as_typed(tmp_path):
    labels = ["yes", "007", "None", "+1", "ü", "NA"] * 3
    assert labelled(tmp_path, labels).labels == labels
    assert labelled(tmp_path, ["007", "7"] * 2).prepared.classes == ["007", "7"]


def test_numeric_labels_are_one_class_for_each_value_in_numeric_order(tmp_path):
    found = labelled(tmp_path, ["10", "1", "1.0", "2", "NA", "", "1", "10"])
    assert found.prepared.classes == ["1", "2", "10"]
    assert found.train["id"].tolist() == [0, 1, 2, 3, 6, 7]
    assert "Left out 2 rows with no label" in found.notes


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a", "a", ""], "holds one class only"),
        (["", ""], "is empty"),
        ([f"id-{at}" for at in range(12)], "has too many distinct values"),
        ([at % 30 / 10 for at in range(600)], "has too many distinct values"),
        ([at % 1001 for at in range(3003)], "has too many distinct values.*limit is 1,000"),
        (list(range(5000)), "has too many distinct values"),
        (["yes", "no", "Yes", "yes"], "holds 'yes' and 'Yes'"),
    ],
)
def test_a_column_that_cannot_be_the_label_is_named(labels, message, tmp_path):
    with pytest.raises(InputError, match=f"the label column 'label' {message}"):
        labelled(tmp_path, labels)


def test_text_takes_any_labels_as_they_are(tmp_path):
    assert labelled(tmp_path, ["yes", "Yes", "1", "1.0"], text=["label"]).prepared.classes == ["1", "1.0", "Yes", "yes"]


@pytest.mark.parametrize(
    ("header", "options", "message"),
    [
        ("a,b,c", {}, "name the label column with --label.*The columns are a, b, c"),
        ("a,class,target", {}, "it could be any of class, target"),
        ("a,label,label", {}, "two columns are called 'label'"),
        ("a,b,label", {"drop": ["d"]}, "--drop: there is no column 'd'"),
        ("a,b,label", {"drop": ["3"], "label": "label"}, "cannot also be given to --drop"),
        ("a,b,label", {"drop": ["a", "b"]}, "no column is left"),
        ("a,b,label", {"weight": "b"}, "line 3, column 'b': a weight must be a number from 0 up, not '-1'"),
        ("a,b,label", {"weight": "a"}, "the weights in 'a' leave fewer than two classes"),
    ],
)
def test_wrong_roles_are_named(header, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(write(tmp_path / "table.csv", f"{header}\n0,1,0\n2,-1,1\n"), **options)


def test_weights_are_no_feature(tmp_path):
    found = column(tmp_path, [0.5, 2, 0, 3], weight="x")
    assert found.train["weight"].tolist() == [0.5, 2, 0, 3]
    assert (found.prepared.train.class_weights, found.prepared.train.features) == ([0.5, 5], 1)


@pytest.mark.parametrize("name", ["PassengerId", "customer_id", "index", "RowNumber", "Sr. No.", "Unnamed: 0.1"])
def test_a_running_number_cannot_give_away_the_labels_of_a_sorted_file(name, tmp_path):
    path = write(tmp_path / "sorted.csv", [[name, "x", "label"], *([at + 1, at % 7, at // 15] for at in range(30))])
    found = read(path)
    assert [column.name for column in found.encoding.columns] == ["x"]
    assert f"the rows: {name}" in found.notes
    assert read(path, number=[name]).x.shape[1] == 2


def test_an_index_that_measures_and_a_count_of_days_are_features(tmp_path):
    rows = [["price index", "day", "paid", "label"], *([at % 7, at, at, at % 2] for at in range(30))]
    assert read(write(tmp_path / "table.csv", rows)).x.shape[1] == 3


def test_postal_codes_are_categories_and_padded_hours_are_numbers(tmp_path):
    assert column(tmp_path, ["10001", "02134", ""] * 4).encoding.columns[0].categories == ("", "02134", "10001")
    assert column(tmp_path, ["0930", "1100"] * 2).x[:2, 0].tolist() == [930, 1100]
    assert column(tmp_path, ["10001", "94110"] * 2).x[:2, 0].tolist() == [10001, 94110]


def test_an_accountants_dash_is_zero_and_a_bare_one_is_missing(tmp_path):
    assert column(tmp_path, [" $ -   ", " $ 4.50 ", "\u2013", " $ (1.50)"]).x[:, 0].tolist() == [0, 4.5, 1, -1.5]


@pytest.mark.parametrize(("trained", "given"), [("NA", ""), ("", "NA"), ("?", "")])
def test_a_missing_category_is_one_however_a_later_file_spells_it(trained, given, tmp_path):
    found = column(tmp_path, [trained, "red", "blue"] * 2)
    x, notes = found.encode(write(tmp_path / "new.csv", [["x", "n"], [given, 0]]))
    assert (x.tolist(), notes) == (found.x[:1].tolist(), "")


def test_the_word_none_is_a_category_also_before_the_column_shows_any_other(tmp_path):
    write(tmp_path / "1.csv", "plan,label\nNone,a\nNone,b\n")
    write(tmp_path / "2.csv", "plan,label\nGold,a\nNone,b\n")
    assert read(tmp_path).x.tolist() == [[0, 1], [0, 1], [1, 0], [0, 1]]


def test_a_column_that_only_later_files_have_is_named(tmp_path):
    write(tmp_path / "1.csv", "x,label\n1,a\n2,b\n")
    write(tmp_path / "2.csv", "label,y,X\na,7,3\n")
    found = read(tmp_path, scale="none")
    assert found.x.tolist() == [[1], [2], [3]]
    assert "Left out, as the first file lacks it: y" in found.notes


def test_a_bad_cell_of_a_wide_table_is_named_by_its_own_line_and_column(tmp_path):
    rows = [[*(f"g{at}" for at in range(300)), "label"], *([*range(row, row + 300), row % 2] for row in range(40))]
    assert read(write(tmp_path / "wide.csv", rows), scale="none").x.tolist() == [row[:-1] for row in rows[1:]]
    rows[17][250] = "oops"
    with pytest.raises(InputError, match="line 18, column 'g250': 'oops'"):
        read(write(tmp_path / "wide.csv", rows))
