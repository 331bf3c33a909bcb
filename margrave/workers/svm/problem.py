"""What every SVM task is told about the problem, and the form of a support set."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from margrave.algorithms.kernels import Kernel
from margrave.algorithms.layouts.points import Weights
from margrave.algorithms.rows import Array, Arrays, Rows, pack_rows, stack_rows, unpack_rows
from margrave.models.svm import Svm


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


def stack_sources(parts: Sequence[Arrays]) -> Arrays:
    """Several results of ``pack_sources`` as one. Any further arrays are joined end to end."""
    firsts = np.cumsum([0, *(len(part["id"]) for part in parts[:-1])])
    return {
        **{name: np.concatenate([part[name] for part in parts]) for name in parts[0] if not name.startswith("x")},
        **pack_rows(stack_rows([unpack_rows(part) for part in parts])),
        "source": np.concatenate([part["source"] + first for part, first in zip(parts, firsts, strict=True)]),
    }


def merged(parts: Iterable[Arrays]) -> Iterator[Arrays]:
    """Stack small sets of sources, since each set costs a pass over the targets."""
    waiting: list[Arrays] = []
    for part in parts:
        waiting.append(part)
        if sum(len(part["id"]) for part in waiting) >= 4096:
            yield stack_sources(waiting)
            waiting = []
    if waiting:
        yield stack_sources(waiting)


def support_set(ids: Array, pairs: Array, coef: Array) -> Arrays:
    """The part that goes to SQL."""
    return {"pair": pairs.astype(np.int32), "row_id": ids.astype(np.int64), "coefficient": coef}


def build_svm(problem: Problem, vectors: Sequence[Arrays], sets: Sequence[Arrays], verdict: Arrays) -> Svm:
    """The model whose support vectors and support set are in these pieces."""
    row_ids, pairs, values = (
        np.concatenate([part[name] for part in sets]) for name in ("row_id", "pair", "coefficient")
    )
    ids, coef = Weights.gather(row_ids, pairs, values, len(verdict["bias"]))
    by_id = np.argsort(np.concatenate([part["id"] for part in vectors]))
    rows, steps = stack_rows([unpack_rows(part) for part in vectors])[by_id], verdict["steps"].astype(np.int64)
    return Svm(problem.kernel, problem.classes, rows, ids, coef, verdict["bias"], verdict["origin"], steps)


def joined(parts: Sequence[Array], dtype: Any = np.float64) -> Array:
    return np.concatenate([np.empty(0, dtype), *parts]).astype(dtype, copy=False)
