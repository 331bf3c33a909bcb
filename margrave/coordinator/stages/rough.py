"""A quick SVM on a small sample, for when a solve was cut short."""

from dataclasses import replace

from margrave.coordinator.methods.params.svm import SvmParams
from margrave.coordinator.run import Run
from margrave.coordinator.stages.posing import assemble, pose
from margrave.coordinator.stages.sampling import draw
from margrave.models.svm import Svm
from margrave.storage.values import Dataset, Facts
from margrave.workers.svm.scoring import score_svm
from margrave.workers.svm.whole import solve_chunk

ROWS, CELLS = (300, 3000), 500_000
"""The least and the most rows of a sample, and the cells that it should keep to."""
STEPS = 100_000
"""SMO steps for all pairs together."""


def rough_fit(run: Run, data: Dataset, params: SvmParams, rival: tuple[Svm, Facts] | None = None) -> tuple[Svm, Facts]:
    """An SVM of a sample; or an unfinished ``rival``, if that does as well on other training rows.

    A sample's KKT gap says nothing of the table's, so it has none.
    """
    run, size = run.scope("rough"), min(max(CELLS // data.features, ROWS[0]), ROWS[1])
    problem = replace(pose(data, params), max_iter=max(STEPS // data.classes**2, 1000))
    sample, trial = draw(run, "sample", data, [size, size // 2])
    [fit] = run.map("model", solve_chunk, [{"chunk": sample["chunk"]}], problem=problem.to_json())
    svm = assemble(run, problem, [fit], fit["verdict"])
    candidates = [(svm, {"converged": False, "kkt_gap": None, "support_vectors": len(svm.row_ids)})]
    if rival is None:
        return candidates[0]

    candidates.insert(0, rival)
    calls = [{"svm": run.keep(f"candidate-{at}", own.to_arrays())} for at, (own, _) in enumerate(candidates)]
    rows = (trial if trial.facts["rows"] >= ROWS[0] // 2 else sample)["chunk"]
    scores = [
        done.facts["score"] for done in run.map("score", score_svm, calls, sample=rows, problem=problem.to_json())
    ]
    best = scores.index(max(scores))
    why = f"the unfinished SVM scores {scores[0]:.4f} on training rows, and that of a sample {scores[1]:.4f}"
    run.note("score", score=scores[best], why=why)
    return candidates[best]
