"""Parquet files, whose columns keep the types that they declare."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from margrave.errors import InputError, printable
from margrave.models.encoding.cells import is_text
from margrave.models.encoding.names import Header
from margrave.storage.reading.table import Batch, Table, batch_rows


class Parquet(Table):
    form = "Parquet"

    def __init__(self, path: Path, name: str) -> None:
        self.name = name
        with self._explained():
            # Without a buffer size, Arrow holds a whole row group of every column.
            self._file = pyarrow.parquet.ParquetFile(
                pa.OSFile(bytes(path)),
                buffer_size=2**16,
                pre_buffer=False,
                page_checksum_verification=True,
                coerce_int96_timestamp_unit="us",  # as nanoseconds, Spark's 9999-12-31 wraps round to 1816
            )
            self._schema = self._file.schema_arrow
            self._stored = self._schema.names
        with self.named():
            self.header = Header.of(self._stored)

    def declared_type(self, position: int) -> pa.DataType:
        return self._schema.field(position).type

    def batches(self, positions: Sequence[int]) -> Iterator[Batch]:
        positions, done = sorted(set(positions)), 0
        names = [self._stored[position] for position in positions]
        by_name = len(set(self._stored)) == len(self._stored) and not any(map(pa.types.is_nested, self._schema.types))
        kinds = map(self.declared_type, positions)
        texts = [slot for slot, kind in enumerate(kinds) if is_text(kind) or pa.types.is_dictionary(kind)]
        with self._explained():
            for batch in self._file.iter_batches(batch_rows(len(names)), None, names if by_name else None, False):
                columns = (batch if by_name else batch.select(positions)).columns
                for slot in texts:
                    columns[slot].validate(full=True)
                if batch.num_rows:
                    yield Batch(dict(zip(positions, columns, strict=True)), batch.num_rows, partial(self._place, done))
                done += batch.num_rows

    def _place(self, first: int, row: int) -> str:
        return f"{self.name}, row {first + row + 1}"

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, UnicodeError) as error:
            cause = printable(str(error).strip())
            raise InputError(f"cannot read {self.name} as Parquet; it may be cut short or damaged: {cause}") from None
