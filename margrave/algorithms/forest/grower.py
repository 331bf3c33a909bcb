"""Growing one tree on a table of one-byte bins.

The table's rows are sorted by class and every partition is stable, so each node is a few runs of rows of one class.
"""

from typing import NamedTuple

import numpy as np

from margrave.algorithms.compiled import compiled, inlined
from margrave.algorithms.forest.splits import (
    LANES,
    View,
    best_cut,
    gather,
    ladder,
    look,
    one_cut,
    span,
    uniform,
    weight_of,
)
from margrave.algorithms.forest.trees import LEAF, ROW, VOTES
from margrave.algorithms.rows import Array
from margrave.algorithms.simd import filled, load

PATIENCE = 8
"""A node that has a split stops looking after this many times the columns it wants, if the others were constant."""
GAPS = 256
"""A node of more rows than there are bins leaves few of them empty."""


class Rules(NamedTuple):
    """A node of ``smallest`` rows or more takes the best split among ``tries`` columns that vary in it."""

    tries: int
    smallest: int
    at_random: bool
    lightest: float
    enough: int
    """These three are a forest's ``Kind``."""


class Bench(NamedTuple):
    """The memory that a tree is grown in."""

    bag: Array
    """int64: for each row drawn, the bits of its float32 weight above its position in the table."""
    spare: Array
    runs: Array
    """At each place in ``bag`` where a node's run of one class starts, its length."""
    lengths: Array
    pending: Array
    state: Array
    sight: View

    @classmethod
    def of(cls, rows: int, classes: int, seed: int) -> "Bench":
        bag, spare = np.empty(rows + 1, np.int64), np.empty(rows + 1, np.int64)
        runs, lengths = np.empty(rows + 1, np.int32), np.empty(classes + 1, np.int32)
        pending = np.empty((64, 4), np.int64)  # the smaller child goes first, so few nodes wait
        return cls(bag, spare, runs, lengths, pending, np.array([seed], np.uint64), View.of(rows, classes))


@inlined
def _middle(column: Array, threshold: int, bag: Array, coin: bool) -> int:
    """The threshold, moved to the middle of the gap between the rows on its two sides."""
    below, above = 0, 255
    for entry in bag:
        value = column[entry & ROW]
        beyond = (threshold - value) >> 63  # all ones on the right
        below, above = max(below, value & ~beyond), min(above, value | (255 & ~beyond))
    return (below + above - coin) >> 1


@inlined
def _partition(column: Array, threshold: int, bag: Array, runs: Array, spare: Array, lengths: Array) -> int:
    """Move the rows up to the threshold to the front, without a branch on their values. Returns their number."""
    start = moved = found = 0
    while start < len(bag):
        end, right = start + runs[start], np.uint64(moved)
        for at in range(np.uint64(start), np.uint64(end)):
            bag[at - right] = spare[right] = entry = bag[at]
            right += np.uint64(column[entry & ROW] > threshold)
        lengths[found] = gone = np.intp(right).item() - moved
        runs[start - moved] = end - start - gone
        start, moved, found = end, moved + gone, found + (gone > 0)
    start = len(bag) - moved
    behind = bag[start:]
    for at in range(moved):
        behind[at] = spare[at]
    for length in lengths[:found]:
        runs[start] = length
        start += length
    return len(bag) - moved


@compiled
def _leaf(bag: Array, runs: Array, labels: Array, rounding: float, tree: Array, cell: int, used: int) -> int:
    """Share the votes out by weight. Returns the cells now in use."""
    total = so_far = 0.0
    for entry in bag:
        total += float(weight_of(entry))
    start = given = 0
    while start < len(bag) and used < len(tree):
        for entry in bag[start : start + runs[start]]:
            so_far += float(weight_of(entry))
        votes = int(VOTES * (so_far / total) + rounding) - given
        if votes:
            if given:
                tree[cell] |= used << 32
                cell, used = used, used + 1
            tree[cell] = LEAF | int(labels[bag[start] & ROW]) << 8 | votes
        given, start = given + votes, start + runs[start]
    return used


@inlined
def _search(
    table: Array, columns: Array, constant: int, rules: Rules, seen: tuple, view: View, state: Array
) -> tuple[int, int, float, int]:
    """The best column or -1, its threshold, the fall in impurity, and the number of columns now known to be constant.

    Those move to the front of ``columns``, where they stay for all nodes below. Those tried move to the back.
    """
    tries, at_random, lightest = rules.tries, rules.at_random, rules.lightest
    count, runs, weight, unsplit, whole = seen
    untried, looks, best, chosen, threshold = len(columns), PATIENCE * tries, 0.0, -1, 0.0
    while tries and constant < untried and (looks > 0 or chosen < 0) and best < 0.999999 * weight:
        looks -= 1
        pick = constant + int(uniform(state) * (untried - constant))
        column = columns[pick]
        varies = gather(table[column], count, view)
        if whole and not varies:
            columns[pick], columns[constant] = columns[constant], column
            constant += 1
            continue
        untried -= 1
        columns[pick], columns[untried] = columns[untried], column
        if not varies:
            continue
        tries -= 1
        if count <= LANES and not at_random:
            purity, cut = best_cut(view, runs, load(view.values, 0), lightest)
        else:
            low, high = span(count, view.values)
            cut = low + int(uniform(state) * (high - low))
            if not at_random and high - low > 1:
                purity, cut = best_cut(view, runs, ladder(low, high, uniform(state)), lightest)
            elif count > LANES * runs:
                purity = one_cut(view.values, view.weights, view.ends[:runs], cut, lightest)
            else:
                purity, cut = best_cut(view, runs, filled(view.values, cut), lightest)
        if purity > best:
            best, chosen, threshold = purity, column, cut
    return chosen, int(threshold), max(best - unsplit, 0.0), constant


@compiled
def grow(table: Array, labels: Array, columns: Array, rules: Rules, bench: Bench, count: int, out: tuple) -> int:
    """Grow a tree on the first ``count`` entries of the bag, and add each split's fall in Gini impurity to the gains.

    ``out`` is the tree and the gains. Returns the number of cells; or, if they would fill the tree, minus the number of
    rows that had been dealt with.
    """
    tree, gains = out
    state, pending, view = bench.state, bench.pending, bench.sight
    pending[0, 0], pending[0, 1], pending[0, 2], pending[0, 3] = 0, count, 0, 0
    waiting, used, finished = 1, 1, 0
    while waiting:
        waiting -= 1
        start, end, cell, constant = pending[waiting, 0], pending[waiting, 1], pending[waiting, 2], pending[waiting, 3]
        bag, runs = bench.bag[start:end], bench.runs[start:end]
        if used + 2 >= len(tree):
            return -finished
        if runs[0] == len(bag):
            tree[cell] = LEAF | int(labels[bag[0] & ROW]) << 8 | VOTES
            finished += len(bag)
            continue

        chosen, threshold, gain, whole = -1, 0, 0.0, len(bag) < rules.smallest
        stride = len(bag) // rules.enough if len(bag) > rules.enough else 1
        while chosen < 0 and not whole:
            seen = look(bag, runs, stride, view, state)
            whole, stride = seen[0] == len(bag), 1
            chosen, threshold, gain, constant = _search(table, columns, constant, rules, (*seen, whole), view, state)
        if chosen < 0:
            used = _leaf(bag, runs, labels, uniform(state), tree, cell, used)  # chance rounding is fair to rare classes
            finished += len(bag)
            continue

        if not rules.at_random and len(bag) <= GAPS:
            threshold = _middle(table[chosen], threshold, bag, uniform(state) < 0.5)
        size = _partition(table[chosen], threshold, bag, runs, bench.spare, bench.lengths)
        tree[cell] = used << 32 | chosen << 8 | threshold
        gains[chosen] += gain
        for side in (0, 1):
            place = pending[waiting + (side ^ (2 * size < len(bag)))]
            place[0], place[1] = (start + size, end) if side else (start, start + size)
            place[2], place[3] = used + side, constant
        waiting, used = waiting + 2, used + 2
    return used if used < len(tree) else -finished
