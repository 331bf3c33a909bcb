"""From parameters to the problem that tasks solve, and from their results to the model."""

import math
from collections.abc import Sequence

from margrave.algorithms.kernels import Kernel
from margrave.coordinator.methods.params.svm import SvmParams
from margrave.coordinator.run import Run
from margrave.errors import InputError
from margrave.models.svm import Svm
from margrave.storage.values import SUPPORT, Dataset, Ref, Stored
from margrave.workers.svm.problem import Problem, build_svm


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
    return build_svm(problem, vectors, sets, run.load(verdict))
