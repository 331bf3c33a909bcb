"""TSM-SCA (Mao and Liu, 2024): a sine-cosine search for the split of tasks that evens out the workers' load ratios.

As in the paper, a position has one coordinate for each worker. Here it scales that worker's fair share of the work.
"""

import numpy as np

from margrave.algorithms.rows import Array

POPULATION = 32
INERTIA = (0.4, 0.9)
AMPLITUDE = 2.0
_MOST_ITERATIONS, _MOST_DEALS = 20, 200
_LOYALTY = 1.2


def balance(costs: Array, capacities: Array, loads: Array, holders: Array, rng: np.random.Generator) -> Array:
    """The worker for each task, with the least variance of (load + costs of its tasks) / capacity that was found.

    ``holders`` has, for each task, the worker that gets it unless another has clearly more room, or -1.
    """
    iterations = int(np.clip(_MOST_DEALS // len(costs), 1, _MOST_ITERATIONS))
    positions = rng.uniform(-1, 1, (POPULATION, len(capacities)))
    positions[0] = 0
    least, best, plan = np.inf, positions[0], holders
    for progress in np.arange(1, iterations + 1) / iterations:
        plans, totals = _deal(costs, capacities * 2.0**positions, loads, holders)
        variances = (totals / capacities).var(axis=1)
        if variances[at := variances.argmin()] < least:
            least, best, plan = variances[at], positions[at], plans[at]
        inertia = INERTIA[0] + (INERTIA[1] - INERTIA[0]) * (1 - progress**2)
        r1 = AMPLITUDE * (1 - np.tan(np.pi / 4 * progress))
        r2, r3, r4 = (rng.uniform(low, high, positions.shape) for low, high in ((0, 2 * np.pi), (-2, 2), (0, 1)))
        swing = np.where(r4 < 0.5, np.sin(r2), np.cos(r2))
        positions = np.clip(inertia * positions + r1 * swing * np.abs(r3 * best - positions), -2, 2)
    return plan


def _deal(costs: Array, shares: Array, loads: Array, holders: Array) -> tuple[Array, Array]:
    """For each row of shares: every task, dearest first, goes to the worker whose share it leaves least full."""
    quotas = shares / shares.sum(axis=1, keepdims=True) * (costs.sum() + loads.sum())
    totals = np.tile(loads.astype(float), (len(shares), 1))
    plans, rows = np.empty((len(shares), len(costs)), np.int64), np.arange(len(shares))
    for task in np.argsort(-costs, kind="stable"):
        fullness = (totals + costs[task]) / quotas
        chosen = fullness.argmin(axis=1)
        if holders[task] >= 0:
            chosen[fullness[:, holders[task]] <= np.maximum(1, _LOYALTY * fullness.min(axis=1))] = holders[task]
        plans[:, task] = chosen
        totals[rows, chosen] += costs[task]
    return plans, totals
