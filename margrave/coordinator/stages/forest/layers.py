"""The rounds that the scan and every layer of the cascade share."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

from margrave.algorithms.forest.bagging import Kind, fewest_cells
from margrave.algorithms.forest.trees import LINK
from margrave.coordinator.run import Run
from margrave.coordinator.stages.forest.binning import Tables
from margrave.storage.values import CLASS_VECTORS, Ref, Stored
from margrave.workers.forest.layers import find_vectors, grow_subforest, join_vectors

BLOCK_ROWS = 40_000
"""The most rows that one task finds class vectors for."""
HEADER_BYTES = 256
"""What a sub-forest adds to a model file beside its arrays."""


class Recipe(NamedTuple):
    """A forest to be grown on the columns ``inputs``, and on all from ``since`` on."""

    kind: Kind
    inputs: Ref
    since: int


class Grown(NamedTuple):
    forests: list[list[Stored]]
    """Each forest's sub-forests."""

    @property
    def parts(self) -> list[Stored]:
        return [part for forest in self.forests for part in forest]

    @property
    def trees(self) -> int:
        return sum(part.facts["trees"] for part in self.parts)

    @property
    def bytes(self) -> int:
        return sum(part.facts["bytes"] + HEADER_BYTES for part in self.parts)


class Score(NamedTuple):
    """Of a layer's mean class vector, on rows that its trees did not see."""

    accuracy: float
    loss: float
    """Brier's."""
    blind: float
    """The loss of answering with the classes' shares."""


def least_bytes(tables: Tables, forests: int, trees: int) -> int:
    """The room below which a layer cannot be grown."""
    return forests * (8 * trees * (fewest_cells(tables.classes) + 1) + (HEADER_BYTES + 8) * _pieces(tables, trees))


def grow(
    run: Run,
    tables: Tables,
    recipes: Sequence[Recipe],
    trees: int,
    room: float,
    turn: int = 0,
    most_rows: int | None = None,
) -> Grown:
    """Grow forests that take at most ``room`` bytes, with a task for each sub-forest."""
    pieces, count = _pieces(tables, trees), len(recipes)
    spare = (room - least_bytes(tables, count, trees)) / (8 * count * trees)
    calls: list[dict[str, Any]] = []
    for piece, (first, end) in enumerate(_cuts(trees, pieces)):
        for forest, (kind, inputs, since) in enumerate(recipes):  # in turns, so that a time limit leaves some of each
            table = tables.parts[((turn * count + forest) * pieces + piece) % len(tables.parts)]["table"]
            calls.append({"table": table, "inputs": inputs, "since": since, "kind": list(kind), "trees": end - first})
    most_cells = fewest_cells(tables.classes) + int(min(spare, LINK // 2))
    parts = run.map("grow", grow_subforest, calls, classes=tables.classes, most_cells=most_cells, most_rows=most_rows)
    return Grown([parts[forest::count] for forest in range(count)])


def pass_on(run: Run, tables: Tables, grown: Grown, twins: Ref | None) -> tuple[Tables, Score]:
    """Put every row's class vectors in SQL, and from there into new tables. The first time, give the raw ``twins``."""
    blocks = [_cuts(rows, -(-rows // BLOCK_ROWS)) for rows in tables.rows]
    calls = [
        {"forest": number, "parts": parts, "table": table["table"], "first": first, "end": end}
        for number, parts in enumerate([part["trees"] for part in forest] for forest in grown.forests)
        for table, own in zip(tables.parts, blocks, strict=True)
        for first, end in own
    ]
    found = iter(run.map("vectors", find_vectors, calls, classes=tables.classes))
    vectors = [[[next(found)[CLASS_VECTORS] for _ in own] for own in blocks] for _ in grown.forests]
    calls = [
        {"table": table["table"], "vectors": [forest[group] for forest in vectors]}
        for group, table in enumerate(tables.parts)
    ]
    joined = run.map("join", join_vectors, calls, classes=tables.classes, twins=twins)
    weight, *sums = (sum(part.facts[name] for part in joined) for name in ("weight", "right", "loss", "blind"))
    score = Score(*(total / weight for total in sums))
    run.note("join", score=score.accuracy, loss=score.loss)
    run.discard(tables.parts)
    width = tables.width + len(grown.forests) * tables.classes
    return replace(tables, parts=joined, width=width), score


def _pieces(tables: Tables, trees: int) -> int:
    """Sub-forests in a forest: more for more rows, and enough that every forest sees every table."""
    rows, groups = tables.rows[0], len(tables.parts)
    wanted = -(-trees // (50 if rows < 300 else 25 if rows < 20_000 else 10 if rows < 200_000 else 5))
    return min(trees, groups * -(-wanted // groups))


def _cuts(total: int, count: int) -> list[tuple[int, int]]:
    return list(pairwise(total * number // count for number in range(count + 1)))
