"""An SVM that leaves the rows near its boundaries to a vote of their nearest support vectors."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from margrave.algorithms.nearest import nearest
from margrave.algorithms.pairs import class_pairs
from margrave.algorithms.rows import Array, Arrays, Rows
from margrave.algorithms.threads import spread
from margrave.errors import InputError
from margrave.models.predictors import nest, unnest
from margrave.models.svm import Svm

MOST_NEIGHBOURS = 1000


@dataclass(frozen=True, eq=False)
class SvmKnn:
    """Each pair of classes decides for itself, and the pairs then vote as in ``Svm``."""

    svm: Svm
    xi: float
    """Where |f(x)| is below this, the neighbours decide."""
    neighbours: int
    cosine: bool
    factors: Array
    """For each class, what the distance to its support vectors is multiplied by."""

    @property
    def classes(self) -> int:
        return self.svm.classes

    @property
    def features(self) -> int:
        return self.svm.features

    def decision(self, rows: Rows) -> Array:
        return self.revise(rows, self.svm.decision(rows))

    def revise(self, rows: Rows, plain: Array) -> Array:
        """The SVM's decisions, with each doubtful one replaced by xi times the neighbours' lead, unless they tie."""
        decision, coef = plain.copy(order="K"), self._coef

        def revise_pair(pair: int) -> None:
            entries = slice(*coef.indptr[pair : pair + 2])
            doubtful, signs = np.flatnonzero(np.abs(plain[:, pair]) < self.xi), np.sign(coef.data[entries])
            if len(doubtful) and len(signs):
                factors = np.where(signs > 0, *self.factors[class_pairs(self.classes)[pair]])
                voters = self.svm.vectors[coef.indices[entries]]
                lead = signs[nearest(rows[doubtful], voters, factors, self.neighbours, self.cosine)].mean(axis=1)
                decision[doubtful[lead != 0], pair] = self.xi * lead[lead != 0]

        spread(revise_pair, range(plain.shape[1]))
        return decision

    def vote(self, decision: Array) -> Array:
        return self.svm.vote(decision)

    @cached_property
    def _coef(self) -> Any:
        return self.svm.coef.as_csr().tocsc()

    def to_arrays(self) -> Arrays:
        rule = np.array([self.xi, self.neighbours, self.cosine], np.float64)
        return nest("svm", self.svm) | {"rule": rule, "factors": self.factors}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "SvmKnn":
        try:
            svm, (xi, neighbours, cosine), factors = unnest("svm", arrays), arrays["rule"].tolist(), arrays["factors"]
            if not (isinstance(svm, Svm) and 0 <= xi < np.inf and neighbours in range(1, MOST_NEIGHBOURS + 1)):
                raise ValueError("the rule is out of range")
            if factors.shape != (svm.classes,) or not np.all((factors >= 0) & (factors <= 1)):
                raise ValueError("the factors do not fit the classes")
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"The neighbour rule's arrays are damaged: {error}") from error
        return cls(svm, xi, int(neighbours), bool(cosine), factors.astype(np.float64))
