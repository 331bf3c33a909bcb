"""The stand-in for scikit-learn's SVC."""

import math
from typing import Any

from sklearn.utils.validation import check_random_state

from margrave.estimators.kernel import KernelClassifier

HARD_MARGIN = 1e12
"""The C that stands for infinity."""


class SVC(KernelClassifier, method="svm"):
    """An exact kernel SVM with the parameters, attributes and meaning of ``sklearn.svm.SVC``.

    The kernel is one of the four named ones.
    ``shrinking``, ``cache_size`` and ``verbose`` are accepted and have no effect: the solver sizes its own work.
    ``max_iter=-1`` stands for a budget of steps that grows with the rows. ``random_state`` draws the folds for
    ``probability=True``, with which ``predict`` gives the most probable class.

    Beyond scikit-learn's attributes, ``kkt_gap_`` and ``converged_`` say how near the optimum the fit is.
    """

    shrinking: bool = True
    cache_size: float = 200
    verbose: bool | int = False

    def _value(self, name: str) -> Any:
        value = super()._value(name)
        return HARD_MARGIN if name == "C" and value == math.inf else value

    def _seed(self) -> int:
        draws = self._gives_probabilities() or self._searches()
        return int(check_random_state(self.random_state).randint(2**31)) if draws else 0

    def _chunks(self) -> int | None:
        return super()._chunks() or (None if self.cluster or self.time_limit else 1)

    def _needs_variance(self) -> bool:
        return self._value("gamma") == "scale" or self._searches()

    def _searches(self) -> bool:
        return any(self._value(name) for name in ("tune", "select_features", "features_kept"))
