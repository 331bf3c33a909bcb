"""What a model needs of its predictor, and the kinds of predictor that stored arrays can name."""

from collections.abc import Iterator
from importlib import import_module
from typing import Protocol

from margrave.algorithms.rows import Array, Arrays, Rows
from margrave.errors import InputError

KINDS = {"svm": ("margrave.models.svm", "Svm")}
_DECISION_CELLS = 2**23


class Predictor(Protocol):
    @property
    def classes(self) -> int: ...

    @property
    def features(self) -> int: ...

    def decision(self, rows: Rows) -> Array:
        """Shape (rows, pairs), for the pairs (0, 1), (0, 2) ... (1, 2) ...; positive favours the first class."""

    def vote(self, decision: Array) -> Array: ...

    def to_arrays(self) -> Arrays: ...


def kind_of(predictor: Predictor) -> str:
    own = type(predictor)
    return {home: kind for kind, home in KINDS.items()}[own.__module__, own.__name__]


def restore_predictor(kind: str, arrays: Arrays) -> Predictor:
    if kind not in KINDS:
        raise InputError(f"the model is of the kind {kind!r}, which needs a newer Margrave")
    module, name = KINDS[kind]
    return getattr(import_module(module), name).from_arrays(arrays)


def decide_in_blocks(predictor: Predictor, rows: Rows) -> Iterator[tuple[slice, Array]]:
    """The decisions for so few rows at a time that many classes do not take much memory."""
    count, step = rows.shape[0], max(1, _DECISION_CELLS // predictor.classes**2)
    for start in range(0, count, step):
        block = slice(start, start + step)
        yield block, predictor.decision(rows if step >= count else rows[block])
