"""Probabilities, calibrated on rows that the fit did not see."""

from dataclasses import replace
from typing import Any

import numpy as np

from margrave.coordinator.methods.params.svm import SvmParams
from margrave.coordinator.run import Program, Run
from margrave.models.calibration import Calibration
from margrave.models.predictors import Predictor, kind_of
from margrave.storage.values import Dataset, Facts, Stored
from margrave.workers.calibration import count_classes, decide_held, fit_calibration, split_fold

FOLDS = 5
LARGE = 50_000
"""Above this many rows, one fold has enough of them."""
_FOLD_COST = 0.7
"""The time of a fold's fit, as a share of the whole table's."""
_WHOLE_ROWS, _WHOLE_CELLS = 20_000, 2**23


def fit_calibrated(
    run: Run, data: Dataset, program: Program, params: Any, probability: bool
) -> tuple[Predictor, Calibration | None, Facts]:
    """Run the program, and calibrate its predictor if probabilities are wanted and it has none of its own."""
    probability = probability and isinstance(params, SvmParams)
    with run.allot(1 / (1 + _FOLD_COST * _folds(data)) if probability else 1):
        predictor, facts = program(run, data, params)
    if not probability:
        return predictor, None, facts
    with run.allot(1):
        return predictor, calibrate(run, data, program, replace(params, **facts.get("chosen", {}))), facts


def _folds(data: Dataset) -> int:
    return FOLDS if data.rows <= LARGE else 1


def calibrate(run: Run, data: Dataset, program: Program, params: Any) -> Calibration:
    """Fit without each fold in turn, and calibrate on the decisions for the folds' rows.

    The fits keep the whole table's ``variance`` and ``class_weights``, and so its gamma and its balance.
    """
    run = run.scope("probability")
    counts = run.map("classes", count_classes, [{"chunk": chunk} for chunk in data.chunks], classes=data.classes)
    rows = np.array([count.facts["rows"] for count in counts])
    totals = rows.sum(0)
    turns = rows.cumsum(0) - rows + totals.cumsum() - totals
    calls = [{"chunk": chunk, "turns": own} for chunk, own in zip(data.chunks, turns.tolist(), strict=True)]
    folds = _folds(data)
    share = min(_WHOLE_ROWS, _WHOLE_CELLS / data.classes**2) / (data.rows * folds / FOLDS)

    decisions: list[Stored] = []
    for fold in range(folds):
        step = run.scope("fold", fold + 1)
        splits = step.map("split", split_fold, calls, totals=totals.tolist(), seed=run.seed, fold=fold, folds=FOLDS)
        if held := [{"chunk": split["held"]} for split in splits if split.facts["held"]]:
            seen = [split for split in splits if split.facts["train"]]
            chunks, sizes = [split["train"] for split in seen], [split.facts["train"] for split in seen]
            with step.allot(1 / (folds - fold)):
                predictor, _ = program(step, replace(data, chunks=chunks, chunk_rows=sizes), params)
            kept = step.keep("predictor", predictor.to_arrays())
            decisions += step.map(
                "decide", decide_held, held, predictor=kept, kind=kind_of(predictor), whole_share=share
            )
        step.discard(splits)
    call = {"decisions": [decision["decisions"] for decision in decisions], "present": (totals > 0).tolist()}
    [fitted] = run.map("calibrate", fit_calibration, [call])
    run.discard(decisions)
    return Calibration.from_arrays(run.load(fitted["calibration"]))
