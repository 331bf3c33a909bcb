"""Tasks that draw random samples with the class shares of the whole table."""

from collections.abc import Sequence

import numpy as np

from margrave.algorithms.rows import Array, Arrays
from margrave.storage.values import Output
from margrave.workers.chunks import join, take


def class_queue(chunk: Arrays, rng: np.random.Generator) -> Array:
    """The rows that have weight, in a random order in which every stretch has the chunk's class shares.

    It starts with a row of each class.
    """
    order = rng.permutation(np.flatnonzero(chunk["weight"] > 0))
    order = order[np.argsort(chunk["label"][order], kind="stable")]
    labels = chunk["label"][order]
    rank, sizes = np.arange(len(order)) - np.searchsorted(labels, labels), np.bincount(labels)
    place = np.where(rank == 0, 0, (rank + rng.random(len(sizes))[labels]) / sizes[labels])
    return order[np.argsort(place, kind="stable")]


def draw_rows(chunk: Arrays, counts: list[int], rng: np.random.Generator) -> Output:
    """Disjoint samples of about these sizes, as the parts 0, 1 ... The first has a row of every class that is here."""
    queue = class_queue(chunk, rng)
    ends = np.cumsum([max(counts[0], np.count_nonzero(np.bincount(chunk["label"][queue]))), *counts[1:]])
    parts = {str(at): take(chunk, np.sort(rows)) for at, rows in enumerate(np.split(queue, ends)[:-1])}
    return Output(parts, {"rows": [len(part["id"]) for part in parts.values()]})


def join_sample(pieces: Sequence[Arrays]) -> Output:
    chunk = join(pieces)
    return Output({"chunk": chunk}, {"rows": len(chunk["id"])})
