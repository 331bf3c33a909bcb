"""Dates and times, as days since 1970 in UTC. A time without a zone is taken as it stands."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from margrave.algorithms.rows import Array
from margrave.models.encoding.cells import as_numpy, as_text, convert, is_missing, shown, tidy

_FULL_MONTHS = "january february march april may june july august september october november december"
_MONTHS = [name[:3] for name in _FULL_MONTHS.split()]
_NAME = f"(?P<month>{'|'.join([*_FULL_MONTHS.split(), 'sept', *_MONTHS])})[.]?"
_TIME = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:Z|UTC|GMT|(?P<zone>[+-]\d\d):?(?P<zone_minute>\d\d)?)?)?"
)
_FORMS = [
    re.compile(form + _TIME, re.IGNORECASE | re.ASCII)
    for form in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
        r"(?P<first>\d\d?)[-/](?P<next>\d\d?)[-/](?P<year>\d{4}|\d\d)",
        rf"(?P<day>\d\d?)\.?[- ]{_NAME}[- ](?P<year>\d{{4}}|\d\d)",
        rf"{_NAME} (?P<day>\d\d?),? (?P<year>\d{{4}})",
    )
]
_DAY_AND_CLOCK = r"^ *(?P<day>[^ :]+) (?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d))? *$"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECONDS = 86_400e6


def is_date(text: str) -> bool:
    return _parts(text) is not None


def is_temporal(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def orders_that_fit(text: str) -> tuple[str, ...]:
    """The orders of day and month that ``text`` allows; none if it reads the same in both."""
    parts = _parts(text)
    if parts is None or "first" not in parts or int(parts["first"]) == int(parts["next"]):
        return ()
    return tuple(order for order, month in (("dmy", "next"), ("mdy", "first")) if int(parts[month]) <= 12)


def read_dates(cells: pa.Array, order: str) -> Array:
    """The cells' values, with NaN where one is missing."""
    if is_temporal(cells.type):
        return _days(cells.cast(pa.timestamp("us", getattr(cells.type, "tz", None)), safe=False))
    cells = as_text(cells)
    for zone in None, "UTC":
        with suppress(pa.ArrowInvalid):
            cells.slice(0, 16).cast(pa.timestamp("us", zone))
            return _days(cells.cast(pa.timestamp("us", zone)))
    # Days repeat and moments do not, so Arrow takes the time of day where it can, and Python only the rest.
    parts = pc.extract_regex(cells, _DAY_AND_CLOCK)
    seconds = np.zeros(len(cells))
    for unit, size in ("hour", 3600), ("minute", 60), ("second", 1):
        digits = pc.utf8_lpad(pc.fill_null(pc.struct_field(parts, unit), ""), 1, "0")
        seconds += size * as_numpy(digits.cast(pa.int32()))
    rest = pc.coalesce(pc.struct_field(parts, "day"), cells)
    return (convert(rest, lambda text: _microseconds(text, order), np.float64) + 1e6 * seconds) / _MICROSECONDS


def _days(stamps: pa.Array) -> Array:
    return as_numpy(stamps.cast(pa.int64())) / _MICROSECONDS


def _parts(text: str) -> dict[str, str] | None:
    text = tidy(text)
    return next((match.groupdict("") for form in _FORMS if (match := form.fullmatch(text))), None)


def _microseconds(text: str, order: str) -> float:
    if is_missing(text):
        return math.nan
    if (parts := _parts(text)) is None:
        raise ValueError(f"{shown(text)} is no date. Write it as 2024-01-31, or train with --text or --drop")
    if "first" in parts:
        parts["day"], parts["month"] = (parts["first"], parts["next"])[:: 1 if order == "dmy" else -1]
    year, hour = int(parts["year"]), int(parts["hour"] or 0)
    if len(parts["year"]) == 2:
        year += 1900 if year >= 69 else 2000
    if parts["half"]:
        if hour > 12:
            raise ValueError(f"{shown(text)} is no date: its hour is past 12")
        hour = hour % 12 + 12 * (parts["half"].lower() == "pm")
    month = int(parts["month"]) if parts["month"].isdigit() else _MONTHS.index(parts["month"][:3].lower()) + 1
    try:
        moment = datetime(year, month, int(parts["day"]), hour, int(parts["minute"] or 0), tzinfo=UTC)
    except ValueError as error:
        hint = f" in the order {order}; see --dates" if "first" in parts else ""
        raise ValueError(f"{shown(text)} is no date ({error}){hint}") from None
    ahead = timedelta(hours=int(parts["zone"] or 0), minutes=int(parts["zone"][:1] + (parts["zone_minute"] or "0")))
    since = moment - _EPOCH + timedelta(seconds=float(parts["second"] or 0)) - ahead
    return since // timedelta(microseconds=1)
