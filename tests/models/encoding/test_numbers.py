import math

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from margrave.models.encoding.cells import BadCell
from margrave.models.encoding.numbers import read_numbers

seeded = settings(max_examples=150, deadline=None, derandomize=True, database=None)


@seeded
@given(
    st.floats(-1e15, 1e15), st.sampled_from([".", ".,", ". ", ".'", ",", ",.", ",\u202f"]), st.sampled_from(["", " "])
)
def test_a_number_comes_back_in_any_notation(value, marks, padding):
    plain = f"{value:_.6f}"
    text = padding + plain.translate({ord("."): marks[0], ord("_"): marks[1:]})
    assert read_numbers(pa.array([text]), marks[0])[0] == float(plain)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("\u22123", -3),
        ("(4.5)", -4.5),
        ("7-", -7),
        ("\uff11\uff12", 12),
        ("12.5%", 0.125),
        ("-$1,200", -1200),
        ("1,23,456", 123456),
    ],
)
def test_other_spellings(text, value):
    assert read_numbers(pa.array([text, "1"]), ".").tolist() == [value, 1]


@pytest.mark.parametrize("text", ["1,23", "0,123", "1.2.3", "1_000", "0x10", "1 2", "--1", "12 kg", "(-1)", "$"])
def test_what_only_resembles_a_number_is_refused_at_its_row(text):
    with pytest.raises(BadCell) as caught:
        read_numbers(pa.array(["1", None, "?", text, text]), ".")
    assert caught.value.row == 3


@seeded
@given(st.text("0123456789.,+-eE ()%$nai", max_size=8), st.sampled_from(".,"))
def test_a_cell_reads_the_same_whatever_its_neighbours(text, mark):
    def first(*cells):
        try:
            value = read_numbers(pa.array(cells), mark)[0]
        except BadCell:
            return "refused"
        return "missing" if math.isnan(value) else value

    assert first(text) == first(text, "n/a")
