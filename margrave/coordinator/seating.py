"""In which order a round's tasks are served, and for which workers they are kept. None of this reaches a task."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from margrave.algorithms.rows import Array
from margrave.algorithms.sine_cosine import balance
from margrave.coordinator.pace import Pace, by_size
from margrave.coordinator.placement import input_bytes
from margrave.settings import PLACEMENTS
from margrave.storage import codec
from margrave.storage.ledger.jobs import Job
from margrave.storage.ledger.tasks import Seat, Tasks
from margrave.storage.queries import Record

_GRACE_SECONDS = 0.1
_LAST_TURNS = 8
"""A plan is revised once no more tasks than this wait for each thread. Until then, no worker runs out."""


class Seating:
    """Seats the waiting tasks of one round by the job's ``--placement``."""

    def __init__(self, tasks: Tasks, job: Job, round_id: int) -> None:
        self._tasks, self._job_id, self._round_id = tasks, job.id, round_id
        self._rule = job.inputs.get("placement") or PLACEMENTS[0]
        self._calls: Sequence[Any] = ()
        self._sizes: list[int] = []
        self._seen: tuple[int, int] | None = None

    def arrange(self, unfinished: Sequence[Any], workers: Collection[Record]) -> bool:
        """Call this at the round's start and now and then. Returns whether tasks were seated anew."""
        waiting = [task for task in unfinished if task.state == "pending"]
        able = [worker for worker in workers if not worker["fault"]]
        if not (waiting and self._is_due(len(waiting), len(unfinished), able)):
            return False
        self._seen = (len(unfinished), len(able))
        if not self._calls:
            self._calls = self._tasks.calls(self._round_id)
            self._sizes = [input_bytes(codec.decode(call.arguments)) for call in self._calls]
        if not self._calls:  # the job was restarted
            return False
        pace = Pace(self._tasks.timings([worker["name"] for worker in able]))
        timed = pace.costs(self._job_id, self._calls[0].function, self._sizes)
        costs = by_size(self._sizes) if timed is None else timed
        waiting.sort(key=lambda task: -costs[task.position])

        own = costs[[task.position for task in waiting]]
        owners = [self._calls[task.position].preferred_worker for task in waiting]
        kept: Sequence[float | None] = [None] * len(waiting)
        if self._rule == "sca":
            speeds = np.array([pace.speed(worker["name"]) for worker in able])
            owners, ends = plan(own, able, speeds, _loads(unfinished, costs, able, speeds), owners, self._round_id)
            # A task is kept for its worker until it should have ended. Without times, the plan is only a preference.
            kept = kept if timed is None else (ends + _GRACE_SECONDS).tolist()
        turns = sorted(task.turn for task in waiting)
        self._tasks.seat([*map(Seat, (task.id for task in waiting), turns, owners, kept)])
        return True

    def _is_due(self, waiting: int, unfinished: int, workers: Sequence[Record]) -> bool:
        if self._rule != "sca":
            return self._rule == "longest" and self._seen is None and waiting > 1
        if self._seen is None:
            return len(workers) > 1
        ending = waiting <= _LAST_TURNS * sum(worker["threads"] for worker in workers)
        return bool(workers) and (len(workers) != self._seen[1] or (ending and unfinished != self._seen[0]))


def plan(
    costs: Array, workers: Sequence[Record], speeds: Array, loads: Array, holders: Sequence[str | None], seed: int
) -> tuple[list[str | None], Array]:
    """Each task's worker by TSM-SCA, and the seconds after which it should end if they start in this order."""
    names = [worker["name"] for worker in workers]
    capacities = np.array([worker["threads"] for worker in workers]) * speeds
    held = np.array([names.index(holder) if holder in names else -1 for holder in holders])
    chosen = balance(costs, capacities, loads, held, np.random.default_rng(seed))
    ends, ahead = np.empty(len(costs)), loads.copy()
    for task, at in enumerate(chosen):
        ends[task] = ahead[at] / capacities[at] + costs[task] / speeds[at]
        ahead[at] += costs[task]
    return [names[at] for at in chosen], ends


def _loads(unfinished: Sequence[Any], costs: Array, workers: Sequence[Record], speeds: Array) -> Array:
    """The work left in what each worker is running. A task of another round counts as half of one of these."""
    loads = np.zeros(len(workers))
    for at, worker in enumerate(workers):
        running = [task for task in unfinished if task.state == "running" and task.worker == worker["name"]]
        for task in running:
            done = (task.now - task.started_at).total_seconds() * speeds[at]
            loads[at] += max(costs[task.position] - done, done / 10)
        loads[at] += max(worker["busy"] - len(running), 0) * costs.mean() / 2
    return loads
