"""Parsed rows, kept in a temporary file, so that text is parsed once and memory does not grow with the table."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from margrave.algorithms.rows import Arrays
from margrave.errors import MargraveError

_IN_MEMORY = 2**26


class Spill:
    """Threads may share one. The file has no name, so it goes however the process ends."""

    def __init__(self) -> None:
        with _explained():
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = threading.Lock()
        self._entries: list[Arrays | tuple[int, list[str]]] = []
        self._held = 0

    def put(self, arrays: Arrays) -> int:
        with self._lock, _explained():
            self._held += sum(array.nbytes for array in arrays.values())
            if self._held <= _IN_MEMORY:
                self._entries.append(arrays)
            else:
                self._entries.append((self._file.seek(0, 2), list(arrays)))
                for array in arrays.values():
                    np.lib.format.write_array(self._file, array, allow_pickle=False)
            return len(self._entries) - 1

    def get(self, number: int) -> Arrays:
        entry = self._entries[number]
        if isinstance(entry, dict):
            return entry
        with self._lock, _explained():
            self._file.seek(entry[0])
            return {name: np.lib.format.read_array(self._file) for name in entry[1]}

    def close(self) -> None:
        self._entries.clear()
        self._file.close()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MargraveError(f"cannot keep rows in the temporary folder (set TMPDIR to change it): {error}") from error
