"""The maps and reduces of noise cleaning (NC) and of compression by granules (GDC)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from margrave.algorithms import granules, noise
from margrave.algorithms.rows import Array, Arrays, unpack_rows
from margrave.storage.values import FEATURE_WEIGHTS, ROW_CHOICES, Output
from margrave.workers.chunks import take
from margrave.workers.svm.problem import Problem

MOST_LISTED = 100_000
"""The weights of more features than this are not put in SQL."""


def sum_classes(chunk: Arrays, classes: int) -> Output:
    labels, weights = chunk["label"], chunk["weight"]
    sums = noise.class_sums(unpack_rows(chunk), labels, weights, classes)
    return Output({"sums": {"sums": sums, "totals": np.bincount(labels, weights, classes)}})


def find_centres(sums: Sequence[Arrays]) -> Output:
    whole, totals = (np.asarray(sum(own[name] for own in sums)) for name in ("sums", "totals"))
    centres = whole / np.where(totals > 0, totals, 1)[:, None]
    return Output({"centres": {"centres": centres, "totals": totals, "means": whole.sum(axis=0) / totals.sum()}})


def count_occurrences(chunk: Arrays, centres: Arrays) -> Output:
    classes = len(centres["totals"])
    counts = noise.occurrences(unpack_rows(chunk), chunk["label"], chunk["weight"], classes, centres["means"])
    return Output({"counts": {"counts": counts}})


def weigh_features(counts: Sequence[Arrays], centres: Arrays) -> Output:
    weights = noise.entropy_weights(np.asarray(sum(own["counts"] for own in counts)), centres["totals"])
    parts = {"profile": centres | {"weights": weights}}
    if len(weights) <= MOST_LISTED:
        parts[FEATURE_WEIGHTS] = {"feature": np.arange(len(weights)), "weight": weights, "kept": weights > 0}
    return Output(parts)


def drop_noise(chunk: Arrays, profile: Arrays) -> Output:
    rows, present = unpack_rows(chunk), profile["totals"] > 0
    return _sifted(chunk, ~noise.far_from_centre(rows, chunk["label"], profile["centres"], present, profile["weights"]))


def mark_noise(chunk: Arrays, profile: Arrays, neighbours: int, problem: dict[str, Any]) -> Output:
    """The whole chunk, with ``suspect`` for the rows that local centres call noise. No class is all noise."""
    labels, costs = chunk["label"], Problem.from_json(problem).row_costs(chunk)
    suspect = noise.far_from_local_centre(unpack_rows(chunk), labels, costs, profile["weights"], neighbours)
    suspect &= (np.bincount(labels, ~suspect) > 0)[labels]
    return _sifted(chunk, ~suspect, chunk | {"suspect": suspect})


def granulate(chunk: Arrays, most_rows: int, literal: bool) -> Output:
    """GDC, on the rows that are not suspect."""
    clean = take(chunk, np.flatnonzero(~chunk["suspect"])) if "suspect" in chunk else chunk
    rule = granules.in_mixed_cells if literal else granules.near_borders
    return _sifted(clean, rule(unpack_rows(clean), clean["label"], most_rows))


def _sifted(chunk: Arrays, kept: Array, result: Arrays | None = None) -> Output:
    parts = {"chunk": result or take(chunk, np.flatnonzero(kept)), ROW_CHOICES: {"row_id": chunk["id"], "kept": kept}}
    classes = np.unique(chunk["label"][kept]).tolist()
    return Output(parts, {"kept": int(kept.sum()), "dropped": int((~kept).sum()), "classes": classes})
