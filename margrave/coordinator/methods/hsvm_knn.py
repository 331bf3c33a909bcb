"""hSVM_KNN (Li and Huang 2016): a cascade SVM, and a vote of support vectors near its boundary."""

from dataclasses import replace
from itertools import product

import numpy as np

from margrave.coordinator.methods.cascade import climb, leaf_count, start
from margrave.coordinator.methods.params.hsvm_knn import DISTANCES, WEIGHTINGS, HsvmKnnParams
from margrave.coordinator.run import Run
from margrave.coordinator.stages.cascading import Cascade
from margrave.coordinator.stages.preparation import prepared
from margrave.coordinator.stages.rough import hedged
from margrave.models.svm import Svm
from margrave.models.svm_knn import SvmKnn
from margrave.storage.values import Dataset, Facts, Ref
from margrave.workers.svm_knn import try_neighbours

PAPER_XI, XIS = 0.6, [0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0]
HELD_SHARE, LEAST_HELD, MOST_HELD = 0.2, 20, 40_000
ERRORS = 2.5
"""The standard errors by which a rule must beat the SVM alone, since the best of many is partly luck."""


def fit(run: Run, data: Dataset, params: HsvmKnnParams) -> tuple[Svm | SvmKnn, Facts]:
    """Climb the cascade without some rows, choose the rule on those, and then take them back."""
    cascade, xi = start(run, data, params), PAPER_XI if params.xi is None and params.as_published else params.xi
    held = min(round(HELD_SHARE * data.rows), MOST_HELD) if xi is None else 0
    rule = {"xi": xi or 0.0, "knn_distance": params.knn_distance or DISTANCES[0]}
    rule["knn_weighting"] = params.knn_weighting or WEIGHTINGS[0]
    choices = ["The SVM decides alone: there were too few rows, or too little time, to validate xi."] * (xi is None)
    with run.timed() as timed:
        aside, *leaves = cascade.deal(leaf_count(data, params), [held if held >= LEAST_HELD else 0])
        chunks = [own["chunk"] for own in leaves]
        climb(cascade, chunks, params, timed)
        if aside.facts["rows"]:
            better, why = _validate(cascade, aside["chunk"], params)
            rule, choices = rule | better, [why]
            cascade.feed_back([*chunks, aside["chunk"]], timed)
    svm, facts = cascade.conclude(timed)
    settled = replace(params, **rule)  # type: ignore[arg-type]
    facts |= {"chosen": rule, "choices": choices}
    if not settled.xi:
        return svm, facts
    factors = np.array(_factors(data, settled.knn_weighting))
    return SvmKnn(svm, settled.xi, settled.knn_neighbours, settled.knn_distance == "cosine", factors), facts


def _factors(data: Dataset, weighting: str | None) -> list[float]:
    return [weight / sum(data.class_weights) if weighting == "share" else 1.0 for weight in data.class_weights]


def _validate(cascade: Cascade, held: Ref, params: HsvmKnnParams) -> tuple[Facts, str]:
    """The rule whose gain is surest, if any is sure, and why."""
    step, cascade.converged = cascade.run.scope("validate"), False
    svm = step.keep("svm", cascade.model(step).to_arrays())
    distances = [params.knn_distance] if params.knn_distance else DISTANCES
    ways = list(product(distances, [params.knn_weighting] if params.knn_weighting else WEIGHTINGS))
    calls = [{"cosine": way[0] == "cosine", "factors": _factors(cascade.data, way[1])} for way in ways]
    shared = {"held": held, "svm": svm, "xis": XIS, "neighbours": params.knn_neighbours, "problem": cascade.problem}
    trials = [
        ({"xi": xi, "knn_distance": distance, "knn_weighting": weighting}, trial)
        for (distance, weighting), done in zip(ways, step.map("rules", try_neighbours, calls, **shared), strict=True)
        for xi, trial in zip(XIS, done.facts["trials"], strict=True)
    ]
    rule, best = max(trials, key=lambda own: own[1]["gain"] - ERRORS * own[1]["error"])
    figures = f"{100 * best['gain']:+.2f} points on validation rows (standard error {100 * best['error']:.2f})"
    if best["gain"] > ERRORS * best["error"]:
        way = f"{rule['knn_distance']} distance{' times class share' * (rule['knn_weighting'] == 'share')}"
        score, why = best["score"], f"Neighbours decide below xi = {rule['xi']:g}, by {way}: {figures}."
    else:
        rule, score = {}, best["score"] - best["gain"]
        why = f"The SVM decides alone: the surest vote of neighbours gave {figures}."
    step.note("rules", score=score, why=why)
    return rule, why


program = prepared(hedged(fit))
