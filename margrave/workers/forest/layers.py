"""The tasks of a layer: grow sub-forests, find class vectors, join them to the table, and filter its columns."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from margrave.algorithms.forest.bagging import Kind, grow_forest, importances, out_of_bag, twin_keys
from margrave.algorithms.forest.trees import Trees, class_vectors
from margrave.algorithms.rows import Arrays, plain
from margrave.algorithms.threads import checkpoint
from margrave.storage.values import CLASS_VECTORS, FEATURE_WEIGHTS, Output
from margrave.workers.forest.tables import table_of


def trees_of(arrays: Arrays) -> Trees:
    return Trees(plain(arrays["cells"], np.int64), plain(arrays["starts"], np.int64))


def grow_subforest(
    table: Arrays,
    inputs: Arrays,
    since: int,
    classes: int,
    kind: list[Any],
    trees: int,
    most_cells: int,
    rng: np.random.Generator,
    most_rows: int | None = None,
) -> Output:
    """Grow trees on the columns ``inputs``, and on all columns from ``since`` on."""
    rows = table_of(table, classes)
    rows = rows.take(rows.spaced(most_rows)) if most_rows else rows
    columns = np.concatenate([inputs["columns"], np.arange(since, len(rows.bins))])
    forest = grow_forest(rows, columns, Kind(*kind), trees, rng, most_cells)
    weights, accuracy = importances(forest, rows)
    arrays = forest.trees._asdict() | {"seeds": forest.seeds}
    facts = {"trees": len(forest.seeds), "bytes": sum(array.nbytes for array in forest.trees), "accuracy": accuracy}
    return Output({"trees": arrays, "importances": {"weight": weights}}, facts)


def find_vectors(table: Arrays, first: int, end: int, classes: int, forest: int, parts: Sequence[Arrays]) -> Output:
    """One forest's class vectors for a block of rows, from the trees of its ``parts`` that did not draw them."""
    rows = table_of(table, classes).take(slice(first, end))
    votes = np.zeros((end - first, classes), np.int32)
    for part in parts:
        checkpoint()
        out_of_bag(trees_of(part), plain(part["seeds"], np.uint64), rows, votes)
    vectors = {"row_id": table["id"][first:end], "forest": np.array([forest], np.int32)}
    return Output({CLASS_VECTORS: vectors | {"shares": class_vectors(votes)[:, None]}})


def join_vectors(table: Arrays, vectors: Sequence[Sequence[Arrays]], classes: int, twins: Arrays | None) -> Output:
    """Add each forest's class vectors to the table as columns, and score their mean. They come in blocks of rows.

    From now on, rows that are equal in the columns ``twins`` are left out of bag together. Else a row's label, which is
    missing from its own vector but is in its twin's, could be read from the difference.
    """
    width, labels, weights = len(table["bins"]), table["label"], table["weight"].astype(np.float64)
    bins = np.empty((width + len(vectors) * classes, len(labels)), np.uint8)
    bins[:width] = table["bins"]
    added = bins[width:].reshape(len(vectors), classes, -1)
    first, right, loss = 0, 0.0, 0.0
    for blocks in zip(*vectors, strict=True):
        checkpoint()
        shares = np.stack([block["shares"][:, 0] for block in blocks])
        rows = slice(first, first + shares.shape[1])
        added[..., rows], first = shares.transpose(0, 2, 1), rows.stop
        mean = shares.sum(axis=0, dtype=np.float32)
        mean /= mean.sum(axis=1, keepdims=True)
        right += weights[rows][mean.argmax(axis=1) == labels[rows]].sum()
        mean[np.arange(len(mean)), labels[rows]] -= 1
        loss += np.sum(weights[rows] * np.einsum("rc,rc->r", mean, mean))
    totals = np.bincount(labels, weights)
    blind = totals.sum() - np.sum(totals**2) / totals.sum()
    sums = {"weight": totals.sum(), "right": right, "loss": loss, "blind": blind}
    keys = twin_keys(bins, twins["columns"]) if twins else table["key"]
    return Output({"table": table | {"bins": bins, "key": keys}}, {name: float(total) for name, total in sums.items()})


def filter_inputs(
    inputs: Arrays,
    bins: Arrays,
    features: int,
    weights: Sequence[Arrays],
    accuracies: list[float],
    layer: int,
    most_lost: float,
) -> Output:
    """FFM-II: drop the weakest share QDF of the inputs, but at most the share ``most_lost`` of their importance."""
    columns = inputs["columns"]
    index = sum(accuracy * part["weight"][columns] for accuracy, part in zip(accuracies, weights, strict=True))
    index = np.asarray(index) / (sum(accuracies) or 1)
    share = 1 / (2 * (layer + 1 / math.log2(len(columns)))) if len(columns) > 1 else 0
    weakest = np.argsort(index, kind="stable")[: int(share * len(columns))]
    kept = np.ones(len(columns), bool)
    kept[weakest[np.cumsum(index[weakest]) <= most_lost * index.sum()]] = False
    # Constant features have no column. Class vectors are numbered on from the table's features.
    ids = np.concatenate([bins["features"], features + np.arange(columns.max(initial=-1) + 1 - len(bins["features"]))])
    weighed = {"feature": ids[columns], "weight": index, "kept": kept}
    parts = {"inputs": {"columns": columns[kept]}, FEATURE_WEIGHTS: weighed}
    return Output(parts, {"kept": int(kept.sum()), "dropped": int(np.sum(~kept))})
