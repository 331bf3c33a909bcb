"""The stages that may come before any SVM method's fit: ``--select-features``, and then ``--tune``."""

from dataclasses import replace
from typing import Any, cast

from margrave.coordinator.run import Program, Run
from margrave.coordinator.stages.features import select_features
from margrave.coordinator.stages.tuning import tune
from margrave.models.predictors import Pairwise, Predictor
from margrave.models.selected import Selected
from margrave.storage.values import Dataset, Facts


def prepared(fit: Program) -> Program:
    def tune_and_fit(run: Run, data: Dataset, params: Any) -> tuple[Predictor, Facts]:
        if not params.tune:
            return fit(run, data, params)
        tuned = tune(run, data, params)
        run.discard(tuned.held)
        chosen = tuned.chosen | {"tune": False}
        predictor, facts = fit(run, data, replace(params, **chosen))
        return predictor, reporting(facts, chosen, tuned.why)

    return on_selected_features(tune_and_fit)


def on_selected_features(fit: Program) -> Program:
    def select_and_fit(run: Run, data: Dataset, params: Any) -> tuple[Predictor, Facts]:
        if not (params.select_features or params.features_kept):
            return fit(run, data, params)
        selection = select_features(run, data, params)
        predictor, facts = fit(run, selection.data, replace(params, select_features=False, features_kept=None))
        run.discard(selection.chunks)
        if selection.kept:
            columns = run.load(selection.kept["kept"])["columns"]
            predictor = Selected(cast(Pairwise, predictor), columns, data.features)
        return predictor, reporting(facts, selection.chosen, selection.why)

    return select_and_fit


def reporting(facts: Facts, chosen: Facts, *whys: str) -> Facts:
    """A fit's facts, with what was chosen before it."""
    choices = [*filter(None, whys), *facts.get("choices", [])]
    return facts | {"chosen": chosen | facts.get("chosen", {}), "choices": choices}
