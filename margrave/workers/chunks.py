"""Making chunks from rows and from other chunks."""

from collections.abc import Iterable

import numpy as np

from margrave.algorithms.rows import Array, Arrays, Rows, pack_rows, stack_rows, unpack_rows

PER_ROW = ("id", "label", "weight")


def of_rows(rows: Rows, labels: Array, weights: Array | None = None) -> Arrays:
    weights = np.ones(len(labels)) if weights is None else weights
    return pack_rows(rows) | {"id": np.arange(len(labels)), "label": labels.astype(np.int32), "weight": weights}


def take(chunk: Arrays, where: Array | slice) -> Arrays:
    return pack_rows(unpack_rows(chunk)[where]) | {name: chunk[name][where] for name in PER_ROW}


def join(chunks: Iterable[Arrays]) -> Arrays:
    """One chunk, with its ids rising. A row that several chunks have is there once."""
    parts = list(chunks)
    whole = pack_rows(stack_rows([unpack_rows(part) for part in parts]))
    whole |= {name: np.concatenate([part[name] for part in parts]) for name in PER_ROW}
    ids = whole["id"]
    return whole if np.all(ids[1:] > ids[:-1]) else take(whole, np.unique(ids, return_index=True)[1])
