"""The tasks that choose columns: FS-NRS, the sets that S-RSEE scans, and trials of both."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from margrave.algorithms.forest.bagging import COMPLETELY_RANDOM, RANDOM, Kind, Table, grow_forest, twin_keys
from margrave.algorithms.forest.rough_sets import levels_of, relevance, top, without_redundant
from margrave.algorithms.rows import Array, Arrays
from margrave.storage.values import FEATURE_WEIGHTS, Output
from margrave.workers.forest.tables import table_of

RANKED_ROWS, TRIAL_ROWS, TRIAL_TREES = 30_000, 6000, 24
ALIKE = 0.9
"""The default takes a column for redundant only if its symmetric uncertainty with a better one is above this."""
SURE = 2.0
"""The standard errors by which a trial must have a lower loss. Its accuracy must be higher by half as many."""


def select_columns(
    table: Arrays, bins: Arrays, classes: int, share: float, radius: float, redundancy: float, careful: bool
) -> Output:
    """FS-NRS."""
    rows = table_of(table, classes)
    scores, columns = _select(rows.take(rows.spaced(RANKED_ROWS)), share, radius, redundancy, careful)
    weights = {"feature": bins["features"], "weight": scores, "kept": np.isin(np.arange(len(scores)), columns)}
    facts = {"kept": len(columns), "dropped": len(scores) - len(columns)}
    return Output({"inputs": {"columns": np.sort(columns)}, FEATURE_WEIGHTS: weights}, facts)


def try_selection(
    table: Arrays, classes: int, share: float, radius: float, redundancy: float, rng: np.random.Generator
) -> Output:
    """Keep this share of the columns and grow a small forest, on two thirds of a sample. Score it on the rest."""
    train, held = _trial_rows(table, classes)
    columns = _select(train, share, radius, redundancy, True)[1] if share < 1 else np.arange(len(train.bins))
    return _trial(train, held, [(columns, RANDOM)], rng)


def try_scan(
    table: Arrays, inputs: Arrays, classes: int, pieces: int, width: int | None, rng: np.random.Generator
) -> Output:
    """Like ``try_selection``, for the forests of one scan taken together; or with no ``pieces``, for a plain forest.

    The fact ``distinct`` is the least share of the rows that a forest's columns tell apart.
    """
    columns = inputs["columns"]
    sets = _scan_sets(columns, pieces, width, rng) if pieces else [(columns, RANDOM)]
    train, held = _trial_rows(table, classes)
    distinct = min(len(np.unique(twin_keys(train.bins, own))) for own, _ in sets) / len(train.labels)
    return Output(_trial(train, held, sets, rng).parts, {"distinct": distinct})


def judge_trials(trials: Sequence[Arrays]) -> Output:
    """Go through the trials in order, and move on to one only if it surely beats the best so far."""
    every, best = list(trials), 0
    weights = every[0]["weight"] / every[0]["weight"].sum()

    def lead(gains: Array) -> float:
        """Their mean, in standard errors."""
        mean = np.sum(weights * gains)
        return float(mean / max(np.sqrt(np.sum((weights * (gains - mean)) ** 2)), 1e-12))

    for number, own in enumerate(every):
        if lead(every[best]["loss"] - own["loss"]) > SURE and lead(own["right"] - every[best]["right"]) > SURE / 2:
            best = number
    return Output(facts={"best": best, "scores": [float(np.sum(weights * own["right"])) for own in every]})


def plan_scan(
    inputs: Arrays,
    first: int,
    classes: int,
    repeats: int,
    pieces: int,
    width: int | None,
    keep_raw: bool,
    rng: np.random.Generator,
) -> Output:
    """S-RSEE: the columns of each forest as the parts 0, 1 ...; and the cascade's inputs, with E from ``first``."""
    columns = inputs["columns"]
    sets = [found for _ in range(repeats) for found in _scan_sets(columns, pieces, width, rng)]
    parts = {str(number): {"columns": own} for number, (own, _) in enumerate(sets)}
    passed = np.concatenate([columns if keep_raw else columns[:0], first + np.arange(len(sets) * classes)])
    return Output(parts | {"inputs": {"columns": passed}}, {"kinds": [list(kind) for _, kind in sets]})


def _select(rows: Table, share: float, radius: float, redundancy: float, careful: bool) -> tuple[Array, Array]:
    rows = rows._replace(bins=levels_of(rows.bins))
    scores, mutual = relevance(rows, radius)
    limits = np.maximum(redundancy * mutual, ALIKE if careful else 0)
    return scores, without_redundant(rows, top(scores, share), limits, radius)


def _scan_sets(columns: Array, pieces: int, width: int | None, rng: np.random.Generator) -> list[tuple[Array, Kind]]:
    size = min(width or -(-len(columns) // 2), len(columns))
    drawn = [(np.sort(rng.choice(columns, size, replace=False)), RANDOM) for _ in range(pieces)]
    return drawn + [(own, COMPLETELY_RANDOM) for own in np.array_split(columns, min(pieces, len(columns)))]


def _trial_rows(table: Arrays, classes: int) -> tuple[Table, Table]:
    rows = table_of(table, classes)
    sample = rows.spaced(TRIAL_ROWS)
    return rows.take(np.delete(sample, np.s_[2::3])), rows.take(sample[2::3])


def _trial(train: Table, held: Table, sets: list[tuple[Array, Any]], rng: np.random.Generator) -> Output:
    """Each held row's Brier loss, as the product of two half forests' errors: so few trees add no bias."""
    halves = np.zeros((2, len(held.labels), held.classes), np.int32)
    for votes in halves:
        for columns, kind in sets:
            forest = grow_forest(train, columns, kind, -(-TRIAL_TREES // (2 * len(sets))), rng)
            forest.trees.vote(held.bins, votes)
    errors = halves / np.maximum(halves.sum(axis=2, keepdims=True), 1)
    errors[:, np.arange(len(held.labels)), held.labels] -= 1
    right = (halves.sum(axis=0).argmax(axis=1) == held.labels).astype(np.float64)
    loss = np.einsum("rc,rc->r", *errors)
    return Output({"trial": {"loss": loss, "right": right, "weight": held.weights.astype(np.float64)}})
