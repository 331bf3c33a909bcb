"""Trees as flat arrays, and the walk from a root to a leaf.

A tree is a run of int64 cells, its root first. A cell holds a byte in bits 0-7, an index in bits 8-31, and in bits
32-62 a link to a later cell of its tree.

- A split sends a row to the linked cell if its bin in the column ``index`` is at most ``byte``, else to the one after.
- A leaf has the sign bit set, and gives ``byte`` of its 255 votes to the class ``index``. A leaf of several classes
  links to a cell for the next one.

Votes are whole numbers, so their sums do not depend on the order in which trees are taken.
"""

from typing import NamedTuple

import numpy as np

from margrave.algorithms.compiled import compiled
from margrave.algorithms.rows import Array

VOTES = 255
LEAF = -(2**63)
INDEX, LINK, ROW = 2**24 - 1, 2**31 - 1, 2**32 - 1
BLOCK = 2000
"""Rows that go down a tree together."""


class Trees(NamedTuple):
    cells: Array
    starts: Array
    """int64: where each tree begins in ``cells``, and where the last one ends."""

    @classmethod
    def of(cls, trees: list[Array]) -> "Trees":
        return cls(np.concatenate([np.empty(0, np.int64), *trees]), np.cumsum([0, *map(len, trees)], dtype=np.int64))

    def vote(self, table: Array, votes: Array) -> None:
        """Add to ``votes``, int32 (rows, classes), for the rows of ``table``, uint8 (columns, rows)."""
        rows = np.arange(len(votes), dtype=np.uint32)
        _vote(*self, table, votes, rows, np.empty(BLOCK, np.uint32), np.empty(len(rows), np.int64))

    def sound(self, columns: int, classes: int) -> bool:
        """Whether every walk stays inside the arrays and ends."""
        starts = self.starts
        spans = len(starts) > 0 and starts[0] == 0 and starts[-1] == len(self.cells) and all(starts[1:] > starts[:-1])
        return bool(spans and _sound(self.cells, starts, columns, classes))


def class_vectors(votes: Array) -> Array:
    """Each row's votes as bytes that add up to about 255. A row without votes gets equal shares."""
    shares = np.empty(votes.shape, np.uint8)
    _share_out(votes, shares)
    return shares


@compiled
def _share_out(votes: Array, shares: Array) -> None:
    rows, classes = votes.shape
    for row in range(rows):
        total = most = 0
        for label in range(classes):
            total += votes[row, label]
            most = max(most, votes[row, label])
        scale = max(VOTES / total, 1 / most) if total else 0.0  # among very many classes, not all round to 0
        for label in range(classes):
            shares[row, label] = int(votes[row, label] * scale + 0.5) if total else max(1, VOTES // classes)


@compiled
def cast_votes(tree: Array, table: Array, rows: Array, walking: Array, cells: Array, votes: Array) -> None:
    """Add a tree's votes for ``rows``. ``walking`` has room for them, and ``cells`` for all rows of the table.

    All rows take one step before any takes the next. So no load waits for another, and no branch depends on the data.
    """
    for at in range(len(rows)):
        walking[at], cells[rows[at]] = rows[at], tree[0]
    count = len(rows) if tree[0] >= 0 else 0
    while count:
        kept = np.uint64(0)
        for row in walking[:count]:
            cell = cells[row]
            beyond = table[np.uint32(cell) >> np.uint32(8), row] > np.uint8(cell)
            cell = tree[(np.uint64(cell) >> np.uint64(32)) + np.uint64(beyond)]
            cells[row], walking[kept] = cell, row
            kept += np.uint64(cell >= 0)
        count = np.intp(kept).item()
    while len(rows):
        kept = np.uint64(0)
        for row in rows:
            cell = cells[row]
            votes[row, cell >> 8 & INDEX] += cell & 255
            cells[row], walking[kept] = tree[cell >> 32 & LINK], row
            kept += np.uint64(cell >> 32 & LINK != 0)
        rows = walking[: np.intp(kept)]


@compiled
def _vote(cells: Array, starts: Array, table: Array, votes: Array, rows: Array, walking: Array, reached: Array) -> None:
    for number in range(len(starts) - 1):
        tree = cells[starts[number] : starts[number + 1]]
        for first in range(0, len(rows), BLOCK):
            cast_votes(tree, table, rows[first : first + BLOCK], walking, reached, votes)


@compiled
def _sound(cells: Array, starts: Array, columns: int, classes: int) -> bool:
    for number in range(len(starts) - 1):
        tree = cells[starts[number] : starts[number + 1]]
        for at in range(len(tree)):
            index, link = tree[at] >> 8 & INDEX, tree[at] >> 32 & LINK
            if tree[at] >= 0:
                if index >= columns or not at < link < len(tree) - 1:
                    return False
            elif index >= classes or (link != 0 and not (at < link < len(tree) and tree[link] < 0)):
                return False
    return True
