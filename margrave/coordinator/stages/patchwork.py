"""A stand-in for the exact SVM that takes about a tenth of its time: an SVM for each cell of space.

An unfinished exact solve has seen mostly the hardest rows, and predicts poorly until late.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from margrave.algorithms.pairs import pair_count
from margrave.coordinator.run import Run
from margrave.coordinator.stages.sampling import draw
from margrave.models.patchwork import Patchwork
from margrave.storage.values import SUPPORT, Dataset, Ref, Stored
from margrave.workers.svm.patches import deal_cells, place_centres, solve_cells
from margrave.workers.svm.problem import Problem, build_svm

CLASS_ROWS = 1000
"""A cell's rows for each class."""
LEAST_CELLS, MOST_CELLS, MOST_FEATURES = 6, 1024, 1024
GROWTH = 8
TOL = 0.1


def patch(run: Run, data: Dataset, problem: Problem) -> Patchwork | None:
    """The largest patchwork for which there is time, of ever larger samples. None if the table does not suit one."""
    classes = sum(data.class_weights) ** 2 / sum(weight**2 for weight in data.class_weights)
    cells = data.rows / (CLASS_ROWS * max(classes, 2))
    if problem.kernel.name != "rbf" or data.features > MOST_FEATURES or cells < LEAST_CELLS:
        return None
    levels, problem = int(math.log(cells / LEAST_CELLS, GROWTH)) + 1, replace(problem, tol=max(problem.tol, TOL))
    best = None
    with run.timed() as timed:
        for level in range(1, levels + 1):
            step, share = run.scope("patchwork", level), float(GROWTH) ** (level - levels)
            count, groups = min(int(cells * share), MOST_CELLS), math.ceil(share * len(data.chunks))
            [sample] = draw(step, "sample", data, [30 * count])
            [placed] = step.map("centres", place_centres, [{"sample": sample["chunk"], "count": count}])
            chunks = [{"chunk": chunk} for chunk in data.chunks]
            dealt = step.map("deal", deal_cells, chunks, centres=placed["centres"], share=share, groups=groups)
            pieces = [[own[str(group)] for own in dealt if str(group) in own.parts] for group in range(groups)]
            solved = step.map(
                "cells", solve_cells, [{"pieces": own} for own in pieces if own], problem=problem.to_json()
            )
            step.discard(dealt)
            best = best if timed.cut or not solved else (placed["centres"], solved)
    return best and _assemble(run, problem, *best)


def _assemble(run: Run, problem: Problem, placed: Ref, solved: Sequence[Stored]) -> Patchwork:
    vectors, sets, patches = ([run.load(own[part]) for own in solved] for part in ("vectors", SUPPORT, "patches"))
    ids, cells, used, biases = (
        np.concatenate([own[name] for own in patches]) for name in ("id", "cell", "solved", "bias")
    )
    nothing = np.zeros(pair_count(problem.classes))
    svm = build_svm(problem, vectors, sets, {"bias": nothing, "steps": nothing, "origin": np.empty(0)})
    order = np.argsort(used)
    centres = run.load(placed)["centres"][used[order]]
    return Patchwork(svm, centres, np.searchsorted(used[order], cells[np.argsort(ids)]), biases[order])
