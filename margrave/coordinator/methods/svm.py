"""The exact SVM."""

import math
from collections.abc import Sequence

import numpy as np

from margrave.algorithms import memory
from margrave.algorithms.kernels import Kernel
from margrave.algorithms.layouts.points import Weights
from margrave.algorithms.rows import stack_rows, unpack_rows
from margrave.coordinator.methods.params import SvmParams
from margrave.coordinator.run import Run
from margrave.coordinator.stages.arrangement import arrange
from margrave.coordinator.stages.feedback import feed_back
from margrave.errors import InputError
from margrave.models.svm import Svm
from margrave.storage.values import SUPPORT, Dataset, Facts, Ref, Stored
from margrave.workers.svm.problem import Problem
from margrave.workers.svm.whole import solve_chunk


def program(run: Run, data: Dataset, params: SvmParams) -> tuple[Svm, Facts]:
    """Solve every pair of classes to within ``params.tol``: in one task if the table is one chunk, else in passes."""
    problem = pose(data, params)
    try:
        if layout := arrange(run, data, problem):
            supports, verdict, facts = feed_back(run, layout, problem)
        else:
            [fit] = supports = run.map("model", solve_chunk, [{"chunk": data.chunks[0]}], problem=problem.to_json())
            verdict, facts = fit["verdict"], fit.facts
    finally:
        memory.release()
    model = assemble(run, problem, supports, verdict)
    facts = facts | {"support_vectors": len(model.row_ids)}
    run.note("model", kkt_gap=facts["kkt_gap"], support_vectors=facts["support_vectors"])
    return model, facts


def pose(data: Dataset, params: SvmParams) -> Problem:
    """Settle what the parameters leave to the data, as scikit-learn does."""
    named = {"auto": 1 / data.features, "scale": 1 / (data.features * data.variance) if data.variance else 1.0}
    gamma = named[params.gamma] if isinstance(params.gamma, str) else float(params.gamma)
    if params.gamma == "scale" and params.kernel != "linear" and not 0 < gamma < math.inf:
        raise InputError("The values are too large or too small to set gamma from their variance. Scale the columns.")
    present = [weight for weight in data.class_weights if weight > 0]
    mean = sum(present) / len(present)
    balance = [mean / weight if params.class_weight and weight > 0 else 1.0 for weight in data.class_weights]
    kernel = Kernel(params.kernel, 1.0 if params.kernel == "linear" else gamma, int(params.degree), float(params.coef0))
    return Problem(kernel, [float(params.C * factor) for factor in balance], float(params.tol), int(params.max_iter))


def assemble(run: Run, problem: Problem, supports: Sequence[Stored], verdict: Ref) -> Svm:
    """The model, from the coefficients in SQL and the vectors in blobs."""
    vectors, sets = ([run.load(support[part]) for support in supports] for part in ("vectors", SUPPORT))
    ends = run.load(verdict)
    row_ids, pairs, values = (
        np.concatenate([part[name] for part in sets]) for name in ("row_id", "pair", "coefficient")
    )
    ids, coef = Weights.gather(row_ids, pairs, values, len(ends["bias"]))
    by_id = np.argsort(np.concatenate([part["id"] for part in vectors]))
    rows, steps = stack_rows([unpack_rows(part) for part in vectors])[by_id], ends["steps"].astype(np.int64)
    return Svm(problem.kernel, problem.classes, rows, ids, coef, ends["bias"], ends["origin"], steps)
