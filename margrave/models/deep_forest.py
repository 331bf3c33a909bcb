"""A fitted deep forest: layers of forests, each fed the class vectors of those before it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from margrave.algorithms.forest.bins import MOST_EDGES, Bins
from margrave.algorithms.forest.trees import BLOCK, INDEX, Trees, class_vectors
from margrave.algorithms.rows import Array, Arrays, Rows
from margrave.algorithms.threads import checkpoint, spread, thread_count
from margrave.errors import InputError
from margrave.models.checks import spans, vector

_TABLE_BYTES = 2**25

Layer = Sequence[Sequence[Trees]]
"""Its forests, each as its sub-forests."""


@dataclass(frozen=True, eq=False)
class DeepForest:
    """Trees split the columns of one table of bytes: the binned features, then each forest's class vector in turn."""

    features: int
    classes: int
    bins: Bins
    layers: Sequence[Layer]
    """The scan, if there is one, comes first."""

    def probabilities(self, rows: Rows) -> Array:
        """(rows, classes): the shares of the last layer's votes."""
        count, more = rows.shape[0], self.classes * sum(map(len, self.layers[:-1]))
        out = np.empty((count, self.classes))
        most = min(2 * BLOCK, _TABLE_BYTES // (len(self.bins.features) + more + 12 * self.classes) + 1)
        blocks = min(thread_count() * -(-count // (most * thread_count())), count // min(most, 32) + 1)

        def fill(number: int) -> None:
            block = slice(count * number // blocks, count * (number + 1) // blocks)
            votes = self._votes(self.bins.apply(rows[block] if blocks > 1 else rows, more))
            out[block] = votes / np.maximum(votes.sum(axis=1, keepdims=True), 1)

        spread(fill, range(blocks))
        return out

    def _votes(self, table: Array) -> Array:
        def count(forest: Sequence[Trees]) -> Array:
            votes = np.zeros((table.shape[1], self.classes), np.int32)
            for trees in forest:
                checkpoint()
                trees.vote(table, votes)
            return votes

        column = len(self.bins.features)
        for forest in (forest for layer in self.layers[:-1] for forest in layer):
            table[column : column + self.classes] = class_vectors(count(forest)).T
            column += self.classes
        return count([trees for forest in self.layers[-1] for trees in forest])

    def to_arrays(self) -> Arrays:
        forests = [forest for layer in self.layers for forest in layer]
        arrays = {
            "shape": np.array([self.features, self.classes], np.int64),
            "layers": np.cumsum([0, *map(len, self.layers)], dtype=np.int64),
            "forests": np.cumsum([0, *map(len, forests)], dtype=np.int64),
            **{f"bin_{name}": array for name, array in self.bins._asdict().items()},
        }
        for number, trees in enumerate(trees for forest in forests for trees in forest):
            arrays |= {f"cells_{number}": trees.cells, f"starts_{number}": trees.starts}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "DeepForest":
        """Undo ``to_arrays``. The kernels do not check indices, so everything is checked here."""

        def whole(name: str) -> Array:
            return vector(arrays, name, np.int64)

        def cut(name: str, items: list) -> list:
            starts = whole(name)
            if not (items and spans(starts, len(items)) and np.diff(starts).all()):
                raise ValueError(f"{name} does not fit the others")
            return [items[first:end] for first, end in pairwise(starts)]

        try:
            features, classes = whole("shape").tolist()
            bins = Bins(whole("bin_features"), whole("bin_starts"), vector(arrays, "bin_edges", np.float64))
            sizes, columns = np.diff(bins.starts), len(bins.features)
            if not (features > 0 and 2 <= classes <= INDEX and np.all(np.diff([-1, *bins.features, features]) > 0)):
                raise ValueError("shape does not fit the others")
            if not (
                spans(bins.starts, len(bins.edges))
                and sum((sizes > 0) & (sizes <= MOST_EDGES)) == columns == len(sizes)
            ):
                raise ValueError("bin_starts does not fit the others")
            count = sum(name.startswith("cells_") for name in arrays)
            parts = [Trees(whole(f"cells_{number}"), whole(f"starts_{number}")) for number in range(count)]
            layers = cut("layers", cut("forests", parts))
            for layer in layers:
                if not all(trees.sound(columns, classes) for forest in layer for trees in forest):
                    raise ValueError("a tree leads outside itself, the columns or the classes")
                columns += len(layer) * classes
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise InputError(f"The deep forest's arrays are damaged: {error}") from error
        return cls(features, classes, bins, layers)
