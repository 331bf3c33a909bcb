from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from margrave.models.encoding.cells import BadCell
from margrave.models.encoding.dates import read_dates

seeded = settings(max_examples=150, deadline=None, derandomize=True, database=None)
FORMS = {
    "%m/%d/%Y %H:%M:%S": "mdy",
    "%Y-%m-%dT%H:%M:%S%z": "dmy",
    "%Y/%m/%d %H:%M:%S %z": "mdy",
    "%d/%m/%Y %H:%M:%S%z": "dmy",
    "%m/%d/%y %I:%M:%S %p %z": "mdy",
    "%d.%m.%Y, %H:%M:%S%z": "mdy",
    "%d %B %Y %H:%M:%S%z": "mdy",
}


@seeded
@given(st.integers(0, 2 * 10**9), st.integers(-22, 26), st.sampled_from(list(FORMS)), st.sampled_from([None, "NA"]))
def test_a_moment_comes_back_in_any_notation(seconds, half_hours, form, neighbour):
    half_hours *= "%z" in form
    moment = datetime.fromtimestamp(seconds, UTC).astimezone(timezone(timedelta(minutes=30 * half_hours)))
    assert read_dates(pa.array([moment.strftime(form), neighbour]), FORMS[form])[0] == seconds / 86_400


@pytest.mark.parametrize(
    "text", ["2023-02-29", "13/13/2020", "2020-01-01 25:00", "45000", "1 Marker 2020", "1/1/20 14:00 AM"]
)
def test_what_only_resembles_a_date_is_refused(text):
    with pytest.raises(BadCell, match="is no date"):
        read_dates(pa.array([text]), "dmy")


@seeded
@given(
    st.sampled_from(["{:04}-{}-{} {}:{:02}+{:02}", "{1}/{2}/{0:04} {3}:{4:02}:{5:02}"]),
    st.lists(st.integers(0, 99) | st.integers(0, 12), min_size=6),
)
def test_any_digits_give_a_date_or_a_bad_cell(form, numbers):
    text = form.format(*numbers)
    with suppress(BadCell):
        assert abs(read_dates(pa.array([text]), "dmy")[0]) < 3e6
