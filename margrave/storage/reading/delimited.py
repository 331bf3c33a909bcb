"""CSV and TSV files, with every cell as text.

Arrow reads as far as the file is regular. From a line that it refuses or might misread, Python's slower csv module
takes over, which skips what is empty and names the line of what is wrong.
"""

import csv
import re
from collections.abc import Generator, Iterator, Sequence
from functools import partial
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from margrave.errors import InputError
from margrave.models.encoding.cells import counted, is_missing, name_key, raw_bytes, shown
from margrave.models.encoding.limits import MAX_LINE
from margrave.models.encoding.numbers import is_number
from margrave.storage.reading.layout import SEPARATORS, Expected, find_layout, split
from margrave.storage.reading.table import Batch, Table, batch_rows
from margrave.storage.reading.text import Text
from margrave.storage.spec import ReadOptions

_BYTES_PER_COLUMN, _LARGEST_BLOCK = 1024, 2**24
_EMPTY = "in which every cell is empty"
_TOTALS = ("total", "totals", "grand total", "sum")


class Delimited(Table):
    def __init__(self, text: Text, head: Sequence[str], options: ReadOptions, expected: Expected) -> None:
        self.name, self._text = text.name, text
        self.passed_over: dict[str, int] = {_EMPTY: 0}
        with self.named():
            self._layout = layout = find_layout(head, options, expected)
        self.header, mark = layout.header, layout.separator
        self.doubts_points = mark == ";"
        self.form = f"{SEPARATORS.get(mark, repr(mark))}, {'a' if self.header.named else 'no'} header"
        self.skipped = layout.above
        if self.skipped:
            self.form += f", {counted(self.skipped, 'line')} skipped above the rows"
        # Arrow takes a quote after a space for a plain character.
        self._regular = mark != " " and not any(re.search(f'(?:^|{re.escape(mark)}) +"', line) for line in head)

    def batches(self, positions: Sequence[int]) -> Iterator[Batch]:
        done = 0
        for columns in self._without_totals(self._columns()):
            rows = len(columns[0])
            yield Batch({position: columns[position] for position in positions}, rows, partial(self._place, done))
            done += rows

    def _without_totals(self, batches: Iterator[list[pa.Array]]) -> Iterator[list[pa.Array]]:
        """Leave out the sums that a spreadsheet has under its last row."""
        held = None
        for columns in batches:
            if held:
                yield held
            held = columns if _ends_with_totals(columns) else None
            if not held:
                yield columns
        if held:
            self.passed_over["of totals"] = 1
            yield [cells[:-1] for cells in held]

    def _columns(self) -> Iterator[list[pa.Array]]:
        done = (yield from self._by_arrow()) if self._regular else 0
        if done is not None:
            rows, size = [], 0
            for _, cells in islice(self._rows(), done, None):
                rows.append(cells)
                size += sum(map(len, cells))
                if size > MAX_LINE or len(rows) == batch_rows(8 * len(cells)):
                    yield _transposed(rows)
                    rows, size = [], 0
            if rows:
                yield _transposed(rows)

    def _by_arrow(self) -> Generator[list[pa.Array], None, int | None]:
        """Returns None at the end of the file, or the number of rows that it gave before it had to stop."""
        names, done = [str(position) for position in range(len(self.header.names))], 0
        block = min(max(MAX_LINE, _BYTES_PER_COLUMN * len(names)), _LARGEST_BLOCK)
        try:
            for batch in pyarrow.csv.open_csv(
                self._text.open(),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=block, skip_rows=self._layout.start, column_names=names
                ),
                pyarrow.csv.ParseOptions(delimiter=self._layout.separator, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
                ),
            ):
                columns = batch.columns
                if any(b"\n" in content or b"\r" in content for content in map(raw_bytes, columns)):
                    return done  # a stray quote may have swallowed rows
                columns = _without_blank_rows(columns)
                self.passed_over[_EMPTY] += batch.num_rows - len(columns[0])
                if len(columns[0]):
                    yield columns
                    done += len(columns[0])
        except (pa.ArrowInvalid, OSError):
            return done
        return None

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row that is not blank, with the number of its first line."""
        layout, width = self._layout, len(self.header.names)
        own_lines: list[str] = []

        def lines() -> Iterator[str]:
            for line in islice(self._text.lines(), layout.start, None):
                own_lines.append(line)
                yield line

        number, self.passed_over[_EMPTY] = layout.start + 1, 0
        try:
            for cells in split(lines(), layout.separator):
                if len(own_lines) > 1 or (cells[-1:] and cells[-1].endswith(("\n", "\r"))):
                    list(split(own_lines, layout.separator, strict=True))
                if any(map(str.strip, cells)):
                    if len(cells) < width or any(map(str.strip, cells[width:])):
                        raise self._ragged(number, own_lines[0], len(cells))
                    yield number, cells[:width]
                elif len(cells) >= width:
                    self.passed_over[_EMPTY] += 1
                number += len(own_lines)
                own_lines.clear()
        except csv.Error:
            raise InputError(f"{self.name}, line {number}: a quote is opened and not properly closed") from None

    def _ragged(self, number: int, line: str, cells: int) -> InputError:
        return InputError(
            f"{self.name}, line {number}: {shown(line.strip())} has {counted(cells, 'cell')}, and the table has "
            f"{len(self.header.names)}. It was read as: {self.form}; see --separator, --skip and --header"
        )

    def _place(self, first: int, row: int) -> str:
        number = next(islice(self._rows(), first + row, None), None)
        return f"{self.name}, " + (f"line {number[0]}" if number else f"row {first + row + 1}")


def _transposed(rows: list[list[str]]) -> list[pa.Array]:
    return [pa.array([cell or None for cell in cells], pa.string()) for cells in zip(*rows, strict=True)]


def _ends_with_totals(columns: list[pa.Array]) -> bool:
    """Whether the last row starts with a word such as Total, which no row above has there, and goes on in numbers."""
    last = (cells[-1].as_py() or "" for cells in columns)
    at, word = next(((at, cell) for at, cell in enumerate(last) if cell.strip()), (0, ""))
    if name_key(word).removesuffix(":") not in _TOTALS or len(columns[0]) == 1:
        return False
    return all(is_missing(cell) or is_number(cell) for cell in last) and word not in columns[at][:-1].to_pylist()


def _without_blank_rows(columns: list[pa.Array]) -> list[pa.Array]:
    blank = None
    for cells in columns:
        here = pc.or_kleene(pc.is_null(cells), pc.utf8_is_space(cells))
        blank = here if blank is None else pc.and_(blank, here)
        if not blank.true_count:
            return columns
    return [cells.filter(pc.invert(blank)) for cells in columns]
