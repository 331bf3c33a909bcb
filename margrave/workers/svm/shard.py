"""One chunk's share of every pair's problem."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from margrave.algorithms.dual import Dual
from margrave.algorithms.layouts import lay_out
from margrave.algorithms.layouts.points import Points, Weights
from margrave.algorithms.pairs import class_pairs, pair_table, rows_by_class, slot
from margrave.algorithms.rows import Array, Arrays, unpack_rows
from margrave.workers.svm.problem import Problem


class Shard:
    """``coef`` and ``residual`` have the shape (classes - 1, rows): a row has a slot for each other class."""

    def __init__(self, chunk: Arrays, state: Arrays | None, problem: Problem, origin: Array) -> None:
        self.rows, self.ids, self.labels = unpack_rows(chunk), chunk["id"], chunk["label"]
        self.costs = problem.row_costs(chunk)
        self._layout = problem.kernel, origin if len(origin) else None
        self.pairs = class_pairs(problem.classes)
        self.signs = np.where(np.arange(problem.classes - 1)[:, None] >= self.labels, 1.0, -1.0)
        if state is None:
            order = self.points.order()
            state = {"order": order[self.costs[order] > 0], "coef": np.zeros_like(self.signs), "residual": self.signs}
        self.order = state["order"].astype(np.int64)
        self.coef, self.residual = state["coef"].copy(), state["residual"].copy()
        self.by_class = [self.order[places] for places in rows_by_class(self.labels[self.order], problem.classes)]

    @cached_property
    def points(self) -> Points:
        return lay_out(self.rows, *self._layout)

    def adopt(self, members: Arrays, number: int) -> tuple[Array, Array]:
        """Take over what a working set made of the rows from the chunk ``number``. Returns their cells."""
        here = members["chunk"] == number
        rows = np.searchsorted(self.ids, members["id"][here])
        cells = self.slots(rows, members["pair"][here]), rows
        self.coef[cells], self.residual[cells] = members["coef"][here], members["residual"][here]
        return cells

    def state(self) -> Arrays:
        return {"order": self.order.astype(np.int32), "coef": self.coef, "residual": self.residual}

    def slots(self, rows: Array, pairs: Array | int) -> Array:
        own = self.labels[rows]
        return slot(own, self.pairs[pairs].sum(axis=-1) - own)

    def duals(self) -> Iterator[tuple[int, Array, Dual]]:
        """For each pair with rows here: its number, those rows, and a copy of their part of its problem."""
        for pair, (first, second) in enumerate(self.pairs):
            rows = np.concatenate([self.by_class[first], self.by_class[second]])
            if len(rows):
                cells = self.slots(rows, pair), rows
                start = Dual.start(self.signs[cells], self.costs[rows])
                yield pair, rows, start._replace(coef=self.coef[cells], residual=self.residual[cells])

    def subtract(self, sources: Mapping[str, Array], wanted: Array, dtype: Any) -> None:
        """Take the kernel values of ``pack_sources``, times their ``weight``, off the ``wanted`` residuals."""
        others = self.points.like(unpack_rows(sources))
        classes = self.pairs[sources["pair"]]
        for own in np.flatnonzero(np.bincount(classes.ravel())).tolist():
            entries = np.flatnonzero((classes == own).any(axis=1))
            slots, outputs = np.unique(slot(own, classes[entries].sum(axis=1) - own), return_inverse=True)
            rows = self.by_class[own]
            rows = rows[wanted[np.ix_(slots, rows)].any(axis=0)]
            if len(rows):
                used, weights = Weights.gather(
                    sources["source"][entries], outputs, sources["weight"][entries], len(slots)
                )
                cells = np.ix_(slots, rows)
                self.residual[cells] -= self.points.sums(rows, others, used, weights, dtype) * wanted[cells]

    def pair_numbers(self, rows: Array, slots: Array) -> Array:
        own = self.labels[rows].astype(np.int64)
        return pair_table(len(self.by_class))[own, slots + (slots >= own)]
