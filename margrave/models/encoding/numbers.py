"""Numbers as people and spreadsheets write them."""

import math
import re
import unicodedata
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from margrave.algorithms.rows import Array
from margrave.models.encoding.cells import (
    BadCell,
    as_numpy,
    as_text,
    convert,
    is_missing,
    is_text,
    raw_bytes,
    shown,
    tidy,
)

_OTHER_MARK = {".": ",", ",": "."}
_EXPONENT = "(?:[eE][+-]?[0-9]+)?"
_PLAIN = {mark: f"^[+-]?(?:[0-9]+(?:[{mark}][0-9]*)?|[{mark}][0-9]+){_EXPONENT}$" for mark in ".,"}
_GROUPED = {
    mark: f"^[+-]?[1-9][0-9]{{0,2}}(?:(?:[{other} '][0-9]{{3}})+|(?:[{other}][0-9]{{2}})+[{other}][0-9]{{3}})"
    f"(?:[{mark}][0-9]*)?$"
    for mark, other in _OTHER_MARK.items()
}
_WORDS = {"true": 1.0, "false": 0.0, "inf": math.inf, "infinity": math.inf, "\u221e": math.inf}
_ORNAMENTS = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2019": "'"} | dict.fromkeys("$€£¥₹"))
_FEW = 16


def to_number(text: str, mark: str) -> float | None:
    """The value of ``text`` where ``mark`` is the decimal mark, or None if it is no number."""
    if len(text) > 400:
        return None
    whole = unicodedata.normalize("NFKC", tidy(text))
    text = whole.translate(_ORNAMENTS).strip()
    if text == "-" and len(whole) > 1:
        return 0.0  # as Excel's accounting format shows it: $ -
    divisor = 1.0
    if text.startswith("(") and text.endswith(")"):
        text = f"-{text[1:-1].strip()}"
    if text.endswith("%"):
        text, divisor = text[:-1].rstrip(), 100.0
    if text.endswith("-"):
        text = f"-{text[:-1]}"
    if re.match(_PLAIN[mark], text):
        return float(text.replace(mark, ".")) / divisor
    if re.match(_GROUPED[mark], text):
        return float(re.sub(f"[{_OTHER_MARK[mark]} ']", "", text).replace(mark, ".")) / divisor
    word = text.casefold()
    return _WORDS.get(word[1:] if word[1:4] == "inf" and word[0] in "+-" else word)


def is_number(text: str) -> bool:
    return to_number(text, ".") is not None or to_number(text, ",") is not None


def marks_that_fit(text: str) -> str:
    """The decimal marks under which ``text`` is a number: both for 1,234 and for 12."""
    return "".join(mark for mark in ".," if to_number(text, mark) is not None)


def is_numeric(kind: pa.DataType) -> bool:
    checks = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal, pa.types.is_duration
    return any(check(kind) for check in checks)


def read_numbers(cells: pa.Array, mark: str) -> Array:
    """The cells' values, with NaN where one is missing. Only the few cells that Arrow cannot cast go through Python."""
    kind = cells.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return as_numpy(cells)
    if pa.types.is_duration(kind):
        return as_numpy(cells.cast(pa.int64())) / (np.timedelta64(1, "s") / np.timedelta64(1, kind.unit))
    if not is_text(kind) and is_numeric(kind):
        return as_numpy(cells.cast(pa.float64()))
    cells = as_text(cells)
    if mark == "." and (values := plain_numbers(cells)) is not None:
        return values
    cells = pc.ascii_trim_whitespace(cells)
    if mark == "." and (values := plain_numbers(cells)) is not None:
        return values
    plain = pc.match_substring_regex(cells, f"{_PLAIN[mark]}|{_GROUPED[mark]}")
    simple, content = pc.if_else(plain, cells, None), raw_bytes(cells)
    for old, new in (_OTHER_MARK[mark], ""), (" ", ""), ("'", ""), (mark, "."):
        if old != new and old.encode() in content:
            simple = pc.replace_substring(simple, old, new)
    values = as_numpy(simple.cast(pa.float64())).copy()
    rest = pc.indices_nonzero(pc.invert(plain))
    if len(rest):
        rows = as_numpy(rest)
        try:
            values[rows] = convert(cells.take(rest), lambda text: _one(text, mark), np.float64)
        except BadCell as bad:
            raise BadCell(int(rows[bad.row]), bad.problem) from None
    return values


def plain_numbers(cells: pa.Array) -> Array | None:
    """The values of strings that are all blank or numbers as programs write them; otherwise None."""
    with suppress(pa.ArrowInvalid):
        # A cast that fails is slow in every cell that fails, so a few cells go first.
        if len(cells) > 32 * _FEW:
            cells.slice(0, _FEW).cast(pa.float64())
        return as_numpy(cells.cast(pa.float64()))
    return None


def _one(text: str, mark: str) -> float:
    if is_missing(text):
        return math.nan
    if (value := to_number(text, mark)) is not None:
        return value
    if is_number(text):
        raise ValueError(f"{shown(text)} is no number where the decimal mark is {mark!r}; see --decimal")
    raise ValueError(f"{shown(text)} is no number. Mend the cell, or train with --text or --drop for this column")
