"""SVMs of random samples, which decide together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, takewhile
from typing import Any

import numpy as np

from margrave.algorithms.layouts.points import Weights
from margrave.algorithms.rows import Array, Arrays, Rows, stack_rows
from margrave.errors import InputError
from margrave.models.predictors import nest, unnest
from margrave.models.svm import BLOCK_CELLS, Svm


@dataclass(frozen=True, eq=False)
class BaggedSvm:
    members: Sequence[Svm]
    """With one kernel, and row ids from one table."""
    by_majority: bool

    @property
    def classes(self) -> int:
        return self.members[0].classes

    @property
    def features(self) -> int:
        return self.members[0].features

    @property
    def support_vectors(self) -> int:
        return len(self._together.row_ids)

    def decision(self, rows: Rows) -> Array:
        """For each pair of classes, the mean of the members' values; or the median, whose sign most of them have."""
        pairs = len(self.members[0].bias)
        out, step = np.empty((rows.shape[0], pairs)), max(1, BLOCK_CELLS // (pairs * len(self.members)))
        combine: Any = np.median if self.by_majority else np.mean
        for first in range(0, len(out), step):
            out[first : first + step] = combine(self._decisions(rows[first : first + step]), axis=1)
        return out

    def vote(self, decision: Array) -> Array:
        return self.members[0].vote(decision)

    def _decisions(self, rows: Rows) -> Array:
        """(rows, members, pairs)."""
        if self.members[0].kernel.name == "linear":  # each has its own origin
            return np.stack([member.decision(rows) for member in self.members], axis=1)
        return self._together.decision(rows).reshape(rows.shape[0], len(self.members), -1)

    @cached_property
    def _together(self) -> Svm:
        """One SVM with every member's pairs, so that a support vector that they share costs one kernel value."""
        members, pairs = self.members, len(self.members[0].bias)
        ids, coef = Weights.gather(
            np.concatenate([np.repeat(own.row_ids, np.diff(own.coef.starts)) for own in members]),
            np.concatenate([own.coef.outputs + at * pairs for at, own in enumerate(members)]),
            np.concatenate([own.coef.values for own in members]),
            pairs * len(members),
        )
        all_ids, firsts = np.unique(np.concatenate([own.row_ids for own in members]), return_index=True)
        vectors = stack_rows([own.vectors for own in members])[firsts[np.searchsorted(all_ids, ids)]]
        bias = np.concatenate([own.bias for own in members])
        return replace(members[0], vectors=vectors, row_ids=ids, coef=coef, bias=bias)

    def to_arrays(self) -> Arrays:
        arrays = {name: own for at, svm in enumerate(self.members) for name, own in nest(f"bag{at}", svm).items()}
        return arrays | {"by_majority": np.array([self.by_majority])}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "BaggedSvm":
        found = [unnest(name, arrays) for name in takewhile(arrays.__contains__, (f"bag{at}" for at in count()))]
        members = [own for own in found if isinstance(own, Svm)]
        kinds = {(own.kernel, own.classes, own.features) for own in members}
        if len(members) < len(found) or len(kinds) != 1 or np.shape(arrays.get("by_majority", ())) != (1,):
            raise InputError("The bagged SVMs' arrays are damaged: they do not fit together")
        return cls(members, bool(arrays["by_majority"][0]))
