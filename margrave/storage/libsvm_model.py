"""A plain SVM, and rows for it, in LIBSVM's text formats. docs/libsvm.md says what is written, and why."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from pathlib import Path

import numpy as np
from scipy import sparse

from margrave.algorithms.pairs import class_pairs, slot
from margrave.algorithms.rows import Array, Rows
from margrave.errors import InputError, redact
from margrave.models.encoding.features import Encoding
from margrave.models.encoding.notation import NUMBER
from margrave.models.model import Model
from margrave.models.predictors import kind_of
from margrave.models.svm import Svm
from margrave.storage.files import check_output, replacing

_KERNELS = {
    "linear": ("linear", ()),
    "poly": ("polynomial", ("degree", "gamma", "coef0")),
    "rbf": ("rbf", ("gamma",)),
    "sigmoid": ("sigmoid", ("gamma", "coef0")),
}
_CERTAIN = 30.0
_BLOCK_CELLS = 2**20


def save(model: Model, path: str | os.PathLike[str]) -> list[str]:
    """Write the model, and beside it PATH.range and PATH.labels where they are needed. Returns notes for its user."""
    svm, encoding, path = _plain_svm(model), model.encoding, os.fspath(path)
    files: dict[str, Iterable[str]] = {path: _model_lines(model, svm)}
    notes = []
    scaling, shown = encoding.scaling, redact(path)
    if any(column.kind != NUMBER for column in encoding.columns):
        notes.append("The model reads encoded categories or dates. Write rows for svm-predict with `margrave encode`.")
    elif scaling.offset.any() or (scaling.divisor != 1).any():
        files[f"{path}.range"] = _range_lines(encoding)
        notes.append(f"The model reads scaled rows. Write them with `margrave encode` or `svm-scale -r {shown}.range`.")
    if _whole_numbers(encoding.labels.names) is None:
        files[f"{path}.labels"] = [json.dumps(dict(enumerate(encoding.labels.names)), indent=2, ensure_ascii=False)]
        notes.append(f"LIBSVM's labels are whole numbers. {shown}.labels has the class that each stands for.")
    if model.calibration and svm.classes > 2:
        notes.append("The model predicts the most probable class, for which svm-predict needs `-b 1`.")
    if len(files) > 1 and (path.startswith("/dev/std") or (Path(path).exists() and not Path(path).is_file())):
        raise InputError(f"this model needs files beside it, so {shown} must be a regular file")
    for name in files:
        check_output(name)
    for name, lines in reversed(files.items()):
        _write(name, lines)
    return notes


def save_rows(model: Model, blocks: Iterable[tuple[Rows, Array | None]], path: str) -> int:
    """Write encoded rows with their classes, and count them. A class that is absent or unknown gets a spare label."""
    labels, count = _labels(model.encoding), 0
    spare = next(number for number in range(len(labels) + 1) if number not in labels)

    def lines() -> Iterator[str]:
        nonlocal count
        for rows, classes in blocks:
            count += rows.shape[0]
            known = np.full(rows.shape[0], len(labels)) if classes is None else np.minimum(classes, len(labels))
            for label, cells in zip(np.take([*labels, spare], known), _cells(rows, model.encoding), strict=True):
                yield f"{label} {cells}"

    _write(path, lines())
    return count


def _plain_svm(model: Model) -> Svm:
    if type(model.predictor) is not Svm:
        raise InputError(
            f"LIBSVM's format holds one plain SVM on all features, and this model is of the kind "
            f"{kind_of(model.predictor)!r}. --method svm or cascade gives one, "
            "without --select-features and given the time to finish"
        )
    return model.predictor


def _model_lines(model: Model, svm: Svm) -> Iterator[str]:
    pairs, entries = class_pairs(svm.classes), svm.coef.as_csr().tocoo()
    entries.eliminate_zeros()
    sides = pairs[entries.col]
    own = np.where(entries.data > 0, sides[:, 0], sides[:, 1])
    classes = np.zeros(len(svm.row_ids), np.int64)
    classes[entries.row] = own
    coef = np.zeros((len(classes), svm.classes - 1))
    coef[entries.row, slot(own, sides.sum(axis=1) - own)] = entries.data

    vectors, bias, curves = svm.vectors, svm.bias, {}
    if svm.origin.any():
        # (v - o).(x - o) = (v - o).x - (v - o).o, which keeps the digits that v.x would lose far from zero.
        ones = sparse.csr_array(np.ones((len(classes), 1)))
        vectors = vectors - (ones @ sparse.csr_array(svm.origin[None]) if sparse.issparse(vectors) else svm.origin)
        bias = bias - (entries.T @ vectors) @ svm.origin
    if calibration := model.calibration:
        slope, intercept = calibration.slope, calibration.intercept
        first, second = calibration.present[pairs.T]
        slope, intercept = slope * (first & second), np.where(first == second, intercept, (2 * first - 1) * _CERTAIN)
        if svm.classes == 2:  # the boundary moves to where the classes are equally likely, so that -b 1 is not needed
            coef, bias, slope, intercept = coef * slope, bias * slope + intercept, np.ones(1), np.zeros(1)
        curves = {"probA": -slope, "probB": -intercept}

    kernel, parameters = _KERNELS[svm.kernel.name]
    yield from ("svm_type c_svc", f"kernel_type {kernel}")
    yield from (f"{name} {getattr(svm.kernel, name)}" for name in parameters)
    yield from (f"nr_class {svm.classes}", f"total_sv {len(classes)}")
    counts = np.bincount(classes, minlength=svm.classes)
    lists = {"rho": -bias, "label": np.array(_labels(model.encoding)), **curves, "nr_sv": counts}
    yield from (f"{name} {_joined(values)}" for name, values in lists.items())
    yield "SV"
    order = np.argsort(classes, kind="stable")
    for at, cells in zip(order, _cells(vectors[order], model.encoding), strict=True):
        yield f"{_joined(coef[at])} {cells}"


def _range_lines(encoding: Encoding) -> Iterator[str]:
    """svm-scale maps [low, high] to [0, 1] without clipping, and drops a feature that is not listed."""
    scaling = encoding.scaling
    spans = zip(scaling.offset.tolist(), (scaling.offset + scaling.divisor).tolist(), strict=True)
    listed = dict(zip(scaling.columns.tolist(), spans, strict=True))
    yield from ("x", "0 1")
    for feature in range(encoding.numbers):
        low, high = listed.get(feature, (0, 1))
        yield f"{feature + _first_index(encoding)} {low} {high}"


def _cells(rows: Rows, encoding: Encoding) -> Iterator[str]:
    step = max(1, rows.shape[0] if sparse.issparse(rows) else _BLOCK_CELLS // rows.shape[1])
    for start in range(0, rows.shape[0], step):
        block = sparse.csr_array(rows[start : start + step]).sorted_indices()
        indices = block.indices.astype(np.int64) + _first_index(encoding)
        for begin, end in zip(block.indptr[:-1], block.indptr[1:], strict=True):
            yield " ".join(map("{}:{}".format, indices[begin:end].tolist(), block.data[begin:end].tolist()))


def _first_index(encoding: Encoding) -> int:
    return 1 if encoding.first_index is None else encoding.first_index


def _labels(encoding: Encoding) -> list[int]:
    return _whole_numbers(encoding.labels.names) or list(range(len(encoding.labels.names)))


def _whole_numbers(names: Sequence[str]) -> list[int] | None:
    """The names as distinct C ints, if they all are that."""
    try:
        numbers = [Decimal(name) for name in names]
        whole = {int(number) for number in numbers if abs(number) < 2**31 and number == int(number)}
    except ArithmeticError:
        return None
    return [*map(int, numbers)] if len(whole) == len(names) else None


def _joined(values: Array) -> str:
    return " ".join(map(str, values.tolist()))


def _write(path: str, lines: Iterable[str]) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{line}\n" for line in lines)
