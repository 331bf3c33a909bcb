"""What every kind of file looks like to the code that learns from it or predicts for it."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import pyarrow as pa

from margrave.algorithms.rows import Rows
from margrave.algorithms.threads import checkpoint, thread_count
from margrave.errors import InputError
from margrave.models.encoding.cells import BadCell, counted, shown
from margrave.models.encoding.names import Header

R = TypeVar("R")

BATCH_CELLS = 2**21
_MOST_THREADS = 8


@dataclass(frozen=True)
class Batch:
    columns: dict[int, pa.Array]
    """The columns that were asked for, by position."""
    rows: int
    place: Callable[[int], str]
    """Where a row is, for a message. This may read the file again."""
    indexed: Rows | None = None
    """The features of LIBSVM rows. A cell's column is its index in the file."""

    @contextmanager
    def located(self, column: str | None = None) -> Iterator[None]:
        """Turn a BadCell into an error that names its file, line and column."""
        try:
            yield
        except BadCell as bad:
            raise InputError(
                f"{self.place(bad.row)}, column {shown(bad.column or column or '')}: {bad.problem}"
            ) from None


class Table(ABC):
    """An open file. A LIBSVM file has one column, its label, and its features come beside that."""

    name: str
    header: Header
    form: str
    """How the file is written, in a few words."""
    indexed = False
    doubts_points = False
    skipped = 0
    """The number of titles, notes and rules above the rows."""
    passed_over: Mapping[str, int] = {}
    """How many rows ``batches`` has left out, by what they were."""

    @abstractmethod
    def batches(self, positions: Sequence[int]) -> Iterator[Batch]:
        """All rows, in order and in bounded memory. No batch is empty."""

    def declared_type(self, position: int) -> pa.DataType | None:
        """The type that the file gives a column, if it gives one."""
        return None

    @contextmanager
    def named(self) -> Iterator[None]:
        """Put the file's name before an error about its columns."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None


def passed_over_notes(rows: Mapping[str, int]) -> list[str]:
    return [f"Skipped {counted(count, 'row')} {what}" for what, count in rows.items() if count]


def batch_rows(width: int) -> int:
    return min(max(BATCH_CELLS // max(width, 1), 1024 if width < 16_000 else 128), 2**16)


def in_order(steps: Iterable[Callable[[], R]]) -> Iterator[R]:
    """Run the steps on threads, a few ahead of the caller, and give their results and errors in order."""
    threads = min(thread_count(), _MOST_THREADS)
    running: deque[Future[R]] = deque()
    steps = iter(steps)
    with ThreadPoolExecutor(threads, "margrave-read") as pool:
        while True:
            checkpoint()
            try:
                running.append(pool.submit(next(steps)))
            except StopIteration:
                break
            except InputError:
                for earlier in running:
                    earlier.result()
                raise
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
