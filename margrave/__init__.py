"""Exact kernel SVMs and deep forests on large tables, on one machine or on Celery workers."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Imported on first use, so that the command line starts without numba or scikit-learn.
_METHODS = ("CascadeSVC", "HsvmKnnClassifier", "RbfoPsvmClassifier", "GiesvmClassifier", "DeepForestClassifier")
_HOMES = {
    "SVC": "margrave.estimators.svc",
    **dict.fromkeys(_METHODS, "margrave.estimators.methods"),
    "train": "margrave.estimators.files",
    "load": "margrave.storage.model_file",
    "Settings": "margrave.settings",
}
__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'margrave' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
