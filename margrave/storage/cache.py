"""Recently used parts, in bounded memory."""

import threading
from collections.abc import Callable
from typing import Any

from cachetools import LRUCache

from margrave.algorithms.rows import Arrays
from margrave.storage.values import Ref

_ENTRY_BYTES = 2048  # about what Python itself needs for an entry


def _size(arrays: Arrays) -> int:
    return _ENTRY_BYTES + sum(array.nbytes for array in arrays.values())


class Cache:
    """Drops the least recently used parts to stay within ``megabytes``. Threads may share one."""

    def __init__(self, megabytes: float) -> None:
        self._parts: LRUCache[Ref, Arrays] = LRUCache(megabytes * 2**20, _size)
        self._lock = threading.Lock()

    def get(self, ref: Ref) -> Arrays | None:
        with self._lock:
            arrays = self._parts.get(ref)
        return None if arrays is None else dict(arrays)

    def put(self, ref: Ref, arrays: Arrays) -> None:
        if _size(arrays) <= self._parts.maxsize:
            with self._lock:
                self._parts[ref] = dict(arrays)

    def forget(self, unwanted: Callable[[Any], bool]) -> None:
        with self._lock:
            for ref in list(filter(unwanted, self._parts)):
                del self._parts[ref]
