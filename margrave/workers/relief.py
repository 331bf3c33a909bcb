"""MI-Relief's tasks. Every probe's neighbours are sought in all chunks, so the chunking changes no neighbour."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from margrave.algorithms import relief
from margrave.algorithms.kernels import Kernel
from margrave.algorithms.layouts import middle
from margrave.algorithms.redundancy import MOST_ROWS, penalties, redundancy
from margrave.algorithms.relief import Members, Neighbours
from margrave.algorithms.rows import Array, Arrays, unpack_rows
from margrave.storage.values import Output
from margrave.workers.chunks import take
from margrave.workers.trials import Split, part_of

MOST_NEIGHBOURS = 2**22
"""Probes x classes x k. Beyond it there are fewer probes."""


def measure_extent(chunk: Arrays) -> Output:
    """Each column's lowest and highest value, among the rows that count."""
    rows = _counting(chunk)
    return Output({"extent": {"ends": np.stack(relief.extent(unpack_rows(rows)))}} if len(rows["id"]) else {})


def choose_probes(pool: Arrays, extents: Sequence[Arrays], count: int, per_probe: int) -> Output:
    """The sampled rows, and the span by which each feature's diff is divided."""
    ends = reduce(
        lambda a, b: np.stack([np.minimum(a[0], b[0]), np.maximum(a[1], b[1])]), (own["ends"] for own in extents)
    )
    rows = part_of(pool, pool["queue"][: max(1, min(count, MOST_NEIGHBOURS // per_probe))])
    frame = {"origin": middle(unpack_rows(rows), Kernel("linear")), "spans": ends[1] - ends[0]}
    return Output(
        {"probes": _members(rows, frame)._asdict() | frame | {"weight": rows["weight"]}}, {"rows": len(rows["id"])}
    )


def find_neighbours(chunk: Arrays, probes: Arrays, classes: int, k: int) -> Output:
    found = relief.nearest(_probes(probes), _members(_counting(chunk), probes), len(probes["spans"]), classes, k)
    return Output({"neighbours": found._asdict()})


def merge_neighbours(found: Sequence[Arrays], probes: Arrays, priors: list[float], factors: list[float]) -> Output:
    """``factors`` are the classes' own weights, and ``priors`` their total row weights."""
    ids, labels = reduce(relief.closest, (Neighbours(**own) for own in found)).ids, probes["labels"]
    pull = relief.pulls(ids, labels, probes["weight"] * np.take(factors, labels), np.multiply(priors, factors))
    return Output({"neighbours": {"ids": ids, "pull": pull}})


def sum_differences(chunk: Arrays, probes: Arrays, neighbours: Arrays) -> Output:
    rows = _members(take(chunk, np.flatnonzero(np.isin(chunk["id"], neighbours["ids"]))), probes)
    return Output({"sums": {"weight": relief.differences(_probes(probes), rows, len(probes["spans"]), **neighbours)}})


def weigh_features(sums: Sequence[Arrays], probes: Arrays, pool: Arrays) -> Output:
    """Relief's ``weight`` and MI's ``penalty`` for each ``feature`` that varies."""
    features = np.flatnonzero(probes["spans"] > 0)
    weights = sum(own["weight"][features] for own in sums) + np.zeros(len(features))
    rows = unpack_rows(part_of(pool, pool["queue"][:MOST_ROWS]))[:, features]
    penalty = penalties(redundancy(rows, weights), weights) if len(features) else weights
    return Output(
        {"weights": {"feature": features, "weight": weights, "penalty": penalty}}, {"features": len(features)}
    )


def weigh_fold(
    pool: Arrays, split: list[int], fold: int, count: int, k: int, priors: list[float], factors: list[float]
) -> Output:
    """All of MI-Relief on a fold's training rows, so that its held rows can judge a selection that never saw them."""
    rows = part_of(pool, Split(*split).fold(pool, fold)[0])
    probes = choose_probes(rows, [measure_extent(rows).parts["extent"]], count, len(priors) * k).parts["probes"]
    found = find_neighbours(rows, probes, len(priors), k).parts["neighbours"]
    neighbours = merge_neighbours([found], probes, priors, factors).parts["neighbours"]
    return weigh_features([sum_differences(rows, probes, neighbours).parts["sums"]], probes, rows)


def _counting(chunk: Arrays) -> Arrays:
    return chunk if chunk["weight"].all() else take(chunk, np.flatnonzero(chunk["weight"]))


def _members(chunk: Arrays, frame: dict[str, Array]) -> Members:
    return Members.of(unpack_rows(chunk), chunk["id"], chunk["label"], frame["origin"], frame["spans"])


def _probes(arrays: Arrays) -> Members:
    return Members(*(arrays[name] for name in Members._fields))
