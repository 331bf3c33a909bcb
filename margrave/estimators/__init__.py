"""Margrave from Python: estimators for scikit-learn, ``train`` for files, and the comparison of models."""

from margrave.estimators.svc import SVC

__all__ = ["SVC"]
