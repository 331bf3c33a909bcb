"""The best model so far, when a solve is cut short: what it has, an SVM of a sample, or a patchwork."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from margrave.coordinator.methods.params.svm import SvmParams
from margrave.coordinator.run import Program, Run
from margrave.coordinator.stages.patchwork import patch
from margrave.coordinator.stages.posing import assemble, pose
from margrave.coordinator.stages.sampling import draw
from margrave.models.predictors import Predictor, nest
from margrave.models.svm import Svm
from margrave.storage.values import Dataset, Facts
from margrave.workers.svm.scoring import score_predictor
from margrave.workers.svm.whole import solve_chunk

P = TypeVar("P", bound=Predictor)

ROWS, CELLS = (300, 3000), 500_000
"""The least and the most rows of a sample, and the cells that it should keep to."""
STEPS = 100_000
"""SMO steps for all pairs together."""
NEARLY = 1.0
"""A solve with this KKT gap predicts about as well as the finished one."""


def hedged(fit: Program) -> Program:
    """Under a time limit, make a patchwork first, and return it if ``fit`` is cut short and does worse."""

    def program(run: Run, data: Dataset, params: SvmParams) -> tuple[Predictor, Facts]:
        patchwork = patch(run, data, pose(data, params)) if run.schedule.limit < math.inf else None
        predictor, facts = fit(run, data, params)
        if patchwork is None or not run.schedule.shortened or _is_near(facts):
            return predictor, facts
        candidates: dict[str, tuple[Predictor, Facts]] = {
            "the unfinished fit": (predictor, facts),
            f"a patchwork of {len(patchwork.centres):,} local SVMs": (patchwork, _unconverged(patchwork.svm)),
        }
        return _best(run.scope("patchwork"), data, params, candidates)

    return program


def rough_fit(run: Run, data: Dataset, params: SvmParams, rival: tuple[Svm, Facts] | None = None) -> tuple[Svm, Facts]:
    """An SVM of a sample; or an unfinished ``rival``, if that does as well."""
    if rival and _is_near(rival[1]):
        return rival
    run = run.scope("rough")
    problem = replace(pose(data, params), max_iter=max(STEPS // data.classes**2, 1000))
    [sample] = draw(run, "sample", data, [_sample_rows(data)])
    [fit] = run.map("model", solve_chunk, [{"chunk": sample["chunk"]}], problem=problem.to_json())
    svm = assemble(run, problem, [fit], fit["verdict"])
    rough = svm, _unconverged(svm)
    return _best(run, data, params, {"the unfinished SVM": rival, "an SVM of a sample": rough}) if rival else rough


def _best(run: Run, data: Dataset, params: SvmParams, candidates: Mapping[str, tuple[P, Facts]]) -> tuple[P, Facts]:
    """The first of those that get most of a sample of training rows right."""
    [trial], fits = draw(run, "trial", data, [_sample_rows(data)]), list(candidates.values())
    calls = [{"candidate": run.keep(f"candidate-{at}", nest("predictor", fit[0]))} for at, fit in enumerate(fits)]
    scored = run.map("score", score_predictor, calls, sample=trial["chunk"], problem=pose(data, params).to_json())
    scores = {name: done.facts["score"] for name, done in zip(candidates, scored, strict=True)}
    best = max(scores, key=scores.__getitem__)
    why = f"On training rows, {' and '.join(f'{name} scores {score:.4f}' for name, score in scores.items())}."
    run.note("score", score=scores[best], why=why)
    predictor, facts = candidates[best]
    return predictor, facts | {"choices": [*facts.get("choices", ()), f"Out of time: kept {best}. {why}"]}


def _sample_rows(data: Dataset) -> int:
    return min(max(CELLS // data.features, ROWS[0]), ROWS[1])


def _is_near(facts: Facts) -> bool:
    return facts["kkt_gap"] is not None and facts["kkt_gap"] <= NEARLY


def _unconverged(svm: Svm) -> Facts:
    """The KKT gap of a part says nothing of the table's."""
    return {"converged": False, "kkt_gap": None, "support_vectors": len(svm.row_ids)}
