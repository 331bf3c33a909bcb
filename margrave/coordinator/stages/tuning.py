"""``--tune``: MR-HBFO under a budget of fits, on samples that grow."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from margrave.algorithms.swarm import randomness, step_size
from margrave.coordinator.methods.params.svm import SvmParams
from margrave.coordinator.run import Run
from margrave.coordinator.stages.pool import draw_pool
from margrave.coordinator.stages.posing import pose
from margrave.coordinator.stages.search import Search, Tuned
from margrave.storage.values import Dataset
from margrave.workers.foraging import breed, scatter, swim
from margrave.workers.trials import Split

POOL_ROWS = (20_000, 50_000)
"""The pool is a fifth of the table, within these bounds."""
TIME_SHARE = 0.6
FITNESS_WEIGHT = 0.99
"""lambda."""
STEP = (2.5, 1.2)
"""SS_max and SS_min, in doublings."""
WORTH_A_STEP = 0.002
"""The last generation, whose fits are the dear ones, ends once it gains less accuracy than this."""


class Generation(NamedTuple):
    """One chemotaxis loop. Its fits train on the ``share`` of the pool, and are judged on about ``held`` rows."""

    budget: float
    steps: int
    share: float
    held: int


GENERATIONS = (
    Generation(0.2, 1, 1 / 6, 2000),
    Generation(0.2, 2, 1 / 6, 2000),
    Generation(0.3, 3, 2 / 5, 4000),
    Generation(0.3, 4, 1, 5000),
)


def tune(run: Run, data: Dataset, params: SvmParams) -> Tuned:
    """Search for C and gamma. The swarm shrinks as its fits grow dearer."""
    run, search = run.scope("tune"), Search(data, params, FITNESS_WEIGHT, wary=True)
    with run.timed(TIME_SHARE) as timed:
        rows = search.begin(draw_pool(run, data, pool_rows(data)))
        plan = list(_plan(params.tune_fits, rows, data.classes)) if rows else []
        total, done = sum(bacteria * steps * _cost(split) for bacteria, steps, split in plan), 0.0
        for generation, (bacteria, steps, split) in enumerate(plan, 1):
            size, best = step_size(*STEP, generation, len(plan)), []
            for step in range(1, steps + 1):
                here = run.scope("generation", generation).scope("step", step)
                if not search.merged:
                    search.step(here, split, scatter, box=search_box(data, params), bacteria=bacteria, even=True)
                elif step == 1:
                    sizes = {"bacteria": bacteria, "size": size, "grown": split != search.split}
                    search.step(here, split, breed, swarm=search.merged["state"], **sizes)
                else:
                    a = randomness(step, steps + 1)
                    search.step(here, split, swim, swarm=search.merged["state"], size=size, a=a)
                timed.progress((done := done + bacteria * _cost(split)) / total)
                best.append(search.accuracy)
                if generation == len(plan) and _stalled(best, patience=max(1, steps // 3)):
                    break
    return search.conclude(run)


def pool_rows(data: Dataset) -> int:
    return min(max(POOL_ROWS[0], data.rows // 5), POOL_ROWS[1])


def search_box(data: Dataset, params: SvmParams) -> list[list[float]]:
    """The lowest and the highest (log2 C, log2 gamma). Gamma is left out where C alone has the same effect."""
    scale = math.log2(pose(data, replace(params, kernel="rbf", gamma="scale")).kernel.gamma)
    unit = -math.log2(sum(data.class_weights) / data.rows)
    if params.kernel == "linear":
        ranges = [(scale - 4, scale + 12)]
    elif params.kernel == "poly" and not (params.coef0 and params.degree):
        shift = params.degree * (scale - math.log2(pose(data, params).kernel.gamma or 1))
        ranges = [(shift - 6, shift + 10)]
    else:
        low, high = {"rbf": (-6, 7), "poly": (-5, 2), "sigmoid": (-8, 1)}[params.kernel]
        ranges = [(-5 if params.kernel == "poly" else -2, 11), (scale + low, scale + high)]
    ranges[0] = (ranges[0][0] + unit, ranges[0][1] + unit)
    return [[min(max(end, -900), 900) for end in corner] for corner in zip(*ranges, strict=True)]


def _plan(fits: int, pool: int, classes: int) -> Iterator[tuple[int, int, Split]]:
    """Each generation's bacteria, steps and split. A larger budget buys both more bacteria and more steps."""
    spent, share = 0, 0.0
    for generation in GENERATIONS:
        share += generation.budget
        allowed = round(fits * share) - spent
        steps = max(1, min(round(generation.steps * (fits / SvmParams.tune_fits) ** 0.5), allowed // 2)) if spent else 1
        if bacteria := allowed // steps:
            rows = max(int(generation.share * pool), 500, 40 * classes) if fits > 8 else pool
            split = Split.of(pool, rows, generation.held)
            yield bacteria, steps, split if rows < pool / 2 else Split.of(pool, pool, GENERATIONS[-1].held)
            spent += bacteria * steps


def _stalled(best: list[float], patience: int) -> bool:
    return len(best) > patience and best[-1] - best[-1 - patience] < WORTH_A_STEP


def _cost(split: Split) -> float:
    return split.folds * split.rows * (split.rows + split.held / 2)
