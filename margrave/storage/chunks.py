"""Cutting a stream of encoded rows into chunks."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from margrave.algorithms.rows import Array, Rows, pack_rows, stack_rows
from margrave.storage.blobs import BlobRef, Blobs

CHUNK_ROWS = 32_000
_SINGLE_CHUNK_ROWS, _MANY_CHUNKS, _CHUNK_BYTES = 60_000, 64, 128 * 2**20
_WRITERS = 2


@dataclass(frozen=True)
class Part:
    """Encoded rows, with arrays that have one entry for each."""

    rows: Rows
    columns: dict[str, Any]

    def __len__(self) -> int:
        return int(self.rows.shape[0])

    def __getitem__(self, chosen: slice | Array) -> "Part":
        return Part(self.rows[chosen], {name: values[chosen] for name, values in self.columns.items()})


def most_rows(row_bytes: float) -> int:
    return max(1, int(_CHUNK_BYTES / max(row_bytes, 1)))


def chunk_sizes(rows: int, row_bytes: float, chunks: int | None = None) -> list[int]:
    """Near-equal sizes that add up to ``rows``."""
    if chunks is None:
        chunks = 1 if rows <= _SINGLE_CHUNK_ROWS else min(round(rows / CHUNK_ROWS), _MANY_CHUNKS)
        chunks = max(chunks, -(-rows // most_rows(row_bytes)))
    chunks = min(chunks, rows)
    return [rows // chunks + (index < rows % chunks) for index in range(chunks)]


class ChunkWriter:
    """Stores rows as blobs ``prefix-0``, ``prefix-1`` ... of the given sizes; the last may be short.

    Storing is mostly waiting for a disk or a network, so it happens in the background. It ends with the block.
    """

    def __init__(self, blobs: Blobs, prefix: str, sizes: Iterable[int]) -> None:
        self._blobs, self._prefix = blobs, prefix
        self._sizes: Iterator[int] = iter(sizes)
        self._pending: list[Part] = []
        self._room = 0
        self._pool = ThreadPoolExecutor(_WRITERS, "margrave-store")
        self._writes: list[Future[BlobRef]] = []
        self.chunks: list[BlobRef] = []
        self.chunk_rows: list[int] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        with self._pool:
            if failure is None:
                self._flush()
                self.chunks = [write.result() for write in self._writes]

    def add(self, part: Part) -> None:
        start = 0
        while start < len(part):
            self._room = self._room or next(self._sizes)
            taken = min(self._room, len(part) - start)
            self._pending.append(part if taken == len(part) else part[start : start + taken])
            start, self._room = start + taken, self._room - taken
            if not self._room:
                self._flush()

    def _flush(self) -> None:
        if self._pending:
            self.chunk_rows.append(sum(map(len, self._pending)))
            if len(self._writes) >= _WRITERS:
                self._writes[-_WRITERS].result()
            self._writes.append(self._pool.submit(self._store, f"{self._prefix}-{len(self._writes)}", self._pending))
            self._pending = []

    def _store(self, key: str, parts: list[Part]) -> BlobRef:
        arrays = pack_rows(stack_rows([part.rows for part in parts]))
        arrays |= {name: np.concatenate([part.columns[name] for part in parts]) for name in parts[0].columns}
        parts.clear()
        return self._blobs.write(key, {"rows": arrays}, cache=False)["rows"]
