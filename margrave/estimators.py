"""Estimators for scikit-learn. They run the same programs as the command line, in memory, and leave no files."""

import os
import warnings
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, check_random_state, validate_data

from margrave.algorithms.pairs import class_pairs, slot, votes
from margrave.algorithms.rows import Array, Rows, pack_rows
from margrave.coordinator.methods.params.svm import SvmParams
from margrave.coordinator.methods.svm import program
from margrave.coordinator.run import MemoryRun
from margrave.errors import InputError
from margrave.storage.values import Dataset, Held


class SVC(ClassifierMixin, BaseEstimator):
    """An exact kernel SVM with the parameters, attributes and meaning of ``sklearn.svm.SVC``.

    The kernel is one of the four named ones, and ``C`` is finite.
    ``shrinking``, ``cache_size`` and ``verbose`` are accepted and have no effect: the solver sizes its own work.
    ``max_iter=-1`` stands for a budget of steps that grows with the rows. ``random_state`` draws the folds for
    ``probability=True``, with which ``predict`` gives the most probable class.

    Beyond scikit-learn's attributes, ``kkt_gap_`` and ``converged_`` say how near the optimum the fit is.
    """

    def __init__(
        self,
        *,
        C: float = SvmParams.C,
        kernel: str = SvmParams.kernel,
        degree: int = SvmParams.degree,
        gamma: float | str = SvmParams.gamma,
        coef0: float = SvmParams.coef0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = SvmParams.tol,
        cache_size: float = 200,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool | int = False,
        max_iter: int = SvmParams.max_iter,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        params = SvmParams(self.kernel, self.C, self.gamma, self.degree, self.coef0, self.tol, self.max_iter)
        if self.decision_function_shape not in ("ovr", "ovo"):
            raise InputError(f"decision_function_shape must be ovr or ovo, not {self.decision_function_shape!r}")
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64, order="C")
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise InputError("The number of classes has to be greater than one; got 1 class")
        factors = np.ones(len(classes))
        if self.class_weight is not None:
            factors = compute_class_weight(self.class_weight, classes=classes, y=y)
        data = _dataset(_rows(X), labels, _row_weights(sample_weight, len(y)), factors, self.gamma == "scale")

        run = MemoryRun(check_random_state(self.random_state).randint(2**31) if self.probability else 0)
        svm, facts = program(run, data, params)
        self._calibration = None
        if self.probability:
            from margrave.coordinator.stages.calibration import calibrate

            self._calibration = calibrate(run, data, program, params)
        self._svm, self.classes_, self.class_weight_, self.shape_fit_ = svm, classes, factors, X.shape
        self.kkt_gap_, self.converged_ = facts["kkt_gap"], facts["converged"]
        self.fit_status_, self.n_iter_ = int(not self.converged_), svm.steps
        self._labels = labels[svm.row_ids]
        if not self.converged_:
            advice = "Scale the features, lower C, or raise max_iter or tol."
            warnings.warn(f"The solver stopped at a KKT gap of {self.kkt_gap_:.3g}. {advice}", ConvergenceWarning, 2)
        return self

    def predict(self, X: Any) -> Array:
        rows = self._checked(X)
        if self.break_ties and self.decision_function_shape == "ovo":
            raise InputError("break_ties must be False when decision_function_shape is 'ovo'")
        if self._calibration is not None:
            return self.classes_[self._calibration.probabilities(self._svm.decision(rows)).argmax(axis=1)]
        if self.break_ties and len(self.classes_) > 2:
            return self.classes_[_against_rest(self._svm.decision(rows), len(self.classes_)).argmax(axis=1)]
        return self.classes_[self._svm.predict(rows)]

    def decision_function(self, X: Any) -> Array:
        rows = self._checked(X)
        decision = self._svm.decision(rows)
        if len(self.classes_) == 2:
            return -decision[:, 0]
        return decision if self.decision_function_shape == "ovo" else _against_rest(decision, len(self.classes_))

    @available_if(lambda self: self.probability)
    def predict_proba(self, X: Any) -> Array:
        rows = self._checked(X)
        if self._calibration is None:
            raise InputError("predict_proba needs a fit with probability=True")
        return self._calibration.probabilities(self._svm.decision(rows))

    @available_if(lambda self: self.probability)
    def predict_log_proba(self, X: Any) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, for ``margrave.load`` and ``margrave predict``."""
        from margrave.models.model import Model
        from margrave.storage import model_file

        check_is_fitted(self)
        names = getattr(self, "feature_names_in_", None)
        model_file.save(Model.for_arrays(self._svm, self.classes_, self._calibration, names), path)

    @property
    def support_(self) -> Array:
        return self._svm.row_ids[self._by_class].astype(np.int32)

    @property
    def support_vectors_(self) -> Rows:
        return self._svm.vectors[self._by_class]

    @property
    def n_support_(self) -> Array:
        return np.bincount(self._labels, minlength=len(self.classes_)).astype(np.int32)

    @property
    def dual_coef_(self) -> Any:
        coef = self._svm.coef.as_csr().tocoo()
        own = self._labels[coef.row]
        out = np.zeros((len(self.classes_) - 1, len(self._labels)))
        out[slot(own, class_pairs(len(self.classes_))[coef.col].sum(axis=1) - own), coef.row] = self._sign * coef.data
        out = out[:, self._by_class]
        return sparse.csr_array(out) if sparse.issparse(self._svm.vectors) else out

    @property
    def intercept_(self) -> Array:
        if self._svm.kernel.name == "linear":
            return self._sign * self._svm.bias - self.coef_ @ self._svm.origin
        return self._sign * self._svm.bias

    @property
    def coef_(self) -> Any:
        svm = self._svm
        if svm.kernel.name != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        rows = svm.vectors if sparse.issparse(svm.vectors) else svm.vectors - svm.origin
        return self._sign * (svm.coef.as_csr().T @ rows)

    @property
    def _by_class(self) -> Array:
        return np.argsort(self._labels, kind="stable")

    @property
    def _sign(self) -> float:
        """With two classes, scikit-learn's positive side is the second."""
        return -1.0 if len(self.classes_) == 2 else 1.0

    def _checked(self, X: Any) -> Rows:
        check_is_fitted(self)
        return _rows(validate_data(self, X, accept_sparse="csr", dtype=np.float64, order="C", reset=False))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_svm")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _rows(X: Any) -> Rows:
    if not sparse.issparse(X):
        return X
    rows = sparse.csr_array(X, copy=True)
    rows.check_format()
    rows.sum_duplicates()
    return rows


def _row_weights(weights: Any, rows: int) -> Array:
    if weights is None or np.isscalar(weights):
        weights = np.full(rows, 1.0 if weights is None else weights)
    weights = check_array(weights, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (rows,):
        raise InputError(f"sample_weight has the shape {weights.shape}, and not ({rows},)")
    return weights


def _dataset(rows: Rows, labels: Array, weights: Array, factors: Array, needs_variance: bool) -> Dataset:
    if not np.all(np.isfinite(factors) & (factors >= 0)):
        raise InputError("class_weight must hold finite numbers from 0 up")
    weights = np.maximum(weights, 0) * factors[labels]
    totals = np.bincount(labels, weights)
    if np.count_nonzero(totals) < 2:
        raise InputError("Fewer than two classes have a weight above zero")
    chunk = {**pack_rows(rows), "id": np.arange(len(labels)), "label": labels.astype(np.int32), "weight": weights}
    return Dataset(
        [Held(chunk)], [len(labels)], rows.shape[1], totals.tolist(), _variance(rows) if needs_variance else 1
    )


def _variance(rows: Rows) -> float:
    """Over all cells, without the copy that ``var`` makes."""
    size = rows.shape[0] * rows.shape[1]
    cells = rows.data if sparse.issparse(rows) else rows.ravel()
    with np.errstate(over="ignore", invalid="ignore"):
        mean = cells.sum() / size
        slabs = (cells[at : at + 2**15] - mean for at in range(0, len(cells), 2**15))
        return float((sum(np.einsum("i,i", slab, slab) for slab in slabs) + (size - len(cells)) * mean**2) / size)


def _against_rest(decision: Array, classes: int) -> Array:
    """Each class's votes, plus its summed decision values squeezed so that they only break ties."""
    pairs = class_pairs(classes)
    entries = (np.tile([1.0, -1.0], len(pairs)), pairs.ravel(), np.arange(0, pairs.size + 1, 2))
    margins = decision @ sparse.csr_array(entries, shape=(len(pairs), classes))
    return votes(decision, classes) + margins / (3 * (np.abs(margins) + 1))
