"""Support sets in the form that SQL keeps: one JSON array of [pair, row id, coefficient] for each task.

A row for each entry would cost more than the solve. The view ``support_sets`` unnests the arrays for users.
"""

from dataclasses import dataclass

import numpy as np
import orjson

from margrave.algorithms.rows import Arrays
from margrave.errors import MargraveError
from margrave.storage.blobs import checksum
from margrave.storage.values import Ref

_COLUMNS = {"pair": np.int32, "row_id": np.int64, "coefficient": np.float64}


@dataclass(frozen=True)
class SupportRef(Ref):
    task_id: int
    attempt: int
    checksum: str


def pack(arrays: Arrays, task_id: int, attempt: int) -> tuple[SupportRef, str]:
    if set(arrays) != set(_COLUMNS):
        raise ValueError(f"a support set has the arrays {', '.join(_COLUMNS)}, not {', '.join(arrays)}")
    table = np.column_stack([arrays[name].astype(np.float64) for name in _COLUMNS])
    text = orjson.dumps(table, option=orjson.OPT_SERIALIZE_NUMPY)
    return SupportRef(task_id, attempt, checksum([memoryview(text)])), text.decode()


def unpack(ref: SupportRef, entries: str | None) -> Arrays:
    text = (entries or "").encode()
    if checksum([memoryview(text)]) != ref.checksum:
        raise MargraveError(
            f"the support set of task {ref.task_id} in the ledger is missing or was changed; resume with --restart"
        )
    # One flat list parses several times as fast as a list for each entry.
    table = np.array(orjson.loads(b"[%b]" % text.translate(None, b"[]")), np.float64).reshape(-1, len(_COLUMNS))
    return typed(dict(zip(_COLUMNS, table.T, strict=True)))


def typed(arrays: Arrays) -> Arrays:
    """The arrays as ``unpack`` would return them."""
    return {name: np.require(arrays[name], dtype, ["C", "A", "W"]) for name, dtype in _COLUMNS.items()}
