"""Tasks that turn chunks into tables of one-byte bins.

Rows are sampled and dealt by their ids alone, so the tables do not depend on how the input was cut into chunks.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from margrave.algorithms.forest.bagging import Table
from margrave.algorithms.forest.bins import Bins, find_bins
from margrave.algorithms.forest.rough_sets import levels_of
from margrave.algorithms.neighbours import neighbour_order
from margrave.algorithms.rows import Array, Arrays, pack_rows, plain, stack_rows, unpack_rows
from margrave.storage.values import Output

SAMPLE_CELLS, SAMPLE_ROWS, SPARSE_SAMPLE_ROWS = 2**22, 20_000, 200_000
WORTH_ORDERING = 150_000
"""Fewer rows stay in the cache in any order."""
LIGHTEST = 1e-9
"""The least weight beside a mean of 1, so that its square is still a normal float32."""


def table_of(arrays: Arrays, classes: int) -> Table:
    parts = (("bins", np.uint8), ("label", np.int32), ("weight", np.float32), ("key", np.int64))
    bins, labels, weights, keys = (plain(arrays[name], dtype) for name, dtype in parts)
    return Table(bins, labels, weights, keys, classes)


def bins_of(arrays: Arrays) -> Bins:
    return Bins(*(plain(arrays[name], arrays[name].dtype) for name in Bins._fields))


def lots(ids: Array, salt: int) -> Array:
    """A number in [0, 1) for each id, as if drawn at random."""
    mixed = ids.astype(np.uint64) + np.uint64(salt % 2**64)
    for factor in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        mixed = (mixed ^ mixed >> 31) * np.uint64(factor)
    return (mixed >> 11) / 2**53


def sample_rows(chunk: Arrays, rows: int, seed: int) -> Output:
    """This chunk's part of a sample of the table's ``rows``; and, if that leaves any out, each feature's extremes."""
    x, live = unpack_rows(chunk), chunk["weight"] > 0
    wanted = SPARSE_SAMPLE_ROWS if sparse.issparse(x) else min(SAMPLE_ROWS, max(SAMPLE_CELLS // x.shape[1], 2000))
    drawn = live & (lots(chunk["id"], seed) < wanted / rows)
    sample = pack_rows(x if drawn.all() else x[drawn])
    if wanted < rows and live.any() and not sparse.issparse(x):
        x = x if live.all() else x[live]
        sample["extremes"] = np.stack([x.min(axis=0), x.max(axis=0)])
    return Output({"sample": sample}, {"rows": int(live.sum())})


def find_edges(samples: Sequence[Arrays], most_sparse: int) -> Output:
    parts = list(samples)
    blocks = [unpack_rows(part) for part in parts]
    if extremes := [part["extremes"] for part in parts if "extremes" in part]:
        blocks.append(np.stack([np.min(extremes, axis=(0, 1)), np.max(extremes, axis=(0, 1))]))
    rows = stack_rows(blocks)
    bins, varying = find_bins(rows, most_sparse)
    facts = {"columns": len(bins.features), "varying": varying, "bytes": sum(array.nbytes for array in bins)}
    return Output({"bins": bins._asdict()}, facts)


def bin_chunk(chunk: Arrays, bins: Arrays, factors: list[float], groups: int, seed: int) -> Output:
    """Deal the rows that have weight into the parts 0, 1 ..., with each class's weights multiplied by its factor."""
    table = bins_of(bins).apply(unpack_rows(chunk))
    weights = np.maximum(chunk["weight"] * np.array(factors)[chunk["label"]], LIGHTEST).astype(np.float32)
    whole = {"bins": table, "label": chunk["label"], "weight": weights, "id": chunk["id"], "key": chunk["id"]}
    group = np.where(chunk["weight"] > 0, lots(chunk["id"], ~seed) * groups // 1, -1)
    return Output({str(number): _take(whole, group == number) for number in range(groups)})


def join_table(pieces: Sequence[Arrays]) -> Output:
    """Sort the rows by class, and then like with like, so that the rows of a tree's node share lines of the cache."""
    parts = list(pieces)
    table = (
        parts[0]
        if len(parts) == 1
        else {name: np.concatenate([part[name] for part in parts], axis=-1) for name in parts[0]}
    )
    bins, labels = table["bins"], table["label"]
    large = len(labels) >= WORTH_ORDERING and len(bins)
    order = neighbour_order(levels_of(plain(bins, np.uint8)).T) if large else np.arange(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    return Output({"table": {name: array.take(order, axis=-1) for name, array in table.items()}}, {"rows": len(order)})


def _take(table: Arrays, mask: Array) -> Arrays:
    return table if mask.all() else {name: array.compress(mask, axis=-1) for name, array in table.items()}
