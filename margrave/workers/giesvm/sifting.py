"""The maps and reduces of noise cleaning (NC) and of compression by granules (GDC)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from margrave.algorithms import granules, noise
from margrave.algorithms.nearest import scaled
from margrave.algorithms.rows import Array, Arrays, Rows, pack_rows, unpack_rows
from margrave.storage.values import FEATURE_WEIGHTS, ROW_CHOICES, Output
from margrave.workers.chunks import take
from margrave.workers.svm.problem import Problem

MOST_LISTED = 100_000
"""The weights of more features than this are not put in SQL."""


def sum_classes(chunk: Arrays, classes: int) -> Output:
    labels, weights = chunk["label"], chunk["weight"]
    sums = noise.class_sums(unpack_rows(chunk), labels, weights, classes)
    return Output({"sums": pack_rows(sums) | {"totals": np.bincount(labels, weights, classes)}})


def find_centres(sums: Sequence[Arrays]) -> Output:
    """The centres are the part's rows."""
    whole, totals = _added(sums), np.asarray(sum(own["totals"] for own in sums))
    centres = scaled(whole, 1 / np.where(totals > 0, totals, 1)[:, None])
    return Output({"centres": pack_rows(centres) | {"totals": totals, "means": whole.sum(axis=0) / totals.sum()}})


def count_occurrences(chunk: Arrays, centres: Arrays) -> Output:
    classes = len(centres["totals"])
    counts = noise.occurrences(unpack_rows(chunk), chunk["label"], chunk["weight"], classes, centres["means"])
    return Output({"counts": pack_rows(counts)})


def weigh_features(counts: Sequence[Arrays], centres: Arrays) -> Output:
    weights = noise.entropy_weights(_added(counts), centres["totals"], centres["means"])
    parts = {"profile": centres | {"weights": weights}}
    if len(weights) <= MOST_LISTED:
        parts[FEATURE_WEIGHTS] = {"feature": np.arange(len(weights)), "weight": weights, "kept": weights > 0}
    return Output(parts)


def drop_noise(chunk: Arrays, profile: Arrays) -> Output:
    rows, centres, present = unpack_rows(chunk), unpack_rows(profile), profile["totals"] > 0
    return _sifted(chunk, ~noise.far_from_centre(rows, chunk["label"], centres, present, profile["weights"]))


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


def _added(parts: Sequence[Arrays]) -> Rows:
    return sum(unpack_rows(part) for part in parts)


def _sifted(chunk: Arrays, kept: Array, result: Arrays | None = None) -> Output:
    parts = {"chunk": result or take(chunk, np.flatnonzero(kept)), ROW_CHOICES: {"row_id": chunk["id"], "kept": kept}}
    classes = np.unique(chunk["label"][kept]).tolist()
    return Output(parts, {"kept": int(kept.sum()), "dropped": int((~kept).sum()), "classes": classes})
