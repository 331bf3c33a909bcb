"""Exact kernel SVMs on large tables, on one machine or on Celery workers."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that the command line starts without numba or scikit-learn.
_HOMES = {"SVC": "margrave.estimators", "load": "margrave.storage.model_file"}
__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'margrave' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
