"""Between the map and the reduce of a pass: how far each pair is from its optimum, and what each group does next.

Groups of islands share only the bias, and go through three phases:

- *apart*: each is solved with the bias held at a price. Newton steps on the price drive sum(coef) over all towards 0.
- *settle*: each is solved with its own equality, after a shift that makes the sum exactly 0 and their biases agree.
- *together*: all chunks are one group. A table without islands starts here, and this phase always converges.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from margrave.algorithms import precision
from margrave.algorithms.dual import Standing
from margrave.algorithms.pairs import class_pairs
from margrave.algorithms.rows import Array, Arrays
from margrave.algorithms.solver import BLOCK, step_budget
from margrave.storage.values import Output
from margrave.workers.svm.problem import Problem

APART, SETTLE, TOGETHER = range(3)
PHASES = ("apart", "settle", "together")
PHASE_PASSES = (60, 4)
"""The most passes apart, and the most to settle."""
SETTLE_GAP, SETTLE_STEP = 8, 2
"""In tolerances: the gap and the price's step below which groups settle."""

ALL_ROWS, AMPLE, NEAR_ROWS, ALL_VIOLATORS, SOME_VIOLATORS = range(5)
GOAL_SHARES = np.array([0.0, 0.002, 0.04, 0.15, 0.25])
"""The share of the gap at which to leave a working set, by what its nominees cover."""

NOISY = 100
"""So far above a negligible doubt, rounding errors are cleared before the last solves, or the last check would fail."""

SUMMARY = (*Standing._fields, "total", "mass", "norm_square", "grain", "cover")
"""What a chunk reports of each pair."""


class Guide(NamedTuple):
    """What the tasks of a pass need to know of the whole. Shapes end in (pairs,), unless they say otherwise."""

    origin: Array
    """(features,), or empty."""
    quota: Array
    """(chunks, pairs, 2): the rows that a chunk nominates at least, while it has any that may violate, and at most."""
    batch: Array
    """The task that solves each pair, within a group."""
    phase: Array
    passes: Array
    """(1,): the passes so far in this phase."""
    bias: Array
    top: Array
    bottom: Array
    norm: Array
    budget: Array
    steps: Array
    price_step: Array
    damping: Array
    goal: Array
    """(groups, pairs): the gap to reach; infinite if there is nothing to do."""
    shift: Array
    give: Array
    """(groups, pairs): how much sum(coef) rises if the bias falls by 1."""
    give_basis: Array
    """The free rows when ``give`` was measured."""


def first_guide(
    class_rows: list[list[int]],
    groups: list[int],
    batches: int,
    most_rows: int,
    origin: Arrays,
    problem: dict[str, Any],
) -> Output:
    """``groups`` has each chunk's group, and ``most_rows`` is what one task may be sent."""
    setup = Problem.from_json(problem)
    rows = np.array(class_rows)[:, class_pairs(setup.classes)].sum(axis=2)
    totals = _by_group(np.add, rows, np.array(groups), 0)[groups]
    share, pairs = rows / np.maximum(totals, 1), rows.shape[1]
    batch = np.empty(pairs, np.int64)
    batch[np.argsort(-rows.sum(axis=0), kind="stable")] = np.arange(pairs) % batches
    most = max(most_rows / -(-pairs // batches), BLOCK)
    least = np.minimum(np.maximum(BLOCK, totals / 16), most)
    least = np.where(totals <= 1.25 * least, totals, least)
    quota = np.ceil(np.stack([least * share, np.maximum(most, least) * share], axis=2) - 1e-9).astype(np.int64)
    each, grid = np.zeros(pairs), np.zeros((max(groups) + 1, pairs))
    budget = np.array([step_budget(setup.max_iter, count) for count in rows.sum(axis=0).tolist()])
    phase = np.array([APART if max(groups) else TOGETHER])
    start = (phase, np.zeros(1), each, each, each, each, budget, each, each, each + 1, grid, grid, grid, grid)
    return Output({"guide": Guide(origin["origin"], np.maximum(quota, 2), batch, *start)._asdict()})


def review(
    summaries: Sequence[Arrays], outcomes: Sequence[Arrays], groups: list[int], guide: Arrays, problem: dict[str, Any]
) -> Output:
    """The facts say whether the problem is ``solved``, and list the ``work``: (group, batch), the largest first."""
    tol, plan = Problem.from_json(problem).tol, _after(Guide(**guide), outcomes)
    chunks = dict(
        zip(SUMMARY, np.stack([[summary[name] for name in SUMMARY] for summary in summaries], axis=1), strict=True)
    )
    whole = {name: values[0] for name, values in _combine(chunks, np.zeros(len(groups), np.int64)).items()}
    gap = np.maximum(whole["top"] - whole["bottom"], 0)
    excess = np.where(np.abs(whole["total"]) > 1e-12 * whole["mass"], whole["total"], 0)
    solved = (gap <= precision.ACCEPTED * tol) & (excess == 0)
    open_pairs = ~solved & (plan.budget > 0)
    bias = np.array(
        [Standing(*fields).bias for fields in zip(*(whole[name] for name in Standing._fields), strict=True)]
    )
    verdict = {"bias": bias, "steps": plan.steps, "origin": plan.origin}
    plan = plan._replace(top=whole["top"], bottom=whole["bottom"], norm=np.sqrt(whole["norm_square"]))

    own = _combine(chunks, np.array(groups))
    if plan.phase.item() == APART:
        plan = _reprice(plan, own, excess * open_pairs, open_pairs, tol)
    if plan.phase.item() == SETTLE:
        plan = _settle(plan, own, excess, tol)
    if plan.phase.item() == TOGETHER:
        own = {name: values[None] for name, values in whole.items()}
        goal = _goal(gap, whole["cover"], precision.AIM * tol)
        plan = plan._replace(bias=bias, goal=goal[None], shift=-excess[None])
    plan = plan._replace(goal=np.where(open_pairs, plan.goal, np.inf), passes=plan.passes + 1)

    sizes = np.where(np.isfinite(plan.goal), 1 + own["free"], 0) @ (plan.batch[:, None] == np.unique(plan.batch))
    order = np.argsort(-sizes, axis=None, kind="stable")[: np.count_nonzero(sizes)]
    # A check costs as much as many passes while any pair is far from solved, since all of its rows are then in doubt.
    closing = open_pairs & (plan.goal.min(axis=0) <= tol) & np.all(gap[open_pairs] < 100 * tol)
    facts = {
        "noisy": not all(
            precision.negligible(roundings / NOISY, tol) for roundings in (whole["grain"] * plan.norm)[closing]
        ),
        "kkt_gap": float(gap.max()),
        "solved": bool(solved.all()),
        "phase": PHASES[plan.phase.item()],
        "work": np.stack(np.unravel_index(order, sizes.shape), axis=1).tolist(),
    }
    return Output({"guide": plan._asdict(), "verdict": verdict}, facts)


def amend_verdict(verdict: Arrays, guide: Arrays, members: Sequence[Arrays]) -> Output:
    """The biases after working sets that no review had time to see."""
    plan = Guide(**guide)
    bias = plan.bias.copy()
    for solved in members if plan.phase.item() == TOGETHER else ():
        bias[solved["solved"]] = solved["bias"]
    return Output({"verdict": verdict | {"bias": bias}})


def _after(plan: Guide, outcomes: Sequence[Arrays]) -> Guide:
    steps, give, basis = np.zeros_like(plan.steps), plan.give.copy(), plan.give_basis.copy()
    for outcome in outcomes:
        cells = outcome["group"], outcome["pair"]
        steps[outcome["pair"]] += outcome["steps"]
        give[cells], basis[cells] = outcome["give"], outcome["give_basis"]
    return plan._replace(
        steps=plan.steps + steps, budget=plan.budget - steps.astype(np.int64), give=give, give_basis=basis
    )


def _reprice(plan: Guide, own: Arrays, excess: Array, open_pairs: Array, tol: float) -> Guide:
    """A Newton step on each price, halved from then on whenever one overshoots without getting nearer."""
    step = np.clip(excess / np.maximum(plan.give.sum(axis=0), 1e-9), -0.5, 0.5)
    overshot = (step * plan.price_step < 0) & (np.abs(step) > 0.7 * np.abs(plan.price_step))
    gaps = np.maximum(own["top"], plan.bias) - np.minimum(own["bottom"], plan.bias)
    # While the groups are far from solved, their sums are noise and say nothing of the step's length.
    damping = np.where(overshot & (np.abs(step) > gaps.max(axis=0)), plan.damping / 2, plan.damping)
    if np.all(~open_pairs | ((gaps.max(axis=0) <= SETTLE_GAP * tol) & (np.abs(step) <= SETTLE_STEP * tol))):
        return plan._replace(phase=np.array([SETTLE]), passes=np.zeros(1))
    if plan.passes.item() >= PHASE_PASSES[APART] or damping.min() < 1 / 64:
        return plan._replace(phase=np.array([TOGETHER]))
    price = plan.bias + damping * step
    gaps = np.maximum(own["top"], price) - np.minimum(own["bottom"], price)
    # No group is solved much more closely than the price is known.
    goal = np.maximum(
        _goal(gaps, own["cover"], 0.5 * tol),
        np.maximum(0.02 * gaps.max(axis=0), 0.3 * damping * np.abs(step)),
    )
    if not np.any((gaps > goal) & open_pairs):  # every row is at a bound, and does not feel the step
        return plan._replace(phase=np.array([TOGETHER]))
    return plan._replace(bias=price, price_step=step, damping=damping, goal=np.where(gaps > goal, goal, np.inf))


def _settle(plan: Guide, own: Arrays, excess: Array, tol: float) -> Guide:
    give = np.where(own["free"] > 0, plan.give, 0)
    total = give.sum(axis=0)
    if plan.passes.item() >= PHASE_PASSES[SETTLE] or np.any((total <= 0) & (excess != 0)):
        return plan._replace(phase=np.array([TOGETHER]))
    # The middle of its band, where a group is solved; the mean of its free rows, where it is not yet.
    gaps = own["top"] - own["bottom"]
    with np.errstate(invalid="ignore"):
        biases = np.where(
            gaps < tol, (own["top"] + own["bottom"]) / 2, own["free_residual"] / np.maximum(own["free"], 1)
        )
    biases = np.where(give > 0, biases, 0)
    common = np.where(total > 0, (excess + (give * biases).sum(axis=0)) / np.maximum(total, 1e-300), plan.bias)
    return plan._replace(bias=common, shift=give * (biases - common), goal=np.full_like(give, 0.5 * tol))


def _goal(gap: Array, cover: Array, least: float) -> Array:
    goal = GOAL_SHARES[cover.astype(np.int64)] * gap
    return np.where(goal > 2 * least, goal, least)


def _combine(chunks: Arrays, groups: Array) -> Arrays:
    """Summaries of shape (chunks, pairs) into (groups, pairs)."""
    rules = {"top": (np.maximum, -np.inf), "bottom": (np.minimum, np.inf), "cover": (np.maximum, 0)}
    rules["grain"] = rules["cover"]
    return {
        name: _by_group(rule, values, groups, start)
        for name, values in chunks.items()
        for rule, start in [rules.get(name, (np.add, 0))]
    }


def _by_group(rule: np.ufunc, values: Array, groups: Array, start: float) -> Array:
    out = np.full((groups.max() + 1, values.shape[1]), start, np.float64)
    rule.at(out, groups, values)
    return out
