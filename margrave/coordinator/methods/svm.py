"""The exact SVM."""

from margrave.algorithms import memory
from margrave.coordinator.methods.params.svm import SvmParams
from margrave.coordinator.run import Run
from margrave.coordinator.stages.arrangement import arrange
from margrave.coordinator.stages.feedback import Feedback
from margrave.coordinator.stages.posing import assemble, pose
from margrave.coordinator.stages.preparation import prepared
from margrave.coordinator.stages.rough import hedged, rough_fit
from margrave.models.svm import Svm
from margrave.storage.values import Dataset, Facts
from margrave.workers.svm.whole import solve_chunk


def fit(run: Run, data: Dataset, params: SvmParams) -> tuple[Svm, Facts]:
    """Solve every pair of classes to within ``params.tol``: in one task if the table is one chunk, else in passes."""
    problem, passes, ending = pose(data, params), None, None
    try:
        with run.timed() as timed:
            if layout := arrange(run, data, problem):
                passes = Feedback(run, layout, problem)
                passes.solve(timed)
            else:
                [done] = run.map("model", solve_chunk, [{"chunk": data.chunks[0]}], problem=problem.to_json())
                ending = [done], done["verdict"], {name: done.facts[name] for name in ("kkt_gap", "converged")}
        ending = passes.conclude() if passes else ending
    finally:
        memory.release()
    if ending is None:
        return rough_fit(run, data, params)
    supports, verdict, facts = ending
    model = assemble(run, problem, supports, verdict)
    facts = facts | {"support_vectors": len(model.row_ids)}
    run.note("model", kkt_gap=facts["kkt_gap"], support_vectors=facts["support_vectors"])
    if timed.cut and not facts["converged"]:
        return rough_fit(run, data, params, (model, facts) if len(model.row_ids) else None)
    return model, facts


program = prepared(hedged(fit))
