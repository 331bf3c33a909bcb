"""A file's decimal mark and order of day and month, settled by the first rows that show them."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from margrave.algorithms.rows import Array
from margrave.models.encoding.cells import BadCell, as_text, is_text, raw_bytes, shown
from margrave.models.encoding.dates import orders_that_fit, read_dates
from margrave.models.encoding.limits import MAX_MAGNITUDE
from margrave.models.encoding.numbers import marks_that_fit, read_numbers

NUMBER, DATE, TEXT = "number", "date", "text"
_ENOUGH, _RUN_CELLS = 200, 2**12


@dataclass(frozen=True)
class Notation:
    """What is None has not been shown yet."""

    decimal: str | None = None
    dates: str | None = None
    doubts_points: bool = field(default=False, compare=False)
    """Whether 1.234 may mean 1234, as it may between semicolons."""

    def settled(self, columns: Mapping[str, pa.Array], kinds: Mapping[str, str], usual: "Notation | None") -> Self:
        """Decide what these cells show. Where they allow two readings, follow ``usual`` or refuse them."""
        usual, decimal, dates = usual or Notation(), self.decimal, self.dates
        if decimal is None:
            cells = _holding(columns, kinds, NUMBER, ".,")
            question = "--decimal , or --decimal ."
            decimal = _vote(cells, marks_that_fit, lambda text: usual.decimal or self._assumed(text), question)
        if dates is None:
            cells = _holding(columns, kinds, DATE, "/-", r"^\s*\d\d?[-/]\d")
            dates = _vote(cells, orders_that_fit, lambda text: usual.dates, "--dates dmy (day first) or --dates mdy")
        return replace(self, decimal=decimal, dates=dates)

    def read(self, columns: Mapping[str, pa.Array], kinds: Mapping[str, str], rows: int) -> Array:
        """Column-ordered values of shape (rows, len(kinds)): NaN where one is missing, and 0 in text columns."""
        values = np.zeros((len(kinds), rows))
        for slot, kind, names in _runs(columns, kinds, rows):
            cells = pa.concat_arrays([columns[name] for name in names]) if len(names) > 1 else columns[names[0]]
            try:
                if kind == NUMBER:
                    values[slot : slot + len(names)] = read_numbers(cells, self.decimal or ".").reshape(-1, rows)
                elif kind == DATE:
                    values[slot] = read_dates(cells, self.dates or "dmy")
            except BadCell as bad:
                raise BadCell(bad.row % rows, bad.problem, names[bad.row // rows]) from None
        if (found := first_too_large(values.T)) is not None:
            row, name = found[0], list(kinds)[found[1]]
            raise BadCell(row, too_large(str(columns[name][row])), name)
        return values.T

    def _assumed(self, text: str) -> str | None:
        return None if "," in text or self.doubts_points else "."


def _runs(columns: Mapping[str, pa.Array], kinds: Mapping[str, str], rows: int) -> Iterator[tuple[int, str, list[str]]]:
    """The first slot, kind and names of columns to read at once. In a wide table, calls cost more than cells do."""
    slot = 0
    for (kind, spelt), group in groupby(kinds, lambda name: (kinds[name], isinstance(columns[name], pa.StringArray))):
        names = list(group) if rows else []
        size = max(_RUN_CELLS // max(rows, 1), 1) if kind == NUMBER and spelt else 1
        for start in range(0, len(names), size):
            yield slot + start, kind, names[start : start + size]
        slot += len(names)


def first_too_large(values: Array) -> tuple[int, ...] | None:
    """The index of the first value that is infinite or past the limit."""
    if values.size and max(np.fmax.reduce(values, None), -np.fmin.reduce(values, None)) > MAX_MAGNITUDE:
        return tuple(np.argwhere(np.abs(values) > MAX_MAGNITUDE)[0].tolist())
    return None


def too_large(text: str) -> str:
    return f"{shown(text)} is infinite, or beyond the limit of {MAX_MAGNITUDE:g}"


def _holding(
    columns: Mapping[str, pa.Array], kinds: Mapping[str, str], kind: str, marks: str, pattern: str | None = None
) -> Iterator[tuple[str, pa.Array, str]]:
    """Each distinct cell that holds one of the marks in the columns of this kind, with its column."""
    for name in (name for name in kinds if kinds[name] == kind and is_text(columns[name].type)):
        cells = as_text(columns[name])
        content = raw_bytes(cells)
        if any(mark.encode() in content for mark in marks):
            texts = pc.unique(cells)
            for text in texts.filter(pc.match_substring_regex(texts, pattern or f"[{marks}]")):
                yield name, cells, text.as_py()


def _vote(
    cells: Iterator[tuple[str, pa.Array, str]],
    fitting: Callable[[str], Sequence[str]],
    assume: Callable[[str], str | None],
    question: str,
) -> str | None:
    """The reading that most cells need. Cells that need the other one are refused later, each at its own line."""
    votes: Counter[str] = Counter()
    doubts = []
    for name, column, text in cells:
        readings = fitting(text)
        if len(readings) == 1:
            votes[readings[0]] += 1
            if votes[readings[0]] == _ENOUGH:
                break
        elif readings:
            doubts.append((name, column, text))
    if votes:
        return votes.most_common(1)[0][0]
    for name, column, text in doubts:
        if assume(text) is None:
            problem = f"{shown(text)} can be read in two ways. Say which, with {question}"
            raise BadCell(pc.index(column, text).as_py(), problem, name)
    return assume(doubts[0][2]) if doubts else None
