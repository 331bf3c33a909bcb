"""A training job from its dataset to its model: fit, calibrate if asked, and score the test rows."""

from dataclasses import asdict
from typing import Any

from margrave.coordinator.run import Program, Run
from margrave.coordinator.stages.calibration import fit_calibrated
from margrave.coordinator.stages.prediction import predict_chunks
from margrave.models.model import Model
from margrave.storage.datasets import Prepared
from margrave.storage.model_file import unpack_encoding
from margrave.storage.values import Facts
from margrave.workers.prediction import score_answers


def fit_model(run: Run, data: Prepared, program: Program, params: Any, probability: bool) -> tuple[Model, Facts]:
    predictor, calibration, facts = fit_calibrated(run, data.train, program, params, probability)
    about = {"parameters": asdict(params) | facts.get("chosen", {}), "rows": data.train.rows}
    if run.schedule.shortened:
        about["converged"] = False
        facts = facts | {"converged": False, "out_of_time": True}
    return Model(unpack_encoding(run.load(data.encoding)), predictor, calibration, about), facts


def train_model(run: Run, data: Prepared, program: Program, params: Any, probability: bool) -> tuple[Model, Facts]:
    """The model, and the program's facts, to which test rows add ``metrics``, ``test_rows`` and ``confusion``."""
    model, facts = fit_model(run, data, program, params, probability)
    if data.test is None:
        return model, facts

    step = run.scope("test")
    answers = predict_chunks(step, model, data.test.chunks)
    call = {"answers": [answer["answer"] for answer in answers]}
    [scores] = step.map("score", score_answers, [call], known=len(data.classes), names=list(data.test_classes))
    step.discard(answers)
    report = dict(scores.facts)
    return model, facts | {"test_rows": report.pop("rows")} | report
