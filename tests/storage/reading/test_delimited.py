"""A table gives the same features however it was saved, or an error that says where and why."""

import bz2
import csv
import gzip
import re
import unicodedata
from datetime import date

import numpy as np
import pytest

from margrave.errors import InputError
from margrave.models.encoding.limits import MAX_COLUMNS, MAX_LINE
from tests.support.tables import HEADER, as_csv, people, read, write

ROWS = people()
TABLE = [HEADER, *ROWS]
CLEAN = as_csv(TABLE)
LINES = CLEAN.splitlines(keepends=True)


def changed(columns, change, rows=ROWS):
    return [HEADER] + [[change(cell) if at in columns else cell for at, cell in enumerate(row)] for row in rows]


def dates(form):
    return as_csv(changed({3}, lambda cell: date.fromisoformat(cell).strftime(form)))


def german(cell, thousands=""):
    return f"{float(cell):_.2f}".replace(".", ",").replace("_", thousands)


FORMS = {
    "bom": "\ufeff" + CLEAN,
    "bom and quotes": "\ufeff" + as_csv(TABLE, quoting=csv.QUOTE_ALL),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "gzip": gzip.compress(CLEAN.encode()),
    "two gzip members": gzip.compress("".join(LINES[:9]).encode()) + gzip.compress("".join(LINES[9:]).encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "tabs": as_csv(TABLE, "\t"),
    "bars": as_csv(TABLE, "|"),
    "aligned with spaces": as_csv(TABLE, " ").replace(" ", "   ").replace("New   York", "New York"),
    "decimal commas": as_csv(changed({1, 4}, german), ";"),
    "quoted decimal commas": as_csv(changed({1, 4}, german)),
    "thousands points": as_csv(changed({1, 4}, lambda cell: german(cell, ".")), ";"),
    "thousands spaces": as_csv(changed({1, 4}, lambda cell: german(cell, "\xa0")), ";"),
    "thousands commas": as_csv(changed({4}, lambda cell: f"{float(cell):,.2f}")),
    "accounts": as_csv(changed({4}, lambda cell: re.sub(r"\$-(.*)", r"($\1)", f"${float(cell):,.2f}"))),
    "exponents": as_csv(changed({1, 4}, lambda cell: f"{float(cell):.8e}")),
    "title": "Staff, 2024\n\n" + CLEAN,
    "padded title": "Staff,,,,,\n,,,,,\n" + CLEAN,
    "notes above": "# made by a script\nExported,2024-01-31\nBy,someone\n" + CLEAN,
    "group names above": "Body,,Life,,,\n" + CLEAN,
    "underlined header": "".join([LINES[0], "---,-,,,-,\n", *LINES[1:]]),
    "separator line": "sep=;\n" + as_csv(TABLE, ";"),
    "empty rows": "".join([*LINES[:5], "\n", ",,,,,\n", *LINES[5:], ",,,,,\n\n"]),
    "line of spaces": "".join([*LINES[:5], "   \n", *LINES[5:]]),
    "spaces after separators": CLEAN.replace(",", ", "),
    "spaces before quotes": as_csv(TABLE, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "separator at line ends": CLEAN.replace("\n", ",\n"),
    "separator after rows only": LINES[0] + "".join(LINES[1:]).replace("\n", ",\n"),
    "index from pandas": as_csv([["", *HEADER], *([at, *row] for at, row in enumerate(ROWS))]),
    "row names from R": as_csv([HEADER, *([f"r{at}", *row] for at, row in enumerate(ROWS))], quoting=csv.QUOTE_ALL),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "capitals once": CLEAN.replace("Paris", "PARIS", 1),
    "capital header": LINES[0].upper() + "".join(LINES[1:]),
    "day first": dates("%d/%m/%Y"),
    "month first": dates("%m/%d/%y"),
    "dotted dates": dates("%d.%m.%Y"),
    "month names": dates("%b %d, %Y"),
    "midnight": dates("%Y-%m-%dT%H:%M:%SZ"),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return read(write(tmp_path_factory.mktemp("clean") / "clean.csv", CLEAN))


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it_is_the_clean_table(form, clean, tmp_path):
    path = write(tmp_path / "saved", FORMS[form])
    saved = read(path)
    np.testing.assert_array_equal(saved.x, clean.x)
    assert (saved.labels, saved.prepared.train.variance) == (clean.labels, clean.prepared.train.variance)
    np.testing.assert_array_equal(clean.encode(path)[0], clean.x)


@pytest.mark.parametrize("form", ["{}", "Staff\n\n{}", "\ufeff{}"])
@pytest.mark.parametrize("ending", ["\n", ",\n"])
def test_without_a_header_no_row_is_lost(form, ending, clean, tmp_path):
    path = write(tmp_path / "bare.csv", form.format(as_csv(ROWS).replace("\n", ending)))
    np.testing.assert_array_equal(read(path, label="6").x, clean.x)
    np.testing.assert_array_equal(clean.encode(path)[0], clean.x)


def test_a_table_of_words_has_a_header_only_if_its_first_row_does_not_recur(tmp_path):
    rows = [["red", "round", "a"], ["red", "long", "b"], ["green", "long", "a"], ["green", "round", "b"]]
    assert len(read(write(tmp_path / "bare.csv", rows), label="3").x) == 4
    assert len(read(write(tmp_path / "named.csv", [["colour", "shape", "kind"], *rows]), label="3").x) == 4


def test_a_row_of_words_is_no_header_where_training_had_none(tmp_path):
    trained = read(write(tmp_path / "bare.csv", [["red", "round", "target"], ["blue", "long", "other"]] * 3), label="3")
    assert len(trained.x) == 6
    assert trained.encode(write(tmp_path / "one.csv", "red,long\n"))[0].tolist() == [[0, 1, 1, 0]]


def test_numbers_as_column_names(tmp_path):
    rows = [[0, 1, "label"], [0, 1, "a"], [5, 2, "b"], [7, 3, "b"]]
    assert read(write(tmp_path / "array.csv", rows)).labels == ["a", "b", "b"]


def test_options_settle_the_layout(clean, tmp_path):
    path = write(tmp_path / "odd.txt", ("a:b:c:d:e:f\n" + as_csv(TABLE, ":")).encode("utf-16"))
    np.testing.assert_array_equal(read(path, encoding="utf-16", separator=":", skip=1, header=True).x, clean.x)


def test_line_breaks_and_quotes_inside_cells(tmp_path):
    rows = [["size", "label"], *[["two\nlines, here", "a"], ['5" disk', "b"]] * 3]
    found = read(write(tmp_path / "cells.csv", as_csv(rows) + '5" disk,b\n'))
    assert found.encoding.columns[0].categories == ('5" disk', "two\nlines, here")
    assert len(found.x) == 7


def test_rows_after_an_irregular_line_far_down_are_neither_lost_nor_repeated(tmp_path):
    lines = [f"{row},{'x' * 90 if row % 2 else 'y' * 90}\n" for row in range(60_000)]
    lines[100:100], lines[55_000:55_000] = [",\n"], ["  \n"]
    found = read(write(tmp_path / "long.csv", "n,label\n" + "".join(lines)), scale="none")
    np.testing.assert_array_equal(found.x[:, 0], np.arange(60_000))


def with_line(number, line):
    return "".join([*LINES[: number - 1], line + "\n", *LINES[number - 1 :]])


REFUSED = {
    "is empty": "\n \n",
    "has a header and no rows": LINES[0],
    r"line 7: '1,2,3' has 3 cells, and the table has 6": with_line(7, "1,2,3"),
    r"line 9: .* has 7 cells": with_line(9, "30,1,75,Paris,2020-01-01,5,no"),
    "line 8: a quote is opened": with_line(8, '30,1.7,Paris,2020-01-01,5,"no'),
    "line 4: a quote is opened": with_line(4, '30,1.7,"Paris,2020-01-01,5,no\n31,1.7,"Paris",2020-01-01,5,no'),
    "line 2, column 'age': 'years' is no number": with_line(2, "years,m,,,EUR,"),
    "line 30, column 'age': 'age' is no number": with_line(30, LINES[0].strip()),
    "line 5, column 'height': '1,7' is no number where the decimal mark is '.'": with_line(5, '3,"1,7",Paris,,5,no'),
    "line 5, column 'joined': '2021-02-30' is no date": with_line(5, "3,1.7,Paris,2021-02-30,5,no"),
    r"line 2, column 'n': '1,234' can be read in two ways.*--decimal": 'n,label\n"1,234",a\n7,b\n',
    r"line 3, column 'n': '1.234' can be read in two ways": "n;label\n7;a\n1.234;b\n",
    r"line 2, column 'day': '01/02/2024' can be read in two ways.*--dates": "day,label\n01/02/2024,a\n03/04/2024,b\n",
    r"line \d+: this is not utf-8 text.*--encoding": CLEAN.encode("cp1252"),
    "line 1: this is not utf-8 text": CLEAN.encode("utf-16"),
    "cut short or damaged": gzip.compress(CLEAN.encode())[:-30],
    "is a spreadsheet or a zip archive": b"PK\x03\x04" + bytes(100),
    "partly words and partly numbers": "x,2,3,y\n1,2,3,a\n4,5,6,b\n",
    "line 3: longer than the limit": "n,label\n1,a\n" + "1" * (2 * MAX_LINE + 1),
    "and the limit is 100,000": "1," * MAX_COLUMNS + "label\n",
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_read_is_named(message, tmp_path):
    with pytest.raises(InputError, match=f"bad.csv.*{message}"):
        read(write(tmp_path / "bad.csv", REFUSED[message]))


def test_options_settle_what_reads_in_two_ways(tmp_path):
    path = write(tmp_path / "doubt.csv", "n;day;label\n1.234;01/02/1970;a\n7;03/01/1970;b\n")
    assert read(path, scale="none", decimal=",", dates="dmy").x.tolist() == [[1234, 31], [7, 2]]
    trained = read(path, scale="none", decimal=".", dates="mdy")
    assert trained.x.tolist() == trained.encode(path)[0].tolist() == [[1.234, 1], [7, 59]]


@pytest.mark.parametrize(
    "text",
    [
        ",0,1,2,3\n0,0.5,7,1,0\n1,1.5,8,2,1\n",  # pandas, of an array
        "0,1,2,y\n0.5,7,1,0\n1.5,8,2,1\n",
        "0,1,2,y\n0.5,7,1,u\n1.5,8,2,v\n",
        "# a b c label\n0.5 7 1 0\n1.5 8 2 1\n",  # numpy
        "a\tb\tc\tlabel\n1\t0.5\t7\t1\t0\n2\t1.5\t8\t2\t1\n3\t2.5\t9\t3\t1\n",  # R, without quotes
        "       a  b  c  label\nAda  0.5  7  1      0\nBob  1.5  8  2      1\nCy   2.5  9  3      1\n",
    ],
)
def test_headers_as_programs_write_them(text, tmp_path):
    label = "label" if "label" in text else "5" if text[0] == "," else "4"
    found = read(write(tmp_path / "table", text), label=label, scale="none")
    assert found.x[:2].tolist() == [[0.5, 7, 1], [1.5, 8, 2]]
    assert len(found.prepared.classes) == 2


def test_numpys_mark_is_no_part_of_the_first_name(tmp_path):
    found = read(write(tmp_path / "train.csv", "# a,b,label\n1,2,0\n3,4,1\n"), scale="none")
    assert found.encode(write(tmp_path / "new.csv", "b,a\n6,5\n"))[0].tolist() == [[5, 6]]


@pytest.mark.parametrize("last", ["3,4\n", "3,4\n   \n"])
def test_a_row_that_gets_no_prediction_for_being_empty_is_counted(last, tmp_path):
    found = read(write(tmp_path / "train.csv", "a,b,label\n1,2,0\n3,4,1\n"), scale="none")
    x, notes = found.encode(write(tmp_path / "new.csv", f"a,b\n1,2\n,\n\n{last}"))
    assert (x.tolist(), notes) == ([[1, 2], [3, 4]], "Skipped 1 row in which every cell is empty")


@pytest.mark.parametrize(
    ("rows", "kept"),
    [
        ("North,1,0\nSouth,2,1\nTotal,3,1\n", 2),
        ("North,1,0\nSouth,2,1\nGrand Total:,3,\n,,\n", 2),
        ("Total,1,0\nPartial,2,1\nTotal,3,1\n", 3),
        ("Shell,1,a\nShell,2,b\nTotal,3,a\n", 3),
    ],
)
def test_a_last_row_of_totals_is_no_row(rows, kept, tmp_path):
    path = write(tmp_path / "sheet.csv", f"name,x,label\n{rows}")
    found = read(path, scale="none")
    x, notes = found.encode(path)
    assert found.x[:, 0].tolist() == x[:, 0].tolist() == [1, 2, 3][:kept]
    assert ("Skipped 1 row of totals" in found.notes) == ("Skipped 1 row of totals" in notes) == (kept == 2)
