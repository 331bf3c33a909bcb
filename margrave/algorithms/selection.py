"""Which rows to work on next."""

import numpy as np

from margrave.algorithms.compiled import compiled, zeros
from margrave.algorithms.dual import Dual
from margrave.algorithms.rows import Array

FREE_SHARE = 0.7
"""Of a set of candidates, when there is not room for every free row and every violator."""
BINS = 128
RISING, FALLING, FREE_ABOVE, FREE_BELOW = range(4)
_TALLIES = 4 * BINS


def candidates(dual: Dual, violations: Array, count: int) -> Array:
    """About ``count`` rows, rising: the free ones and the violators, and then those nearest to violating.

    If there are too many violators they are sampled evenly, and only a few are taken for being the worst. The worst
    alone are outliers that all pull one way, so that a few steps satisfy them and upset the rest.
    """
    free = dual.free
    wanted = free | (violations > 0)
    fits = np.count_nonzero(wanted) <= count
    rises, falls = dual.coef < dual.high, dual.coef > dual.low
    taken = np.zeros(len(free), np.bool_)
    for side, pull in ((rises, dual.residual), (falls, -dual.residual)):
        taken[_largest(np.where(side, pull, -np.inf), 1 if fits else 1 + count // 64)] = True
    if fits:
        taken[_largest(np.where(free | taken, np.inf, violations), count)] = True
        return np.flatnonzero(taken)

    def room() -> int:
        return max(0, count - int(np.count_nonzero(taken)))

    def take_free(most: int) -> None:
        """Half around the worst, since neighbours converge only together, and half by their violation."""
        rows = np.flatnonzero(free & ~taken)
        if len(rows) > most:
            scores = violations[rows]
            first = min(max(int(scores.argmax()) - most // 4, 0), len(rows) - most // 2)
            scores[first : first + most // 2] = np.inf
            rows = rows[_largest(scores, most)]
        taken[rows] = True

    take_free(int(FREE_SHARE * count))
    rising, falling = (np.flatnonzero(wanted & side & ~free & ~taken) for side in (rises, falls))
    taken[evenly(rising, max(room() // 2, room() - len(falling)))] = True
    taken[evenly(falling, room())] = True
    take_free(room())
    return np.flatnonzero(taken)


def evenly(rows: Array, count: int) -> Array:
    """Up to ``count`` of the rows, evenly spaced."""
    return rows if len(rows) <= count else rows[np.arange(count) * len(rows) // max(count, 1)]


def _largest(scores: Array, count: int) -> Array:
    if count == 1 and len(scores):
        return np.array([scores.argmax()])
    return np.argpartition(-scores, count)[:count] if count < len(scores) else np.arange(len(scores))


@compiled
def worst(
    dual: Dual, marks: Array, mark: bool, top: float, bottom: float, middle: float, count: int, free: int, out: Array
) -> int:
    """Write up to ``count`` rows that may violate and whose mark is ``mark`` to ``out``, rising; return how many.

    Up to ``free`` of them are free rows, and the rest are rows at a bound. Both are the worst, half from each side;
    ``middle`` parts the sides of the free ones. Rows are ranked by a histogram, and ties are taken evenly spaced.
    """
    coef, residual, low, high, _ = dual
    tally, totals, quota = zeros(_TALLIES), zeros(4), zeros(4)
    scale = (BINS - 1) / max(top - bottom, 1e-300)
    for i in range(len(coef)):
        rises, falls = coef[i] < high[i], coef[i] > low[i]
        downward = residual[i] < middle if rises & falls else falls
        score = top - residual[i] if downward else residual[i] - bottom
        out[i] = -1
        if (marks[i] == mark) & (score >= 0):
            kind = 2 * (rises & falls) + downward
            out[i] = kind * BINS + int(min(score * scale, BINS - 1))
            tally[out[i]] += 1
            totals[kind] += 1

    # Room that one kind leaves goes to the others.
    all_free = totals[FREE_ABOVE] + totals[FREE_BELOW]
    room = count - min(free, all_free)
    for kind in (RISING, FREE_ABOVE):
        quota[kind] = min(totals[kind], max(room // 2, room - totals[kind + 1]))
        quota[kind + 1] = min(totals[kind + 1], room - quota[kind])
        room = count - quota[kind] - quota[kind + 1]
    # The bin in which a quota runs out gives a share of its rows.
    edge, credit = zeros(4), zeros(4)
    for kind in range(4):
        edge[kind] = (kind + 1) * BINS - 1
        while edge[kind] > kind * BINS and tally[edge[kind]] < quota[kind]:
            quota[kind] -= tally[edge[kind]]
            edge[kind] -= 1

    found = 0
    for i in range(len(coef)):
        key = out[i]
        if key >= 0:
            kind = key // BINS
            taken = key > edge[kind]
            if key == edge[kind]:
                credit[kind] += quota[kind]
                taken = credit[kind] >= tally[key]
                credit[kind] -= tally[key] if taken else 0
            out[found] = i
            found += taken
    return found
