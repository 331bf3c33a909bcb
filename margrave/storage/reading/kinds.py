"""Whether a column holds numbers, dates or categories."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from margrave.models.encoding.cells import BadCell, as_text, distinct, is_missing, is_text
from margrave.models.encoding.dates import is_date, is_temporal
from margrave.models.encoding.notation import DATE, NUMBER, TEXT
from margrave.models.encoding.numbers import is_number, is_numeric, plain_numbers

_SAMPLE = 1_000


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
    if (values := plain_numbers(as_text(cells))) is not None:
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
    total = sum(rows[text] for text in present)
    for kind, fits in (DATE, is_date), (NUMBER, is_number):
        values = [text for text in present if fits(text)]
        strays = total - sum(rows[text] for text in values)
        few_cells = strays <= 0.05 * total or strays <= min(2, (total - 1) // 2)
        if few_cells or (len(values) > 20 and len(present) - len(values) <= 5):
            return kind
    return TEXT
