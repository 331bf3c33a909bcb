"""ReliefF (Kononenko 1994) in three steps, so that the rows can come a block at a time.

*Probes* are the sampled rows. ``nearest`` finds each probe's neighbours in every class, ``closest`` merges those of
several blocks, and ``differences`` adds up, for each feature, diff(probe, misses) - diff(probe, hits).

Distance is the sum of the diffs. All rows are held sparse, less a typical row, so one-hot columns cost next to nothing
even when they come dense and standardised.
"""

from typing import NamedTuple

import numpy as np

from margrave.algorithms.compiled import compiled
from margrave.algorithms.layouts.sparse import subtract
from margrave.algorithms.memory import aligned
from margrave.algorithms.rows import Array, Rows, dense, plain
from margrave.algorithms.simd import STRIP, filled, lanes, larger, largest, load, store
from margrave.algorithms.threads import checkpoint, spread

_ENTRIES = 2**17
"""Of the rows that a strip of probes meets between two checkpoints."""


class Members(NamedTuple):
    """Rows as a CSR matrix whose columns span 1, with their ids, which rise, and their classes."""

    values: Array
    columns: Array
    starts: Array
    ids: Array
    labels: Array

    @classmethod
    def of(cls, rows: Rows, ids: Array, labels: Array, origin: Array, spans: Array) -> "Members":
        moved = subtract(rows, origin)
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
    out, scratch = np.zeros((2, features))
    if len(rows.ids):
        places = np.minimum(np.searchsorted(rows.ids, ids), len(rows.ids) - 1)
        _add_differences(
            probes, rows, np.where(rows.ids[places] == ids, places, -1), plain(pull, np.float64), scratch, out
        )
    return out


@compiled
def _add_differences(probes: Members, rows: Members, places: Array, pull: Array, x: Array, out: Array) -> None:
    """|x - z| is |x|, corrected at z's entries. ``x`` is all zeros between probes."""
    for probe in range(len(places)):
        own, total = range(probes.starts[probe], probes.starts[probe + 1]), 0.0
        for entry in own:
            x[probes.columns[entry]] = probes.values[entry]
        for label in range(places.shape[1]):
            for i in places[probe, label]:
                if i >= 0:
                    total += pull[probe, label]
                    for entry in range(rows.starts[i], rows.starts[i + 1]):
                        c = np.uint32(rows.columns[entry])
                        out[c] += pull[probe, label] * (abs(x[c] - rows.values[entry]) - abs(x[c]))
        for entry in own:
            out[probes.columns[entry]] += total * abs(probes.values[entry])
            x[probes.columns[entry]] = 0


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
