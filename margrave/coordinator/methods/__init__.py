"""The methods that a job can name. Each has a module here with a function ``program(run, data, params)``."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

from margrave.coordinator.methods.params import SvmParams

if TYPE_CHECKING:
    from margrave.coordinator.run import Run
    from margrave.models.svm import Svm
    from margrave.storage.values import Dataset, Facts


@dataclass(frozen=True)
class Method:
    module: str
    params: type[Any]

    @property
    def program(self) -> "Callable[[Run, Dataset, Any], tuple[Svm, Facts]]":
        """Returns the predictor, and the facts that the job reports. Imported late, since it loads numba."""
        return import_module(f"{__name__}.{self.module}").program


METHODS = {"svm": Method("svm", SvmParams)}
