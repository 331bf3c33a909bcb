"""LIBSVM text: a label, then ``index:value`` for each feature that is not zero."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from margrave.algorithms.rows import Array
from margrave.errors import InputError
from margrave.models.encoding.cells import BadCell, as_numpy, convert, shown
from margrave.models.encoding.limits import MAX_INDEX, MAX_LINE
from margrave.models.encoding.names import Header
from margrave.models.encoding.notation import first_too_large, too_large
from margrave.models.encoding.numbers import read_numbers
from margrave.storage.reading.table import Batch, Table
from margrave.storage.reading.text import Text
from margrave.storage.spec import ReadOptions

_START = re.compile(r"\s*(?:[^\s:]+\s+)?(?:qid:\S+\s+)?\d+:[-+.\d][-+.,\deE]*(?:\s+\d+:|\s*(?:#|$))")


def looks_like_libsvm(head: Sequence[str], expected: bool) -> bool:
    """Whether most lines that hold more than a label go on with a feature."""
    rows = [line for line in head if not line.lstrip().startswith("#")]
    matches = [bool(_START.match(row)) for row in rows if ":" in row or len(row.partition("#")[0].split(None, 1)) > 1]
    if not matches:
        return expected and not any(re.search("[,;|]", row) for row in rows)
    return 2 * sum(matches) > len(matches)


class Libsvm(Table):
    header = Header(("label",), True)
    form = "LIBSVM"
    indexed = True

    def __init__(self, text: Text, options: ReadOptions) -> None:
        self.name, self._text, self._options = text.name, text, options

    def batches(self, positions: Sequence[int]) -> Iterator[Batch]:
        rows, numbers, size = [], [], 0
        skip = self._options.skip or 0
        for number, line in islice(enumerate(self._text.lines(), 1), skip, None):
            if row := line.partition("#")[0].replace("\ufeff", "").strip():
                rows.append(row)
                numbers.append(number)
                size += len(row) + 40
            if size > MAX_LINE // 2:
                yield self._batch(rows, numbers)
                rows, numbers, size = [], [], 0
        if rows:
            yield self._batch(rows, numbers)

    def _batch(self, rows: list[str], numbers: list[int]) -> Batch:
        def place(row: int) -> str:
            return f"{self.name}, line {numbers[row]}"

        try:
            labels, features = _parse(pa.array(rows, pa.string()), self._options.decimal or ".")
        except BadCell as bad:
            raise InputError(f"{place(bad.row)}: {bad.problem}") from None
        return Batch({0: labels}, len(rows), place, features)


def _parse(lines: pa.Array, mark: str) -> tuple[pa.Array, sparse.csr_array]:
    split = pc.utf8_split_whitespace(lines)
    words, starts = split.values, as_numpy(split.offsets)
    firsts = words.take(split.offsets[:-1])
    unlabelled = pc.match_substring(firsts, ":")
    is_cell = ~pc.starts_with(words, "qid:").to_numpy(zero_copy_only=False)
    is_cell[starts[:-1]] &= unlabelled.to_numpy(zero_copy_only=False)
    ends = np.append(0, np.cumsum(is_cell))[starts].astype(np.int32)
    cells = words.filter(is_cell)

    def refuse(cell: int, problem: Callable[[str], str]) -> BadCell:
        return BadCell(int(np.searchsorted(ends, cell, "right")) - 1, problem(cells[cell].as_py()))

    halves = pc.split_pattern(cells, ":", max_splits=1)
    if (wrong := np.flatnonzero(np.diff(as_numpy(halves.offsets)) != 2)).size:
        raise refuse(wrong[0], lambda cell: f"{shown(cell)} is not index:value")
    texts = pc.list_element(halves, 1)
    try:
        indices, values = _indices(pc.list_element(halves, 0)), read_numbers(texts, mark)
    except BadCell as bad:
        problem = f"is not index:value, with a number for the value and an index from 0 to the limit of {MAX_INDEX:,}"
        raise refuse(bad.row, lambda cell: f"{shown(cell)} {problem}") from None
    if (comma := pc.index(pc.match_substring(texts, "," if mark == "." else "."), True).as_py()) >= 0:
        raise refuse(comma, lambda cell: f"{shown(cell)} does not have the decimal mark {mark!r}; see --decimal")
    if (empty := pc.index(texts, "").as_py()) >= 0:
        raise refuse(empty, lambda cell: f"{shown(cell)} has no value")
    if (found := first_too_large(values)) is not None:
        raise refuse(found[0], too_large)

    features = sparse.csr_array((values.copy(), indices.copy(), ends), (len(lines), MAX_INDEX + 1))
    if not features.has_canonical_format:
        sizes = np.diff(ends)
        features.sum_duplicates()
        if (repeats := np.flatnonzero(np.diff(features.indptr) != sizes)).size:
            raise BadCell(int(repeats[0]), "an index occurs twice")
    return pc.if_else(unlabelled, None, firsts), features


def _indices(texts: pa.Array) -> Array:
    if pc.all(pc.ascii_is_decimal(texts), min_count=0).as_py() and (pc.max(pc.binary_length(texts)).as_py() or 0) < 10:
        indices = as_numpy(texts.cast(pa.int32()))
        if indices.max(initial=0) <= MAX_INDEX:
            return indices
    return convert(texts, _index, np.int32)


def _index(text: str) -> int:
    if not (text.isdecimal() and int(text) <= MAX_INDEX):
        raise ValueError(text)
    return int(text)
