"""The parts that SQL keeps, in their stored form: for each task, JSON arrays with an array for each entry.

A row for each entry would cost more than the work that made it. Views unnest the arrays for users.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson

from margrave.algorithms.rows import Array, Arrays, plain
from margrave.errors import MargraveError
from margrave.storage.blobs import checksum
from margrave.storage.values import CLASS_VECTORS, FEATURE_WEIGHTS, ROW_CHOICES, SUPPORT, SWARM, Ref

COLUMNS: dict[str, dict[str, Any]] = {
    SUPPORT: {"pair": np.int32, "row_id": np.int64, "coefficient": np.float64},
    SWARM: {
        "bacterium": np.int32,
        **dict.fromkeys(("c", "gamma", "fitness", "accuracy", "support_share"), np.float64),
        "sample_rows": np.int64,
        **dict.fromkeys(("best_c", "best_gamma", "best_fitness"), np.float64),
        **dict.fromkeys(("swarm_c", "swarm_gamma", "swarm_fitness"), np.float64),
    },
    FEATURE_WEIGHTS: {"feature": np.int64, "weight": np.float64, "kept": np.bool_},
    ROW_CHOICES: {"row_id": np.int64, "kept": np.bool_},
    CLASS_VECTORS: {"row_id": np.int64, "forest": np.int32, "shares": np.uint8},
}
"""Each part's arrays. They are an entry's fields, but that of a class vector is [row id, forest, total, shares...]."""

PIECE_NUMBERS = 2**21
"""About the most numbers in one JSON array. SQLite and PostgreSQL both refuse a value of a gigabyte."""

_SHARED = "forest"  # the one array that does not have an item for each row


@dataclass(frozen=True)
class PackRef(Ref):
    part: str
    task_id: int
    attempt: int
    checksum: str


def pack(part: str, arrays: Arrays, task_id: int, attempt: int) -> tuple[PackRef, list[str]]:
    """The part's pieces, of which there is at least one. ``arrays`` come from ``typed``."""
    rows = len(next(iter(arrays.values())))
    step = max(PIECE_NUMBERS * rows // max(sum(array.size for array in arrays.values()), 1), 1)
    pieces = []
    for first in range(0, rows or 1, step):
        own = {name: array if name == _SHARED else array[first : first + step] for name, array in arrays.items()}
        table = _vector_table(own) if part == CLASS_VECTORS else np.column_stack(list(own.values()))
        pieces.append(orjson.dumps(table, option=orjson.OPT_SERIALIZE_NUMPY).decode())
    return PackRef(part, task_id, attempt, _checksum(pieces)), pieces


def unpack(ref: PackRef, pieces: Sequence[str]) -> Arrays:
    if _checksum(pieces) != ref.checksum:
        raise MargraveError(
            f"the part {ref.part} of task {ref.task_id} in the ledger is missing or was changed; resume with --restart"
        )
    parsed = [_parse(ref.part, piece.encode()) for piece in pieces]
    return parsed[0] | {name: np.concatenate([own[name] for own in parsed]) for name in parsed[0] if name != _SHARED}


def _checksum(pieces: Sequence[str]) -> str:
    return checksum(memoryview(piece.encode()) for piece in pieces)


def _parse(part: str, text: bytes) -> Arrays:
    flat, columns = text.translate(None, b"[]"), COLUMNS[part]
    if part == CLASS_VECTORS:
        width = text.count(b",", 0, text.find(b"]")) + 1
        return _vectors(np.fromstring(flat, np.int64, sep=",").reshape(-1, max(width, 3)))
    # One flat list parses several times as fast as a list for each entry.
    table = np.array(orjson.loads(b"[%b]" % flat), np.float64).reshape(-1, len(columns))
    return typed(part, dict(zip(columns, table.T, strict=True)))


def typed(part: str, arrays: Arrays) -> Arrays:
    """The arrays as ``unpack`` would return them. JSON has null for whatever is not finite, and that is read as NaN."""
    columns = COLUMNS[part]
    if set(arrays) != set(columns):
        raise ValueError(f"the part {part} has the arrays {', '.join(columns)}, not {', '.join(arrays)}")
    cast = {name: plain(arrays[name], dtype) for name, dtype in columns.items()}
    reals = [name for name, dtype in columns.items() if dtype == np.float64 and np.isinf(cast[name]).any()]
    return cast | {name: np.where(np.isinf(cast[name]), np.nan, cast[name]) for name in reals}


def _vector_table(arrays: Arrays) -> Array:
    rows, forests, classes = arrays["shares"].shape
    table = np.empty((rows, forests, 3 + classes), np.min_scalar_type(max(arrays["row_id"].max(initial=0), 2**31)))
    table[..., 0], table[..., 1], table[..., 3:] = arrays["row_id"][:, None], arrays["forest"], arrays["shares"]
    table[..., 2] = np.einsum("rfc->rf", table[..., 3:])
    return table.reshape(rows * forests, 3 + classes)


def _vectors(table: Array) -> Arrays:
    forests = max(int(np.count_nonzero(table[:, 0] == table[:1, 0])), 1)
    shares = table[:, 3:].reshape(len(table) // forests, forests, table.shape[1] - 3)
    return typed(CLASS_VECTORS, {"row_id": table[::forests, 0], "forest": table[:forests, 1], "shares": shares})
