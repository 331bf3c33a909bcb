"""ReliefF (Kononenko 1994) in three steps, so that the rows can come a block at a time.

*Probes* are the sampled rows. ``nearest`` finds each probe's neighbours in every class, ``closest`` merges those of
several blocks, and ``differences`` adds up, for each feature, diff(probe, misses) - diff(probe, hits).

Distance is the sum of the diffs. All rows are held sparse, less a typical row, so one-hot columns cost next to nothing
even when they come dense and standardised.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from margrave.algorithms.compiled import compiled
from margrave.algorithms.layouts.sparse import subtract
from margrave.algorithms.memory import aligned
from margrave.algorithms.rows import Array, Rows, dense, plain
from margrave.algorithms.simd import STRIP, filled, lanes, larger, largest, load, store
from margrave.algorithms.threads import checkpoint, spread

_ENTRIES = 2**17
"""Of the rows that a strip of probes meets between two checkpoints."""


class Members(NamedTuple):
    """Rows as a CSR matrix whose columns span 1, with their ids and classes."""

    values: Array
    columns: Array
    starts: Array
    ids: Array
    labels: Array

    @classmethod
    def of(cls, rows: Rows, ids: Array, labels: Array, origin: Array, spans: Array) -> "Members":
        moved = subtract(rows, origin)
        if not moved.has_sorted_indices:
            moved = moved.sorted_indices()
        values = moved.data / np.where(spans > 0, spans, np.inf)[moved.indices]
        indices = plain(moved.indices, np.int32), plain(moved.indptr, np.int64)
        return cls(values, *indices, plain(ids, np.int64), plain(labels, np.int64))


class Neighbours(NamedTuple):
    """Both (probes, classes, k), the nearest first. Where a class has too few rows, the id is -1."""

    distances: Array
    ids: Array


def extent(rows: Rows) -> tuple[Array, Array]:
    """Each column's lowest and highest value."""
    return dense(rows.min(axis=0)).ravel(), dense(rows.max(axis=0)).ravel()


def nearest(probes: Members, rows: Members, features: int, classes: int, k: int) -> Neighbours:
    """Of rows equally far, the one that comes first wins. No probe is its own neighbour."""
    count = len(probes.ids)
    found = Neighbours(np.full((count, classes, k), np.inf, np.float32), np.full((count, classes, k), -1))
    step = max(1, _ENTRIES * len(rows.ids) // max(len(rows.values), 1))

    def search(first: int) -> None:
        own = slice(first, min(first + STRIP, count))
        starts = probes.starts[own.start : own.stop + 1]
        entries = slice(starts[0], starts[-1])
        used, at = np.unique(probes.columns[entries], return_inverse=True)
        slots = np.zeros(features, np.int32)
        slots[used] = np.arange(1, len(used) + 1)
        cells = aligned((len(used) + 1, STRIP), np.float32)
        cells.fill(0)
        cells[at + 1, np.repeat(np.arange(len(starts) - 1), np.diff(starts))] = probes.values[entries]
        lengths, scratch = np.abs(cells).sum(axis=0), np.empty(STRIP, np.float32)
        limits = np.full((classes, STRIP), -np.inf, np.float32)
        limits[:, : len(starts) - 1] = np.inf
        part = Neighbours(found.distances[own], found.ids[own])
        for start in range(0, len(rows.ids), step):
            checkpoint()
            _search(cells, slots, lengths, probes.ids[own], rows, start, start + step, limits, scratch, part)

    spread(search, range(0, count, STRIP))
    return found


def closest(first: Neighbours, second: Neighbours) -> Neighbours:
    """The neighbours in two blocks of rows together."""
    distances, ids = (np.concatenate(pair, axis=2) for pair in zip(first, second, strict=True))
    order = np.argsort(distances, axis=2, kind="stable")[:, :, : first.ids.shape[2]]
    return Neighbours(np.take_along_axis(distances, order, 2), np.take_along_axis(ids, order, 2))


def pulls(ids: Array, labels: Array, weights: Array, priors: Array) -> Array:
    """(probes, classes): what a diff to one neighbour in that class adds to a feature's weight.

    The hits together count -1 and the misses +1, shared among their classes by ``priors``; probes count by ``weights``.
    """
    counts = (ids >= 0).sum(axis=2)
    own = labels[:, None] == np.arange(len(priors))
    shares = np.where(own | (counts == 0), 0, priors)
    total = shares.sum(axis=1, keepdims=True)
    return (shares / np.where(total > 0, total, 1) - own) / np.maximum(counts, 1) * (weights / weights.sum())[:, None]


def differences(probes: Members, rows: Members, features: int, ids: Array, pull: Array) -> Array:
    """Each feature's weight, as far as it comes from the neighbours that are among ``rows``."""
    if not len(rows.ids):
        return np.zeros(features)
    order = np.argsort(rows.ids)
    places = order[np.minimum(np.searchsorted(rows.ids, ids, sorter=order), len(order) - 1)]
    probe, label, _ = here = np.nonzero(rows.ids[places] == ids)
    pairs, amounts, out = np.stack([probe, places[here]], axis=1), pull[probe, label], np.zeros(features)
    ours, theirs = _matrix(probes, features), _matrix(rows, features)
    step = max(1, 8 * _ENTRIES // (1 + ours.nnz // ours.shape[0] + theirs.nnz // theirs.shape[0]))
    for start in range(0, len(pairs), step):
        checkpoint()
        block = slice(start, start + step)
        out += abs(ours[pairs[block, 0]] - theirs[pairs[block, 1]]).T @ amounts[block]
    return out


def _matrix(members: Members, features: int) -> Any:
    return sparse.csr_array(members[:3], shape=(len(members.ids), features))


@compiled
def _search(
    cells: Array,
    slots: Array,
    lengths: Array,
    probe_ids: Array,
    rows: Members,
    start: int,
    stop: int,
    limits: Array,
    scratch: Array,
    found: Neighbours,
) -> None:
    """|x - z| is |x| plus, over z's entries alone, 2 (max(x, z) - max(x, 0)) - z. Each lane holds a probe x."""
    values, columns, starts, ids, labels = rows
    distances, neighbours = found
    step, zero = lanes(cells), filled(cells, 0.0)
    for i in range(start, min(stop, len(ids))):
        a = b = zero
        total, label = 0.0, labels[i]
        for entry in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            at, z = slots[np.uint32(columns[entry])] * STRIP, values[entry]
            x, y = load(cells, at), load(cells, at + step)
            a, b = a + (larger(x, z) - larger(x, zero)), b + (larger(y, z) - larger(y, zero))
            total += z
        a, b = a * 2.0 - total + load(lengths, 0), b * 2.0 - total + load(lengths, step)
        if not largest(larger(load(limits, label * STRIP) - a, load(limits, label * STRIP + step) - b)) > 0:
            continue
        store(scratch, 0, a)
        store(scratch, step, b)
        for probe in range(len(probe_ids)):
            if scratch[probe] < limits[label, probe] and probe_ids[probe] != ids[i]:
                near, who, place = distances[probe, label], neighbours[probe, label], distances.shape[2] - 1
                while place and near[place - 1] > scratch[probe]:
                    near[place], who[place] = near[place - 1], who[place - 1]
                    place -= 1
                near[place], who[place] = scratch[probe], ids[i]
                limits[label, probe] = near[-1]
