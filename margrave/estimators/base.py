"""What every estimator does: turn its parameters into a method's, run that method's program, and predict."""

import os
import warnings
from contextlib import AbstractContextManager, nullcontext
from dataclasses import field, fields, make_dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, check_random_state

from margrave.algorithms.rows import Array, Arrays, Rows
from margrave.algorithms.threads import cores, use_threads
from margrave.coordinator.methods import METHODS
from margrave.coordinator.methods.params.base import finite, require, whole
from margrave.coordinator.run import MemoryRun
from margrave.coordinator.stages.calibration import fit_calibrated
from margrave.errors import InputError
from margrave.estimators import arrays
from margrave.models.calibration import Calibration
from margrave.models.predictors import Predictor, answer
from margrave.settings import Settings
from margrave.storage.values import Dataset, Facts
from margrave.wording import figure


class Classifier(ClassifierMixin, BaseEstimator):
    """A subclass that names a ``method`` takes that method's parameters, and the attributes that are declared here."""

    class_weight: dict[Any, float] | str | None = None
    random_state: Any = None
    n_jobs: int | None = None
    time_limit: float | None = None
    chunks: int | None = None
    cluster: Settings | bool | None = None

    _method: ClassVar[str]

    if TYPE_CHECKING:

        def __init__(self, **parameters: Any) -> None: ...

    def __init_subclass__(cls, method: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if method:
            declared = [name for base in cls.__mro__ if issubclass(base, Classifier) for name in base.__annotations__]
            defaults = {own.name: own.default for own in fields(METHODS[method].params)}
            defaults |= {name: getattr(cls, name) for name in declared if hasattr(cls, name) and name[0] != "_"}
            members = [(name, Any, field(default=default)) for name, default in defaults.items()]
            # scikit-learn reads the parameters from the signature of __init__.
            cls.__init__ = vars(make_dataclass(cls.__name__, members, kw_only=True))["__init__"]  # type: ignore[method-assign]
            cls._method = method

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """X is an array, a sparse matrix or a table of numbers. Rows whose weight is 0 or less take no part."""
        params = self._params()
        rows, classes, labels = arrays.training_rows(self, X, y)
        factors = np.ones(len(classes))
        if self.class_weight is not None:
            factors = compute_class_weight(self.class_weight, classes=classes, y=classes[labels])
        weights = arrays.row_weights(sample_weight, labels, factors)
        data = arrays.dataset(rows, labels, weights, self._chunks(), self._needs_variance())
        with use_threads(1) if self._is_tiny(data) else self._threads():
            predictor, calibration, facts = self._run(data, params, classes)
        self._predictor, self._calibration, self.report_ = predictor, calibration, facts
        self.classes_, self.class_weight_, self.shape_fit_ = classes, factors, rows.shape
        self.converged_ = facts.get("converged", True)
        self._fitted(labels)
        warn_unless_converged(facts)
        return self

    def predict(self, X: Any) -> Array:
        chosen = self._answer(X)["class"]
        return self.classes_[chosen]

    @available_if(lambda self: self._gives_probabilities())
    def predict_proba(self, X: Any) -> Array:
        if "probabilities" not in (found := self._answer(X)):
            raise InputError("predict_proba needs a fit with probability=True")
        return found["probabilities"]

    @available_if(lambda self: self._gives_probabilities())
    def predict_log_proba(self, X: Any) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, for ``margrave.load`` and ``margrave predict``."""
        from margrave.models.model import Model
        from margrave.storage import model_file

        check_is_fitted(self)
        model_file.save(Model.for_arrays(self._predictor, self.classes_, self._calibration, self._names()), path)

    def _params(self) -> Any:
        rules = {
            "n_jobs": (
                self.n_jobs is None or (isinstance(self.n_jobs, Integral) and self.n_jobs != 0),
                "a number of threads",
            ),
            "time_limit": (self.time_limit is None or (finite(self.time_limit) and self.time_limit > 0), "above 0"),
            "chunks": (self.chunks is None or whole(self.chunks, 1), "a whole number from 1 up"),
        }
        require(rules, self)
        kind = METHODS[self._method].params
        # The classes' weights reach a program as part of the rows' weights.
        return kind(**{own.name: self._value(own.name) for own in fields(kind) if own.name != "class_weight"})

    def _value(self, name: str) -> Any:
        value = getattr(self, name)
        return value.item() if isinstance(value, np.generic) else value

    def _run(self, data: Dataset, params: Any, classes: Array) -> tuple[Predictor, Calibration | None, Facts]:
        seed, probability, limit = self._seed(), self._gives_probabilities(), self._value("time_limit")
        if self.cluster not in (None, False):
            from margrave.estimators.cluster import fit_as_job

            options = {"seed": seed, "probability": probability, "time_limit": limit}
            model, status = fit_as_job(self.cluster, data, classes, self._names(), self._method, params, **options)
            return model.predictor, model.calibration, status
        run = MemoryRun(seed, limit)
        predictor, calibration, facts = fit_calibrated(run, data, METHODS[self._method].program, params, probability)
        return (
            predictor,
            calibration,
            facts | ({"converged": False, "out_of_time": True} if run.schedule.shortened else {}),
        )

    def _seed(self) -> int:
        """A whole number means what it does as --seed."""
        state = check_random_state(self.random_state)
        return int(self.random_state if isinstance(self.random_state, Integral) else state.randint(2**31))

    def _chunks(self) -> int | None:
        return self._value("chunks")

    def _is_tiny(self, data: Dataset) -> bool:
        return False

    def _needs_variance(self) -> bool:
        return False

    def _gives_probabilities(self) -> bool:
        return True

    def _fitted(self, labels: Array) -> None:
        """Set a subclass's own attributes."""

    def _names(self) -> Any:
        return getattr(self, "feature_names_in_", None)

    def _threads(self) -> AbstractContextManager[None]:
        if self.n_jobs is None:
            return nullcontext()
        return use_threads(int(self.n_jobs) if self.n_jobs > 0 else max(1, cores() + 1 + self.n_jobs))

    def _checked(self, X: Any) -> Rows:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return arrays.new_rows(self, X)

    def _answer(self, X: Any) -> Arrays:
        rows = self._checked(X)
        with self._threads():
            return answer(self._predictor, self._calibration, rows)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_predictor")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def warn_unless_converged(facts: Facts) -> None:
    if facts.get("out_of_time"):
        warnings.warn("The fit reached time_limit, and gave the best model that it had.", ConvergenceWarning, 3)
    elif not facts.get("converged", True):
        advice = "Scale the features, lower C, or raise max_iter or tol."
        gap = figure(facts.get("kkt_gap"))
        warnings.warn(f"The solver stopped at a KKT gap of {gap}. {advice}", ConvergenceWarning, 3)
