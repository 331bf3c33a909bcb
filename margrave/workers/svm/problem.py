"""What every SVM task is told about the problem, and the form of a support set."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from margrave.algorithms.kernels import Kernel
from margrave.algorithms.rows import Array, Arrays, Rows, pack_rows


@dataclass(frozen=True)
class Problem:
    kernel: Kernel
    costs: Sequence[float]
    """For each class, C times its weight."""
    tol: float
    max_iter: int

    @property
    def classes(self) -> int:
        return len(self.costs)

    def row_costs(self, chunk: Mapping[str, Array]) -> Array:
        return np.asarray(self.costs)[chunk["label"]] * chunk["weight"]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Problem":
        return cls(**{**fields, "kernel": Kernel(**fields["kernel"])})


def pack_sources(rows: Rows, ids: Array, order: Array, where: Array, pairs: Array) -> Arrays:
    """Entry e puts row ``where[e]`` in ``pairs[e]``. Each row is packed once, in ``order``."""
    used = order[np.isin(order, where, kind="table")]
    source = np.empty(len(ids), np.int32)
    source[used] = np.arange(len(used))
    return {**pack_rows(rows[used]), "id": ids[used], "source": source[where], "pair": pairs.astype(np.int32)}


def support_set(ids: Array, pairs: Array, coef: Array) -> Arrays:
    """The part that goes to SQL."""
    return {"pair": pairs.astype(np.int32), "row_id": ids.astype(np.int64), "coefficient": coef}


def joined(parts: Sequence[Array], dtype: Any = np.float64) -> Array:
    return np.concatenate([np.empty(0, dtype), *parts]).astype(dtype, copy=False)
