"""What tasks exchange: named arrays, and references to them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from margrave.algorithms.rows import Arrays

Facts: TypeAlias = dict[str, Any]
"""A few small JSON values. Programs branch on these and on nothing else."""

HURRIED = "hurried"
"""The fact of a task that saw its deadline pass, and may have given less for that."""

# Parts with these names are kept in SQL. ``packs.COLUMNS`` has their arrays.
SUPPORT = "support"
SWARM = "swarm"
FEATURE_WEIGHTS = "feature_weights"
ROW_CHOICES = "row_choices"
CLASS_VECTORS = "class_vectors"


@dataclass(frozen=True)
class Output:
    """What a task returns. Each part can be loaded without the others."""

    parts: Mapping[str, Arrays] = field(default_factory=dict)
    facts: Facts = field(default_factory=dict)


class Ref:
    """Stands for one part. A task that is given one receives the part's arrays, which it must not change."""


def refs_in(value: Any) -> Iterator[Ref]:
    if isinstance(value, Ref):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from refs_in(item)


@dataclass(frozen=True, eq=False)
class Held(Ref):
    """A part that lives in this process's memory."""

    arrays: Arrays


@dataclass(frozen=True)
class Stored:
    """A finished task, as a program sees it."""

    parts: Mapping[str, Ref]
    facts: Facts

    def __getitem__(self, part: str) -> Ref:
        return self.parts[part]


@dataclass(frozen=True)
class Dataset:
    """Encoded training rows, in the input's order.

    A chunk holds the arrays of ``pack_rows``, and for each row ``id`` (int64, rising), ``label`` (int32, the index
    of its class) and ``weight`` (float64). No chunk is empty.
    """

    chunks: Sequence[Ref]
    chunk_rows: Sequence[int]
    features: int
    class_weights: Sequence[float]
    """The sum of the row weights in each class."""
    variance: float
    """The variance of all cells taken together, as ``gamma="scale"`` needs it."""

    @property
    def rows(self) -> int:
        return sum(self.chunk_rows)

    @property
    def pair_rows(self) -> float:
        """The rows of the two largest classes, judged by their weights."""
        return self.rows * sum(sorted(self.class_weights)[-2:]) / sum(self.class_weights)

    @property
    def classes(self) -> int:
        return len(self.class_weights)
