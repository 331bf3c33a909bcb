"""Tasks that deal rows into folds, and fit probabilities to the decisions for rows that a fit did not see."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from margrave.algorithms.calibration import fit_power, fit_sigmoid
from margrave.algorithms.pairs import class_pairs, pair_count, pair_table
from margrave.algorithms.rows import Arrays, unpack_rows
from margrave.algorithms.threads import checkpoint
from margrave.models.calibration import Calibration
from margrave.models.predictors import Pairwise, decide_in_blocks, restore_predictor
from margrave.storage.values import Output
from margrave.workers.chunks import take


def count_classes(chunk: Arrays, classes: int) -> Output:
    return Output(facts={"rows": np.bincount(chunk["label"][chunk["weight"] > 0], minlength=classes).tolist()})


def split_fold(chunk: Arrays, turns: list[int], totals: list[int], seed: int, fold: int, folds: int) -> Output:
    """Deal each class's rows round the folds in a random order, going on from the class's ``turns`` so far.

    The only row of a class is never held out, so that every fit knows every class.
    """
    labels = chunk["label"]
    order = np.random.default_rng([seed, int(chunk["id"][0])]).permutation(np.flatnonzero(chunk["weight"] > 0))
    order = order[np.argsort(labels[order], kind="stable")]
    own = labels[order]
    turn = np.arange(len(order)) - np.searchsorted(own, own) + np.array(turns)[own]
    held = (turn % folds == fold) & (np.array(totals)[own] > 1)
    chosen = {"train": np.sort(order[~held]), "held": np.sort(order[held])}
    parts = {name: take(chunk, rows) for name, rows in chosen.items() if len(rows)}
    return Output(parts, {name: len(rows) for name, rows in chosen.items()})


def decide_held(chunk: Arrays, predictor: Arrays, kind: str, whole_share: float) -> Output:
    """Keep for each row the decisions between its class and each other one; for a share of the rows, all of them."""
    fitted, labels = cast(Pairwise, restore_predictor(kind, predictor)), chunk["label"]
    whole = np.random.default_rng(int(chunk["id"][0])).random(len(labels)) < whole_share
    pair_of, own, samples = pair_table(fitted.classes), [], []
    for block, decision in decide_in_blocks(fitted, unpack_rows(chunk)):
        own.append(np.take_along_axis(decision, pair_of[labels[block]], 1))
        samples.append(decision[whole[block]])
    arrays = {"own": np.concatenate(own), "whole": whole, "decision": np.concatenate(samples)}
    return Output({"decisions": arrays | {"label": labels, "weight": chunk["weight"]}}, {"rows": len(labels)})


def fit_calibration(decisions: Sequence[Arrays], present: list[bool]) -> Output:
    classes, blocks = len(present), list(decisions)
    curves = np.zeros((2, pair_count(classes)))
    if not blocks:
        curves[0] = fit_sigmoid(np.empty(0), np.empty(0, bool), np.empty(0))[0]
        return Output({"calibration": Calibration(curves[0], curves[1], np.array(present)).to_arrays()}, {"rows": 0})
    joined = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
    labels, weights, own, whole = joined["label"], joined["weight"], joined["own"], joined["whole"]
    members = [np.flatnonzero(labels == label) for label in range(classes)]
    for pair, (first, second) in enumerate(class_pairs(classes)):
        checkpoint()
        rows = np.append(members[first], members[second])
        is_first = labels[rows] == first
        curves[:, pair] = fit_sigmoid(own[rows, np.where(is_first, second, first)], is_first, weights[rows])
    calibration = Calibration(curves[0], curves[1], np.array(present))
    if sum(present) > 2:
        probabilities = calibration.probabilities(joined["decision"])[:, present]
        power = fit_power(probabilities, (np.cumsum(present) - 1)[labels[whole]], weights[whole])
        calibration = replace(calibration, power=power)
    return Output({"calibration": calibration.to_arrays()}, {"rows": len(labels), "power": calibration.power})
