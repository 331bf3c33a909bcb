"""Memory for hot loops: aligned, and used again, since the first touch of a page can cost more than filling it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from margrave.algorithms.rows import Array

# Buffers by capacity. Only the pages that were used take up memory.
_idle: dict[int, list[Array]] = {megabytes * 2**20: [] for megabytes in (32, 256, 640)}


def aligned(shape: tuple[int, ...], dtype: Any) -> Array:
    """An uninitialised array that starts on a cache line, so that no load of a register straddles two."""
    memory = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.__array_interface__["data"][0] % 64)


@contextmanager
def borrowed(length: int, dtype: Any) -> Iterator[Array]:
    """An aligned, uninitialised array that later callers will use again."""
    size = length * np.dtype(dtype).itemsize
    capacity = min((capacity for capacity in _idle if capacity >= size), default=size)
    idle = _idle.get(capacity, [])
    try:
        memory = idle.pop()
    except IndexError:
        memory = aligned((capacity,), np.uint8)
    try:
        yield memory[:size].view(dtype)
    finally:
        idle.append(memory)


def release() -> None:
    """Give back the memory that is not in use, except for the smallest buffers."""
    for capacity in sorted(_idle)[1:]:
        _idle[capacity].clear()
