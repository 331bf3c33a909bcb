"""The file of predictions, as CSV or Parquet."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from margrave.algorithms.rows import Arrays
from margrave.errors import InputError
from margrave.models.encoding.cells import BadCell, as_text, shown
from margrave.models.encoding.numbers import is_numeric
from margrave.models.model import Model
from margrave.storage.files import check_output, replacing
from margrave.storage.spec import PredictSpec

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_FORMULA = r"^(?:\s*[=@\x{ff1d}\x{ff20}]|\s*[-+\x{ff0b}\x{ff0d}][\s\S]|[\t\r])"
_NUMBER = r"^ *[+-](?:[0-9]+(?:[.,][0-9]*)*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)? *$"


def check_request(model: Model, request: PredictSpec) -> None:
    """Refuse before any work what could not be written at its end."""
    if request.proba:
        model.require_probabilities()
    if Path(request.output.lower()).suffix in (".xlsx", ".xls", ".json", ".jsonl", ".zip", ".xz"):
        raise InputError("predictions are written as .csv, .tsv or .parquet")
    check_output(request.output, request.paths)


def write_predictions(model: Model, request: PredictSpec, blocks: Iterable[tuple[pa.Table, Arrays]]) -> int:
    """Write each block's kept columns and answer, and return the number of rows. There is at least one block."""
    rows, path = 0, Path(request.output.lower())
    names = pa.array(model.encoding.labels.names)
    is_parquet = path.suffix in (".parquet", ".pq")
    classes = pa.array(model.classes_.tolist()) if is_parquet else names

    def tables() -> Iterator[pa.Table]:
        nonlocal rows
        for kept, answer in blocks:
            columns = {"prediction": classes.take(answer["class"])}
            if request.proba:
                shares = np.ascontiguousarray(answer["probabilities"].T)
                columns |= {f"proba_{name}": own for name, own in zip(names.to_pylist(), shares, strict=True)}
            if clash := set(columns) & set(kept.column_names):
                raise InputError(f"--keep: the output has a column {shown(clash.pop())} of its own")
            rows += len(answer["class"])
            yield pa.table(dict(zip(kept.column_names, kept.columns, strict=True)) | columns)

    with replacing(request.output) as draft:
        compression = _COMPRESSIONS.get(path.suffix)
        with pa.output_stream(pa.OSFile(bytes(draft), "wb"), compression=compression) as file:
            if is_parquet:
                _write_parquet(file, tables())
            else:
                _write_text(file, tables(), "\t" if ".tsv" in path.suffixes[-2:] else ",")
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
                raise InputError(f"--keep: a column's type differs between the files ({error})") from None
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
        raise InputError(f"--keep {shown(name)}: {bad.problem}; write Parquet instead") from None
