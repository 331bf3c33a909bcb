"""A predictor that was fitted on some of the features."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from margrave.algorithms.rows import Array, Arrays, Rows
from margrave.errors import InputError
from margrave.models.predictors import Pairwise, is_pairwise, nest, unnest


def narrow(rows: Rows, columns: Array) -> Rows:
    return rows[:, columns] if sparse.issparse(rows) else rows.take(columns, axis=1)


@dataclass(frozen=True, eq=False)
class Selected:
    """Takes rows of all ``features``, and hands ``inner`` their ``columns``, which rise."""

    inner: Pairwise
    columns: Array
    features: int

    @property
    def classes(self) -> int:
        return self.inner.classes

    def decision(self, rows: Rows) -> Array:
        return self.inner.decision(narrow(rows, self.columns))

    def vote(self, decision: Array) -> Array:
        return self.inner.vote(decision)

    def to_arrays(self) -> Arrays:
        return nest("inner", self.inner) | {"columns": self.columns, "features": np.array([self.features], np.int64)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Selected":
        try:
            inner, columns, [features] = unnest("inner", arrays), arrays["columns"], arrays["features"].tolist()
            whole = columns.dtype == np.int64 and columns.shape == (inner.features,) and isinstance(features, int)
            if not (whole and is_pairwise(inner) and np.all(np.diff(columns, prepend=-1, append=features) > 0)):
                raise ValueError("the columns do not fit the predictor")
            if columns.min() < 0 or columns.max() >= features:  # differences can wrap round
                raise ValueError("a column is not in the table")
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"The selected features' arrays are damaged: {error}") from error
        return cls(inner, columns, features)
