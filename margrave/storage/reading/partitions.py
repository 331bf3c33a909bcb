"""Columns that Hive, Spark and pandas keep in the names of folders, as in ``sales/year=2024/part-0.parquet``."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import PurePath
from urllib.parse import unquote

import pyarrow as pa

from margrave.models.encoding.cells import listed, name_key
from margrave.models.encoding.names import Header
from margrave.storage.files import File
from margrave.storage.reading.table import Batch, Table

_NULL = "__HIVE_DEFAULT_PARTITION__"


def varying_keys(files: Iterable[File]) -> list[str]:
    """The keys that tell these files apart. One that they all share may be any folder's name, and teaches nothing."""
    found = [_folder_cells(file) for file in files]
    keys = dict.fromkeys(key for cells in found for key in cells)
    return [key for key in keys if len({cells[key] for cells in found if key in cells}) > 1]


def with_partitions(table: Table, file: File, wanted: Iterable[str]) -> Table:
    """The table, with those of the ``wanted`` columns that it lacks and its folders hold."""
    cells = {key: cell for key, cell in _folder_cells(file).items() if table.header.position(key) is None}
    keys = set(map(name_key, wanted)) if cells else set()
    cells = {key: cell for key, cell in cells.items() if name_key(key) in keys}
    return _Partitioned(table, cells) if cells else table


def _folder_cells(file: File) -> dict[str, str | None]:
    folders = takewhile(lambda name: "=" in name[1:], reversed(PurePath(file.path).parent.parts))
    pairs = [folder.split("=", 1) for folder in folders][::-1]
    return {unquote(key): None if cell == _NULL else unquote(cell) for key, cell in pairs}


class _Partitioned(Table):
    def __init__(self, table: Table, cells: Mapping[str, str | None]) -> None:
        self._table, self._cells = table, dict(enumerate(cells.values(), len(table.header.names)))
        self.name, self.doubts_points, self.skipped = table.name, table.doubts_points, table.skipped
        self.passed_over = table.passed_over
        self.header = Header((*table.header.names, *cells), table.header.named)
        self.form = f"{table.form}, with {listed(cells)} from the folders' names"

    def declared_type(self, position: int) -> pa.DataType | None:
        return None if position in self._cells else self._table.declared_type(position)

    def batches(self, positions: Sequence[int]) -> Iterator[Batch]:
        for batch in self._table.batches([at for at in positions if at not in self._cells] or [0]):
            added = {at: pa.repeat(pa.scalar(cell, pa.string()), batch.rows) for at, cell in self._cells.items()}
            yield replace(batch, columns=batch.columns | added)
