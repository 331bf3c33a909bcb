"""What the SVM estimators share: decision values, and scikit-learn's view of the support vectors."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.utils.validation import check_is_fitted

from margrave.algorithms.pairs import class_pairs, slot, votes
from margrave.algorithms.rows import Array, Rows
from margrave.errors import InputError
from margrave.estimators.base import Classifier
from margrave.models.svm import Svm
from margrave.storage.values import Dataset

_TINY = 2e7
"""Work below which a fit is mostly Python, so that threads would only wait for one another."""


class KernelClassifier(Classifier):
    """The attributes of support vectors exist where the fit gives one SVM on all features."""

    probability: bool = False
    decision_function_shape: str = "ovr"
    break_ties: bool = False

    _predictor: Any

    def predict(self, X: Any) -> Array:
        if self.break_ties and self.__sklearn_is_fitted__():
            if self.decision_function_shape == "ovo":
                raise InputError("break_ties must be False when decision_function_shape is 'ovo'")
            if self._calibration is None and len(self.classes_) > 2:
                return self.classes_[self.decision_function(X).argmax(axis=1)]
        return super().predict(X)

    def decision_function(self, X: Any) -> Array:
        rows = self._checked(X)
        with self._threads():
            decision = self._predictor.decision(rows)
        if len(self.classes_) == 2:
            return -decision[:, 0]
        return decision if self.decision_function_shape == "ovo" else _against_rest(decision, len(self.classes_))

    @property
    def support_(self) -> Array:
        return self._svm.row_ids[self._by_class].astype(np.int32)

    @property
    def support_vectors_(self) -> Rows:
        return _as_configured(self._svm.vectors[self._by_class])

    @property
    def n_support_(self) -> Array:
        return np.bincount(self._support_labels, minlength=self._svm.classes).astype(np.int32)

    @property
    def dual_coef_(self) -> Any:
        coef = self._svm.coef.as_csr().tocoo()
        own = self._support_labels[coef.row]
        out = np.zeros((len(self.classes_) - 1, len(self._support_labels)))
        out[slot(own, class_pairs(len(self.classes_))[coef.col].sum(axis=1) - own), coef.row] = self._sign * coef.data
        out = out[:, self._by_class]
        return _as_configured(sparse.csr_array(out)) if sparse.issparse(self._svm.vectors) else out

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
        return _as_configured(self._sign * (svm.coef.as_csr().T @ rows))

    @property
    def probA_(self) -> Array:
        check_is_fitted(self)
        return np.empty(0) if self._calibration is None else -self._calibration.slope

    @property
    def probB_(self) -> Array:
        check_is_fitted(self)
        return np.empty(0) if self._calibration is None else -self._calibration.intercept

    @property
    def _gamma(self) -> float:
        """Private in scikit-learn too, but the only place where scripts find what "scale" came to."""
        return self._svm.kernel.gamma

    @property
    def _svm(self) -> Svm:
        check_is_fitted(self)
        if type(self._predictor) is not Svm:
            raise AttributeError(f"this {type(self).__name__} is not one SVM on all features")
        return self._predictor

    @property
    def _by_class(self) -> Array:
        return np.argsort(self._support_labels, kind="stable")

    @property
    def _sign(self) -> float:
        """With two classes, scikit-learn's positive side is the second."""
        return -1.0 if len(self.classes_) == 2 else 1.0

    def _params(self) -> Any:
        if self.decision_function_shape not in ("ovr", "ovo"):
            raise InputError(f"decision_function_shape must be ovr or ovo, not {self.decision_function_shape!r}")
        return super()._params()

    def _is_tiny(self, data: Dataset) -> bool:
        return data.rows**2 * (data.features + 32) < _TINY

    def _needs_variance(self) -> bool:
        return True

    def _gives_probabilities(self) -> bool:
        return bool(self.probability) and self.probability != "deprecated"  # the default of scikit-learn's from 1.9

    def _fitted(self, labels: Array) -> None:
        plain = type(self._predictor) is Svm
        self._support_labels = labels[self._predictor.row_ids] if plain else labels[:0]
        self.kkt_gap_, self.fit_status_ = self.report_.get("kkt_gap"), int(not self.converged_)
        self.n_iter_ = self._predictor.steps if plain else np.array([1])


def _as_configured(matrix: Any) -> Any:
    """A sparse matrix or a sparse array, whichever scikit-learn would give."""
    if not sparse.issparse(matrix):
        return matrix
    return (sparse.csr_array if get_config().get("sparse_interface") == "sparray" else sparse.csr_matrix)(matrix)


def _against_rest(decision: Array, classes: int) -> Array:
    """Each class's votes, plus its summed decision values squeezed so that they only break ties."""
    pairs = class_pairs(classes)
    entries = (np.tile([1.0, -1.0], len(pairs)), pairs.ravel(), np.arange(0, pairs.size + 1, 2))
    margins = decision @ sparse.csr_array(entries, shape=(len(pairs), classes))
    return votes(decision, classes) + margins / (3 * (np.abs(margins) + 1))
