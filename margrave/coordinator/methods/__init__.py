"""The methods that a job can name. Each has a module here with a function ``program(run, data, params)``."""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

from margrave.coordinator.methods.params.cascade import CascadeParams
from margrave.coordinator.methods.params.deep_forest import DeepForestParams
from margrave.coordinator.methods.params.giesvm import GiesvmParams
from margrave.coordinator.methods.params.hsvm_knn import HsvmKnnParams
from margrave.coordinator.methods.params.rbfo_psvm import RbfoPsvmParams
from margrave.coordinator.methods.params.svm import SvmParams

if TYPE_CHECKING:
    from margrave.coordinator.run import Program


@dataclass(frozen=True)
class Method:
    module: str
    params: type[Any]

    @property
    def program(self) -> "Program":
        """Imported late, since it loads numba."""
        return import_module(f"{__name__}.{self.module}").program


METHODS = {
    "svm": Method("svm", SvmParams),
    "cascade": Method("cascade", CascadeParams),
    "hsvm-knn": Method("hsvm_knn", HsvmKnnParams),
    "giesvm": Method("giesvm", GiesvmParams),
    "rbfo-psvm": Method("rbfo_psvm", RbfoPsvmParams),
    "deep-forest": Method("deep_forest", DeepForestParams),
}
