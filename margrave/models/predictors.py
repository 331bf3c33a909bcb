"""What a model needs of its predictor, and the kinds of predictor that stored arrays can name."""

from collections.abc import Iterator
from importlib import import_module
from typing import Protocol, TypeAlias, TypeGuard, cast

import numpy as np

from margrave.algorithms.rows import Array, Arrays, Rows
from margrave.errors import InputError
from margrave.models.calibration import Calibration

KINDS = {
    "svm": ("margrave.models.svm", "Svm"),
    "patchwork": ("margrave.models.patchwork", "Patchwork"),
    "svm-knn": ("margrave.models.svm_knn", "SvmKnn"),
    "bagged-svm": ("margrave.models.bagged", "BaggedSvm"),
    "selected": ("margrave.models.selected", "Selected"),
    "deep-forest": ("margrave.models.deep_forest", "DeepForest"),
}
_DECISION_CELLS = 2**23


class _Fitted(Protocol):
    @property
    def classes(self) -> int: ...

    @property
    def features(self) -> int: ...

    def to_arrays(self) -> Arrays: ...


class Pairwise(_Fitted, Protocol):
    def decision(self, rows: Rows) -> Array:
        """Shape (rows, pairs), for the pairs (0, 1), (0, 2) ... (1, 2) ...; positive favours the first class."""

    def vote(self, decision: Array) -> Array: ...


class Probabilistic(_Fitted, Protocol):
    def probabilities(self, rows: Rows) -> Array:
        """Shape (rows, classes)."""


Predictor: TypeAlias = Pairwise | Probabilistic


def is_pairwise(predictor: Predictor) -> TypeGuard[Pairwise]:
    return hasattr(predictor, "decision")


def kind_of(predictor: Predictor) -> str:
    own = type(predictor)
    return {home: kind for kind, home in KINDS.items()}[own.__module__, own.__name__]


def restore_predictor(kind: str, arrays: Arrays) -> Predictor:
    if kind not in KINDS:
        raise InputError(f"the model is of the kind {kind!r}, which needs a newer Margrave")
    module, name = KINDS[kind]
    return getattr(import_module(module), name).from_arrays(arrays)


def nest(name: str, predictor: Predictor) -> Arrays:
    """A predictor's kind and arrays, under names that can stand beside those of another."""
    kind = np.frombuffer(kind_of(predictor).encode(), np.uint8)
    return {name: kind} | {f"{name}.{own}": array for own, array in predictor.to_arrays().items()}


def unnest(name: str, arrays: Arrays) -> Predictor:
    inner = {own.removeprefix(f"{name}."): array for own, array in arrays.items() if own.startswith(f"{name}.")}
    return restore_predictor(arrays[name].tobytes().decode(), inner)


def decide_in_blocks(predictor: Pairwise, rows: Rows) -> Iterator[tuple[slice, Array]]:
    """The decisions for so few rows at a time that many classes do not take much memory."""
    count, step = rows.shape[0], max(1, _DECISION_CELLS // predictor.classes**2)
    for start in range(0, count, step):
        block = slice(start, start + step)
        yield block, predictor.decision(rows if step >= count else rows[block])


def answer(predictor: Predictor, calibration: Calibration | None, rows: Rows) -> Arrays:
    """Each row's ``class``; its ``probabilities`` if there are any; or else, for two classes, its ``margin``."""
    if not is_pairwise(predictor):
        shares = cast(Probabilistic, predictor).probabilities(rows)
        return {"class": shares.argmax(1).astype(np.int32), "probabilities": shares}
    classes, count = predictor.classes, rows.shape[0]
    found = {"class": np.empty(count, np.int32)}
    if calibration is not None:
        found["probabilities"] = np.empty((count, classes))
    elif classes == 2:
        found["margin"] = np.empty(count)
    for block, decision in decide_in_blocks(predictor, rows):
        if calibration is not None:
            found["probabilities"][block] = calibration.probabilities(decision)
            found["class"][block] = found["probabilities"][block].argmax(1)
        else:
            found["class"][block] = predictor.vote(decision)
            if classes == 2:
                found["margin"][block] = -decision[:, 0]
    return found
