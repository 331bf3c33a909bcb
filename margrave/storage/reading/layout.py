"""How a delimited file is laid out: its separator, the line where the table starts, and whether that is a header."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from margrave.errors import InputError
from margrave.models.encoding.cells import is_missing, name_key, tidy
from margrave.models.encoding.dates import is_date
from margrave.models.encoding.limits import MAX_LINE
from margrave.models.encoding.names import LABEL_NAMES, Header, check_width
from margrave.models.encoding.numbers import is_number
from margrave.storage.spec import ReadOptions

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_SAMPLE_ROWS, _SAMPLE_COLUMNS = 20, 20

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))


@dataclass(frozen=True)
class Layout:
    separator: str
    header: Header
    above: int
    """The number of lines above the rows that are not the header."""
    start: int
    """The number of lines above the first row of data."""


@dataclass(frozen=True)
class Record:
    start: int
    end: int
    cells: list[str]


@dataclass(frozen=True)
class Expected:
    """What the command line, the model or an earlier file leads one to expect."""

    given: Sequence[str] = ()
    header: Header | None = None
    indexed: bool = False

    def heads(self, first: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
        """Whether the row holds a given name that is no value of its column, or most names of the known header."""
        keys = [name_key(cell) for cell in first]
        given = {name_key(name) for name in (*self.given, *LABEL_NAMES) if not name.isdecimal()}
        if any(key in given and not _recurs(first, body, position) for position, key in enumerate(keys)):
            return True
        names = {name_key(name) for name in self.header.names} if self.header and self.header.named else set()
        return 2 * len(names & set(keys)) > min(len(keys), len(names)) and len(set(keys)) > 0.9 * len(keys)


def split(lines: Iterable[str], separator: str, *, strict: bool = False) -> "csv.Reader":  # type: ignore[name-defined]
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def find_layout(head: Sequence[str], options: ReadOptions, expected: Expected) -> Layout:
    """The layout of a file whose lines, after those that the options skip, start with ``head``."""
    declared = re.fullmatch(r'"?sep=([\t -!#-~])"?[;,]*\s*', head[0])  # a line that Excel understands
    hidden = (options.skip or 0) + bool(declared)
    head = head[bool(declared) :]
    separator = options.separator or (declared[1] if declared else _separator(head))
    records = list(_records(head, separator))
    if not records:
        raise InputError("there are no rows")
    if separator == " " and options.header is not False:
        records = [_uncommented(record, expected) for record in records]
    if options.skip is None and options.header is not False:
        records = _without_preamble(records, expected)
    first, body = records[0], [record.cells for record in records[1:]]
    check_width(len(first.cells))
    if not (_is_header(first.cells, body, expected) if options.header is None else options.header):
        header = Header.numbered(len(first.cells), not any(record.cells[-1].strip() for record in records))
        return Layout(separator, header, hidden + first.start, hidden + first.start)
    names = first.cells
    if len(body) > 1 and all(len(cells) == len(names) + 1 for cells in body[:-1]):
        # Either each row ends with a separator, or it starts with a name of its own, as R writes them.
        if not any(tidy(cells[-1]) for cells in body[:-1]):
            names = [*names, ""]
        elif _are_row_names([cells[0] for cells in body], head[first.start], separator):
            names = ["", *names]
    ruled = bool(body) and all(not cell.strip("- ") for cell in body[0])  # an underline, or units that are all none
    return Layout(separator, Header.of(names), hidden + first.start + ruled, hidden + records[ruled].end)


def _records(head: Sequence[str], separator: str) -> Iterator[Record]:
    reader, start = split(head, separator), 0
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield Record(start, reader.line_num, cells)
            start = reader.line_num
    except csv.Error:
        return  # reading the rows will say what is wrong here


def _uncommented(record: Record, expected: Expected) -> Record:
    """A header without the # that numpy and gnuplot put before it."""
    is_header = record.cells[0] == "#" and expected.heads(record.cells[1:], [])
    return Record(record.start, record.end, record.cells[1:]) if is_header else record


def _are_row_names(cells: Sequence[str], header: str, separator: str) -> bool:
    """Between commas, one cell too many is more often a decimal comma. A measurement is no name."""
    plain = separator in "\t " and all(cell.isdecimal() or not _is_value(cell) for cell in cells)
    return len(set(cells)) == len(cells) and (plain or header.startswith('"'))


def _usual_width(records: Sequence[Record]) -> tuple[int, float]:
    """The width of the table, and the share of the records that have it. Titles and notes are narrower."""
    widths = Counter(len(record.cells) for record in records)
    width = max(widths, key=lambda width: (widths[width] * min(width - 0.5, 3), width), default=1)
    return width, widths[width] / max(len(records), 1)


def _separator(head: Sequence[str]) -> str:
    """The mark that cuts most lines into the same number of cells. In a tie, the one that text holds least often."""
    shares: dict[str, float] = {}
    for mark in SEPARATORS:
        if any(mark in line for line in head) and not (mark == " " and max(shares.values(), default=0) > 0.3):
            width, share = _usual_width(list(_records(head, mark)))
            shares[mark] = share if width > 1 else 0
    return max(shares, key=shares.__getitem__) if any(shares.values()) else ","


def _without_preamble(records: list[Record], expected: Expected) -> list[Record]:
    """Leave out titles and notes above the table, but never what may be a row of it."""
    width, _ = _usual_width(records)
    filled = [sum(bool(cell.strip()) for cell in record.cells) for record in records]
    most = max(count for count, record in zip(filled, records, strict=True) if len(record.cells) == width)

    def is_note(index: int) -> bool:
        cells = records[index].cells
        sparse = cells[0].startswith("#") or 2 * filled[index] <= most
        return len(cells) != width or (sparse and not expected.heads(cells, []))

    start = next((index for index in range(len(records)) if not is_note(index)), 0)
    if start == 0 or _is_header(records[start].cells, [record.cells for record in records[start + 1 :]], expected):
        return records[start:]
    # No header follows, so the lines above it go only as far as they are clearly no rows.
    start = next(
        index
        for index, record in enumerate(records)
        if index == start
        or (2 * len(record.cells) > width and len(record.cells) > 1 and not _is_comment(record, width))
    )
    return records[start:]


def _is_comment(record: Record, width: int) -> bool:
    return record.cells[0].startswith("#") and len(record.cells) != width


def _is_header(first: Sequence[str], body: Sequence[Sequence[str]], expected: Expected) -> bool:
    if expected.heads(first, body):
        return True
    if _counts_columns(first, body):
        return True
    sample = [at for at in range(len(first)) if min(at, len(first) - 1 - at) < _SAMPLE_COLUMNS and first[at].strip()]
    rows = [cells for cells in body[:_SAMPLE_ROWS] if len(cells) >= len(first)]
    above_values = [at for at in sample if not is_missing(first[at]) and _are_values([cells[at] for cells in rows])]
    words = sum(not _is_value(first[at]) for at in above_values)
    if above_values and (words == 0 or 2 * words > len(above_values)):
        return words > 0
    if any(_recurs(first, body, at) for at in sample if not _is_value(first[at])):
        return False
    if above_values:
        raise InputError("the first row is partly words and partly numbers. Say --header or --no-header")
    if expected.header is not None and not expected.header.named:
        return False
    return not any(_is_value(first[at]) for at in sample) and len({first[at] for at in sample}) == len(sample)


def _counts_columns(first: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
    """Whether the row is 0, 1, 2 ..., as pandas names the columns of an array, beside an index or added columns."""
    numbers = [tidy(cell) for cell in first if tidy(cell).isdecimal()]
    if len(first) < 4 or len(numbers) < 3 or numbers != [str(number) for number in range(len(numbers))]:
        return False
    others = [at for at, cell in enumerate(first) if not tidy(cell).isdecimal()]
    return not any(_is_value(first[at]) or _recurs(first, body, at) for at in others)


def _recurs(first: Sequence[str], body: Sequence[Sequence[str]], position: int) -> bool:
    return any(cells[position].strip() == first[position].strip() for cells in body if len(cells) > position)


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def _are_values(cells: Sequence[str]) -> bool:
    present = [cell for cell in cells if not is_missing(cell)]
    return 2 * sum(map(_is_value, present)) > len(present)
