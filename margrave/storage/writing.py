"""Writing a table block by block, as Parquet, or as CSV that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from margrave.errors import InputError
from margrave.models.encoding.cells import BadCell, as_text, shown
from margrave.models.encoding.numbers import is_numeric
from margrave.storage.files import check_output, replacing

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_FORMULA = r"^(?:\s*[=@\x{ff1d}\x{ff20}]|\s*[-+\x{ff0b}\x{ff0d}][\s\S]|[\t\r])"
_NUMBER = r"^ *[+-](?:[0-9]+(?:[.,][0-9]*)*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)? *$"


def check_table_output(output: str, what: str, inputs: Iterable[str] = ()) -> None:
    """Refuse before any work a file that could not be written at its end. ``what`` is a plural, for the message."""
    if Path(output.lower()).suffix in (".xlsx", ".xls", ".json", ".jsonl", ".zip", ".xz"):
        raise InputError(f"{what} are written as .csv, .tsv or .parquet")
    check_output(output, inputs)


def is_parquet(output: str) -> bool:
    return Path(output.lower()).suffix in (".parquet", ".pq")


def write_tables(output: str, tables: Iterable[pa.Table]) -> int:
    """Write one or more tables with the same columns, in the format that the name ends in. Returns their rows."""
    rows, path = 0, Path(output.lower())

    def counted() -> Iterator[pa.Table]:
        nonlocal rows
        for table in tables:
            rows += table.num_rows
            yield table

    with replacing(output) as draft:
        compression = _COMPRESSIONS.get(path.suffix)
        with pa.output_stream(pa.OSFile(bytes(draft), "wb"), compression=compression) as file:
            if is_parquet(output):
                _write_parquet(file, counted())
            else:
                _write_text(file, counted(), "\t" if ".tsv" in path.suffixes[-2:] else ",")
    return rows


def escape_formulas(cells: pa.Array) -> pa.Array:
    """Put an apostrophe before what a spreadsheet would run. Numbers such as -1 and +1 stay as they are."""
    risky = pc.match_substring_regex(cells, _FORMULA)
    if not risky.true_count:
        return cells
    risky = pc.and_not(risky, pc.match_substring_regex(cells, _NUMBER))
    return pc.if_else(risky, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)


def _write_parquet(file: pa.NativeFile, tables: Iterator[pa.Table]) -> None:
    from pyarrow.parquet import ParquetWriter

    first = next(tables)
    with ParquetWriter(file, first.schema) as writer:
        for table in chain([first], tables):
            try:
                table = table.cast(first.schema)
            except pa.ArrowException as error:
                raise InputError(f"a column's type differs between the files ({error})") from None
            writer.write_table(table)


def _write_text(file: pa.NativeFile, tables: Iterator[pa.Table], separator: str) -> None:
    for number, table in enumerate(tables):
        if not number:
            file.write(_header(table.column_names, separator))
        texts = [_for_text(name, table[name].combine_chunks()) for name in table.column_names]
        table = pa.table(texts, table.column_names)
        # Arrow quotes either all text or none, and refuses the latter if a cell needs quotes.
        for quoting in "none", "needed":
            lines = pa.BufferOutputStream()
            try:
                options = pyarrow.csv.WriteOptions(include_header=False, delimiter=separator, quoting_style=quoting)
                pyarrow.csv.write_csv(table, lines, options)
                break
            except pa.ArrowInvalid:
                if quoting == "needed":
                    raise
        file.write(lines.getvalue())


def _header(names: Sequence[str], separator: str) -> bytes:
    line = io.StringIO()
    csv.writer(line, delimiter=separator).writerow(escape_formulas(pa.array(names)).to_pylist())
    return line.getvalue().removesuffix("\r\n").encode() + b"\n"


def _for_text(name: str, cells: pa.Array) -> pa.Array:
    try:
        return cells if is_numeric(cells.type) else escape_formulas(as_text(cells))
    except BadCell as bad:
        raise InputError(f"the column {shown(name)}: {bad.problem}; write Parquet instead") from None
