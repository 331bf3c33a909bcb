"""Whether a column holds numbers, dates or categories."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from margrave.models.encoding.cells import BadCell, as_text, distinct, is_missing, is_text
from margrave.models.encoding.dates import is_date, is_temporal
from margrave.models.encoding.notation import DATE, NUMBER, TEXT
from margrave.models.encoding.numbers import is_number, is_numeric, plain_numbers

_SAMPLE = 1_000
_CODE_DIGITS, _FEWEST_COUNTED = 5, 10
_SERIAL_NAME = re.compile(r"(?i:(?:^|[^a-z])(?:id|index|idx|row|no|nr|number)\.?$|^row|^level_0$|^#$)|[a-z](?:Id|ID)$")


def kind_of_cells(cells: pa.Array) -> str | None:
    """The kind of a column that starts with these cells, or None if they are all missing."""
    if cells.null_count == len(cells):
        return None
    if is_numeric(cells.type):
        return NUMBER
    if is_temporal(cells.type):
        return DATE
    if pa.types.is_nested(cells.type):
        raise BadCell(0, f"its type is {cells.type}. Give each value a column of its own, or add --drop")
    if not is_text(cells.type):
        return TEXT
    cells = as_text(cells)
    first = next(cell.as_py() for cell in cells if cell.is_valid)
    if not _is_long_whole(first) and (values := plain_numbers(cells)) is not None:
        return None if np.isnan(values).all() else NUMBER
    texts, indices = distinct(cells)
    return kind_of_counts(dict(zip(texts, np.bincount(indices).tolist(), strict=True)))


def kind_of_counts(rows: Mapping[str, int]) -> str | None:
    """The kind of a column with this many rows for each spelling.

    A few words do not make categories of a column of numbers: they are mistakes, which reading will point at.
    """
    spellings = list(rows)
    present = [text for text in spellings[:: 1 + len(spellings) // _SAMPLE] if not is_missing(text)]
    if not present:
        return None
    if _are_codes(spellings):
        return TEXT
    total = sum(rows[text] for text in present)
    for kind, fits in (DATE, is_date), (NUMBER, is_number):
        values = [text for text in present if fits(text)]
        strays = total - sum(rows[text] for text in values)
        few_cells = strays <= 0.05 * total or strays <= min(2, (total - 1) // 2)
        if few_cells or (len(values) > 20 and len(present) - len(values) <= 5):
            return kind
    return TEXT


def counts_rows(name: str, cells: pa.Array) -> bool:
    """Whether a column that starts with these cells is called an id or an index, and goes up by one with each row."""
    if len(cells) < _FEWEST_COUNTED or not _SERIAL_NAME.search(name) or kind_of_cells(cells) != NUMBER:
        return False
    values = plain_numbers(pc.ascii_trim_whitespace(as_text(cells)))
    return values is not None and bool((np.diff(values) == 1).all())


def _are_codes(texts: Sequence[str]) -> bool:
    """Whether most are digits of one length, some with a zero in front, as postal codes are."""
    padded = next((text for text in map(str.strip, texts) if text.startswith("0") and _is_long_whole(text)), None)
    if padded is None:
        return False
    alike = [len(text) == len(padded) and text.isdecimal() for text in map(str.strip, texts) if not is_missing(text)]
    return 2 * sum(alike) > len(alike)


def _is_long_whole(text: str) -> bool:
    return len(text) >= _CODE_DIGITS and text.isdecimal()
