"""Memory for hot loops: aligned, and used again, since the first touch of a page can cost more than filling it."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from margrave.algorithms.rows import Array

SMALL, LARGE = 32 * 2**20, 704 * 2**20
"""The sizes of buffers. Only the pages that were used take up memory."""


@dataclass(eq=False)
class _Buffer:
    memory: Array
    used: int = 0


_idle: dict[int, list[_Buffer]] = {SMALL: [], LARGE: []}
_turn = threading.Lock()


def aligned(shape: tuple[int, ...], dtype: Any) -> Array:
    """An uninitialised array that starts on a cache line, so that no load of a register straddles two."""
    memory = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.__array_interface__["data"][0] % 64)


@contextmanager
def borrowed(length: int, dtype: Any) -> Iterator[Array]:
    """An aligned, uninitialised array of up to ``LARGE`` bytes, which later callers will use again."""
    size = length * np.dtype(dtype).itemsize
    capacity = SMALL if size <= SMALL else LARGE
    with _turn:
        # The nearest in size to what it has held before, so that not every buffer comes to hold the largest.
        buffer = min(_idle[capacity], key=lambda buffer: abs(buffer.used - size), default=None)
        if buffer:
            _idle[capacity].remove(buffer)
    buffer = buffer or _Buffer(aligned((capacity,), np.uint8))
    buffer.used = max(buffer.used, size)
    try:
        yield np.ndarray(length, dtype, buffer.memory)
    finally:
        with _turn:
            _idle[capacity].append(buffer)


def release() -> None:
    """Give back the large buffers that are not in use."""
    with _turn:
        _idle[LARGE].clear()
