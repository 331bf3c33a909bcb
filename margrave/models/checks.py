"""Checks on arrays that were read from a file."""

from collections.abc import Mapping

import numpy as np

from margrave.algorithms.rows import Array, plain


def spans(starts: Array, entries: int) -> bool:
    """Whether ``starts`` rises from 0 to ``entries``."""
    whole = starts.ndim == 1 and len(starts) > 0 and starts.dtype.kind == "i"
    return bool(whole and starts[0] == 0 and starts[-1] == entries and np.all(starts[1:] >= starts[:-1]))


def vector(arrays: Mapping[str, Array], name: str, dtype: type) -> Array:
    array = arrays[name]
    if array.ndim != 1 or array.dtype != dtype or not np.isfinite(array).all():
        raise ValueError(f"{name} is not a list of finite {np.dtype(dtype)} numbers")
    return plain(array, dtype)
