"""From the arguments of ``fit`` and ``predict`` to rows and datasets."""

from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, validate_data

from margrave.algorithms.rows import Array, Rows
from margrave.errors import InputError
from margrave.storage.chunks import chunk_sizes
from margrave.storage.values import Dataset, Held
from margrave.workers.chunks import of_rows, take

_FORM: dict[str, Any] = {"accept_sparse": "csr", "dtype": np.float64, "order": "C"}
_FEW_CLASSES = 10


def training_rows(estimator: Any, X: Any, y: Any) -> tuple[Rows, Array, Array]:
    """The rows, the classes, and the index of each row's class. The estimator learns the count and names of columns."""
    whole_labels = type(y) is np.ndarray and y.dtype.kind in "biu" and y.ndim == 1
    if whole_labels and _is_ready(estimator, X) and len(X) == len(y):
        estimator.n_features_in_ = X.shape[1]
    else:
        X, y = validate_data(estimator, X, y, **_FORM)
    if not (whole_labels and np.ptp(y.astype(float)) < _FEW_CLASSES):
        check_classification_targets(y)
    classes, labels = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise InputError("The number of classes has to be greater than one; got 1 class")
    return _rows(X), classes, labels


def new_rows(estimator: Any, X: Any) -> Rows:
    if _is_ready(estimator, X) and X.shape[1] == estimator.n_features_in_:
        return X
    return _rows(validate_data(estimator, X, reset=False, **_FORM))


def row_weights(weights: Any, labels: Array, factors: Array) -> Array:
    """``sample_weight`` times the factor of each row's class."""
    if not np.all(np.isfinite(factors) & (factors >= 0)):
        raise InputError("class_weight must hold finite numbers from 0 up")
    if weights is None:
        return factors[labels]
    if np.isscalar(weights):
        weights = np.full(len(labels), weights)
    weights = check_array(weights, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != labels.shape:
        raise InputError(f"sample_weight has the shape {weights.shape}, and not {labels.shape}")
    return np.maximum(weights, 0) * factors[labels]


def dataset(rows: Rows, labels: Array, weights: Array, chunks: int | None, needs_variance: bool) -> Dataset:
    """Cut as the command line cuts a table. The chunks of dense rows are views."""
    totals = np.bincount(labels, weights)
    if np.count_nonzero(totals) < 2:
        raise InputError("Fewer than two classes have a weight above zero")
    count, features = rows.shape
    sizes = chunk_sizes(count, 20 + (12 * rows.nnz / count if sparse.issparse(rows) else 8 * features), chunks)
    whole, spans = of_rows(rows, labels, weights), pairwise(accumulate(sizes, initial=0))
    held = [Held(whole if len(sizes) == 1 else take(whole, slice(*span))) for span in spans]
    return Dataset(held, sizes, features, totals.tolist(), _variance(rows) if needs_variance else 1)


def _is_ready(estimator: Any, X: Any) -> bool:
    """Whether scikit-learn's checks would pass X on unchanged. They take longer than predicting a row does."""
    shaped = type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.flags.c_contiguous
    return bool(shaped and 0 < X.size < 2**16 and "feature_names_in_" not in vars(estimator) and np.isfinite(X).all())


def _rows(X: Any) -> Rows:
    if not sparse.issparse(X):
        return X
    rows = sparse.csr_array(X, copy=True)
    rows.check_format()
    rows.sum_duplicates()
    return rows


def _variance(rows: Rows) -> float:
    """Over all cells, without the copy that ``var`` makes."""
    size = rows.shape[0] * rows.shape[1]
    cells = rows.data if sparse.issparse(rows) else rows.ravel()
    with np.errstate(over="ignore", invalid="ignore"):
        mean = cells.sum() / size
        slabs = (cells[at : at + 2**15] - mean for at in range(0, len(cells), 2**15))
        return float((sum(np.einsum("i,i", slab, slab) for slab in slabs) + (size - len(cells)) * mean**2) / size)
