"""Arguments, facts and references as strict JSON, and back."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from margrave.storage.blobs import BlobRef
from margrave.storage.packs import COLUMNS, PackRef

_READERS: dict[str, Any] = {
    "$blob": BlobRef.from_json,
    **{f"${part}": partial(lambda part, fields: PackRef(part, *fields), part) for part in COLUMNS},
    "$float": float,
    "$dict": lambda pairs: {key: decode(item) for key, item in pairs},
}


def encode(value: Any) -> Any:
    """Tuples become lists and numpy scalars Python's. What JSON lacks becomes an object with one key, such as $blob."""
    match value:
        case BlobRef():
            return {"$blob": value.to_json()}
        case PackRef():
            return {f"${value.part}": [value.task_id, value.attempt, value.checksum]}
        case np.generic():
            return encode(value.item())
        case float() if not math.isfinite(value):
            return {"$float": repr(value)}
        case None | str() | int() | float():
            return value
        case list() | tuple():
            return [encode(item) for item in value]
        case Mapping() if all(isinstance(key, str) and key not in _READERS for key in value):
            return {key: encode(item) for key, item in value.items()}
        case Mapping():
            return {"$dict": [[encode(key), encode(item)] for key, item in value.items()]}
    raise TypeError(f"the ledger cannot store a {type(value).__name__}")


def decode(value: Any) -> Any:
    if isinstance(value, list):
        return [decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    if len(value) == 1 and (tag := next(iter(value))) in _READERS:
        return _READERS[tag](value[tag])
    return {key: decode(item) for key, item in value.items()}
